"""`l2d export`: the file, run by onnxruntime alone, against `predict`."""

import json
from pathlib import Path

import logs
import numpy as np
import onnxruntime
import pytest
import torch
from marks import slow

import l2d
from l2d.inference import exporting
from l2d_plugins.backbones.dense import MLP


def log_with_a_specialist(n, seed=0):
    """Ann is good only in the north, and a given model's output is in the last columns."""
    log, rng = logs.review_log(n, seed), np.random.default_rng([seed, 1])
    guesses = rng.choice(logs.CLASSES, n)
    log["ann"] = np.where(np.array(log["region"]) == "north", log["truth"], guesses)
    odds = np.exp(rng.normal(size=(n, 3)) + (np.c_[log["truth"]] == logs.CLASSES))
    probs = odds / odds.sum(1, keepdims=True)
    given = {f"p_{name}": probs[:, k] for k, name in enumerate(logs.CLASSES)}
    return log, given


def encoded(columns, features):
    """From the metadata alone."""
    inputs = []
    for feature in features:
        cells = columns[feature["name"]]
        if feature["kind"] == "category":
            inputs += [np.array(cells) == value for value in feature["values"]]
            continue
        x = np.array([float(cell or "nan") for cell in cells])
        inputs.append(np.nan_to_num(3 * np.arcsinh((x - feature["mean"]) / feature["spread"] / 3)))
        inputs += [np.isnan(x)] * feature["gaps"]
    return np.column_stack(inputs).astype(np.float32)


def opened(path):
    session = onnxruntime.InferenceSession(Path(path).read_bytes())
    facts = session.get_modelmeta().custom_metadata_map
    return session, {name: json.loads(text) for name, text in facts.items()}


def assert_agrees(session, facts, feeds, queue):
    eta, q = session.run(["class_probs", "expert_probs"], feeds)
    rows = np.arange(len(eta))
    said = [facts["classes"].index(name) for name in queue["prediction"]]
    asked = [facts["experts"].index(name) if name else None for name in queue["expert"]]
    expected = [q[i].max() if j is None else q[i, j] for i, j in enumerate(asked)]
    assert eta[rows, said] == pytest.approx(queue["model_confidence"], abs=1e-4)
    assert np.clip(expected, 0, 1) == pytest.approx(queue["expert_confidence"], abs=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"learner": "linear", "calibrate": True},
        {"learner": "kernel", "skill": "estimated"},
        slow({"learner": "trees"}),
        {"model_probs": "p_*"},
    ],
    ids=["linear", "kernel", "trees", "given"],
)
def test_a_tables_run_is_reproduced_from_the_file_alone(settings, cli):
    (log, probs), (new, new_probs) = log_with_a_specialist(500), log_with_a_specialist(50, 1)
    given = "model_probs" in settings
    run = l2d.train(
        dataset=logs.write("log.csv", log | (probs if given else {})), **logs.ROLES, **settings
    )
    assert cli("export", run.path, "--out", "out/model.onnx").code == 0
    assert [path.name for path in Path("out").iterdir()] == ["model.onnx"]
    session, facts = opened("out/model.onnx")
    assert (facts["classes"], facts["experts"]) == (logs.CLASSES, ["ann", "bob"])
    assert {"amount", "score is missing", "region=süd"} < set(facts["inputs"])
    feeds = {"features": encoded(new, facts["encoding"]["features"])}
    assert len(facts["inputs"]) == feeds["features"].shape[1]
    if given:
        feeds["model_probs"] = np.column_stack(list(new_probs.values())).astype(np.float32)
    queue = l2d.predict(run, logs.write("new.csv", new | new_probs))
    assert_agrees(session, facts, feeds, queue)
    if "skill" not in settings:
        (q,) = session.run(["expert_probs"], feeds)
        assert q[np.array(new["region"]) == "north", 0].min() > 0.8 > np.median(q[:, 0])


def test_a_run_with_no_model_gives_the_experts_chances_and_prices():
    rng = np.random.default_rng(0)
    size = rng.random(300)
    log = {"size": size, "ok_small": 1 * (size < 0.5), "ok_large": 1 * (rng.random(300) < 0.9)}
    log |= {"paid_small": 0.01 + 0.02 * size, "paid_large": 0.1 + 0.1 * size}
    roster = {"expert": ["small", "large", "new"], "capacity": [1000] * 3}
    run = l2d.train(dataset=log, outcome="ok_*", price="paid_*", roster=logs.write("r.csv", roster))
    session, facts = opened(l2d.export(run, out="model.onnx"))
    assert [each.name for each in session.get_outputs()] == ["expert_probs", "prices"]
    features = encoded({"size": [0.1, 0.9]}, facts["encoding"]["features"])
    q, prices = session.run(None, {"features": features})
    small, large, new = map(facts["experts"].index, roster["expert"])
    assert q[0, small] > 0.8 > 0.2 > q[1, small]
    assert prices[:, large] == pytest.approx([0.11, 0.19], abs=0.01)
    assert prices[:, new] == pytest.approx(prices[:, large])


def test_a_network_is_reproduced_from_the_file_alone(simulated_run):
    session, facts = opened(l2d.export(simulated_run, out="model.onnx"))
    points = np.random.default_rng(0).normal(size=(20, 2)).astype(np.float32)
    assert_agrees(session, facts, {"features": points}, l2d.predict(simulated_run, points))


@pytest.mark.slow
def test_two_stages_on_images_are_one_file_that_takes_pixels():
    first = l2d.train(dataset="digits", backbone="cnn:2", epochs=1, train_cases=100)
    run = l2d.train(frozen=first, epochs=1, skill="learned", calibrate=True)
    session, facts = opened(l2d.export(run, out="model.onnx"))
    images = l2d.create("dataset", "digits").load().inputs[:5]
    assert facts["encoding"] == {"shape": list(images.shape[1:])}
    feeds = {"features": images.astype(np.float32)}
    assert_agrees(session, facts, feeds, l2d.predict(run, images))
    assert (
        torch.__file__.removesuffix("__init__.py").encode() not in Path("model.onnx").read_bytes()
    )


@pytest.mark.slow
def test_a_network_that_does_not_convert_gets_one_message(simulated_run, cli, monkeypatch):
    build = MLP.build

    def through_numpy(backbone, task):
        module = build(backbone, task)
        module.register_forward_hook(lambda _, x, y: y if y.numpy().sum() > 0 else -y)
        return module

    monkeypatch.setattr(MLP, "build", through_numpy)
    ended = cli("export", simulated_run.path, "--out", "model.onnx")
    assert (ended.code, ended.out) == (2, "")
    assert ended.err.startswith("Error: The network does not convert to ONNX")
    assert len(ended.err) < 500
    assert not list(Path().iterdir())


def test_a_file_that_disagrees_with_the_run_replaces_nothing(monkeypatch):
    run = l2d.train(dataset="gaussians:200", learner="linear")
    Path("model.onnx").write_text("the last good one")
    right = exporting._expert_probs
    monkeypatch.setattr(exporting, "_expert_probs", lambda *args: right(*args) + 0.01)
    with pytest.raises(l2d.InputError, match="gives other expert_probs"):
        l2d.export(run, out="model.onnx")
    assert Path("model.onnx").read_text() == "the last good one"


def test_a_bad_destination_is_refused(simulated_run):
    for out, cause in [("log.csv", "ends in .onnx"), (simulated_run.path / "a.onnx", "in the run")]:
        with pytest.raises(l2d.InputError, match=cause):
            l2d.export(simulated_run, out=out)
