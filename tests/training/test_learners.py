"""Learners for tables: what they choose, what they store, and what still works with any."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import logs
import numpy as np
import onnx
import pytest
from marks import slow
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import l2d
from l2d.models.ensemble import Ensemble, Graph
from l2d.models.scaling import Stacking
from l2d.runs.folder import RunFolder
from l2d.runs.stored import StoredModel
from l2d.training.classifiers import as_member, fitted
from l2d.training.plan import make_plan

LOG = logs.review_log(500)
NEW = logs.review_log(200, seed=1)


def world(shape, n, seed):
    """A table and its true η, whose border is a line, a checkerboard's or a circle."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4))
    logits = {
        "line": 1.5 * x.sum(1),
        "checkers": 3 * np.sign(x[:, 0] - 0.5) * np.sign(x[:, 1] + 0.3),
        "circle": 2 * ((x**2).sum(1) - 3.4),
    }[shape]
    eta = 1 / (1 + np.exp(-logits))
    truth = (rng.random(n) < eta) * 1
    ann = np.where(rng.random(n) < 0.8, truth, 1 - truth)
    return {f"x{i}": x[:, i] for i in range(4)} | {"truth": truth, "ann": ann}, eta


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "best"), [("line", "linear"), ("checkers", "trees"), ("circle", "kernel")]
)
def test_auto_finds_the_learner_that_suits_and_its_probabilities_are_true(shape, best):
    run = l2d.train(dataset=world(shape, 2500, 0)[0], label="truth", answer="ann")
    new, eta = world(shape, 3000, 1)
    queue = l2d.predict(run, new)
    right = np.where(queue["prediction"] == "1", eta, 1 - eta)
    assert best in run.metrics["test"]["learner"].partition(".")[0]
    assert right.mean() > np.maximum(eta, 1 - eta).mean() - 0.025
    assert queue["model_confidence"].mean() == pytest.approx(right.mean(), abs=0.02)


@pytest.mark.parametrize(
    ("settings", "learner"),
    [
        ({}, "Auto"),
        ({"seed": 3, "rule": "argmax", "device": "cpu", "skill": "learned"}, "Auto"),
        *(
            ({name: value}, "Network")
            for name, value in {
                "surrogate": "lova",
                "backbone": "linear",
                "preset": "table",
                "lr": 0.1,
                "patience": 3,
            }.items()
        ),
        ({"surrogate": "lova", "alpha": 2}, "Network"),
        ({"dataset": "gaussians"}, "Network"),
        ({"learner": "trees", "epochs": 3}, "Trees"),
    ],
)
def test_naming_a_setting_of_a_network_selects_one(settings, learner):
    assert type(make_plan({"dataset": "log.csv"} | settings).learner).__name__ == learner


def test_a_surrogate_beside_another_learner_is_refused():
    with pytest.raises(l2d.InputError, match="surrogate is part of a network"):
        make_plan({"dataset": "log.csv", "learner": "trees", "surrogate": "lova"})


def paths(value):
    """The keys of a JSON value, two levels deep."""
    return {(k, j) for k, v in value.items() for j in (v if isinstance(v, dict) else [None])}


@pytest.mark.parametrize("learner", ["linear", slow("trees"), slow("kernel")])
def test_all_that_works_on_a_network_run_works_on_any(learner, log_run, cli):
    run = l2d.train(dataset=logs.write("log.csv", LOG), **logs.ROLES, learner=learner)
    assert paths(run.metrics) >= paths(log_run.metrics)
    assert run.config.keys() == log_run.config.keys()
    assert [row.keys() for row in run.history] == [log_run.history[0].keys()]
    assert {path.suffix for path in run.path.iterdir()} <= {".json", ".safetensors", ".onnx"}
    assert l2d.evaluate(run)["test"] == run.metrics["test"]
    assert l2d.evaluate(run, skill="learned")["test"]["skill"] == "learned"
    by_score = l2d.predict(run, NEW, rule="argmax")
    np.testing.assert_array_equal(
        by_score["deferred"], by_score["expert_confidence"] >= by_score["model_confidence"]
    )
    second = l2d.train(frozen=run, runs="second", epochs=3)
    assert (
        second.metrics["test"]["classifier_accuracy"] == run.metrics["test"]["classifier_accuracy"]
    )
    np.testing.assert_array_equal(l2d.predict(second, NEW)["prediction"], by_score["prediction"])
    assert len(l2d.compare([run.path, log_run.path]).rows) == 2
    before = run.metrics["test"]
    (run.path / "manifest.json").unlink()
    assert cli("train", "--resume", run.path, "--json").json["test"] == before


def test_a_data_set_of_arrays_takes_any_learner():
    run = l2d.train(dataset="digits:8", learner="linear", train_cases=300)
    assert run.metrics["test"]["classifier_accuracy"] > 0.9
    assert len(l2d.predict(run, np.zeros((3, 1, 8, 8)))["prediction"]) == 3


@pytest.mark.slow
def test_a_linear_model_is_trained_and_routed_without_torch_or_onnx():
    logs.write("log.csv", LOG)
    program = f"""import sys, l2d
run = l2d.train(dataset="log.csv", learner="linear", **{logs.ROLES})
l2d.predict(run, "log.csv", rule="consult", explain=True)
sys.exit(bool({{"torch", "onnx", "onnxruntime"}} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_learner_from_a_file_needs_no_file_to_predict():
    Path("mine.py").write_text(
        "import l2d\nfrom sklearn.naive_bayes import GaussianNB\n"
        "class Mine(l2d.Learner):\n"
        "    def candidates(self, task, cases): return {'naive': [GaussianNB()]}\n"
    )
    run = l2d.train(dataset=LOG, **logs.ROLES, learner="mine.py:Mine")
    Path("mine.py").unlink()
    assert (l2d.predict(run, NEW)["prediction"] == NEW["truth"]).mean() > 0.55


def test_a_graph_that_differs_from_its_source_is_not_stored():
    x = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    model = GaussianNB().fit(x, x[:, 0] > 0)
    model.classes_ = np.arange(2)
    assert pickle.loads(pickle.dumps(as_member("naive", model, x, 2)))(x).shape == (50, 2)
    model.predict_proba = lambda x: np.full((len(x), 2), 0.5)
    with pytest.raises(l2d.InputError, match="other probabilities"):
        as_member("naive", model, x, 2)


@pytest.mark.parametrize("classes", [[0, 1], [1, 3], [0, 2, 3]], ids=str)
def test_a_stored_logistic_regression_gives_its_own_probabilities_for_the_classes_it_saw(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9000, 4)).astype(np.float32)
    noisy = x[:, : len(classes)] + rng.normal(size=(len(x), len(classes)))
    model = LogisticRegression().fit(x, np.take(classes, noisy.argmax(1)))
    stored = Ensemble([as_member("linear", model, x, 4)], Stacking([1], [0] * 4)).stored()
    assert not stored.graphs
    (member,) = Ensemble.load(StoredModel(ensemble=json.loads(json.dumps(stored.ensemble)))).members
    np.testing.assert_allclose(member(x)[:, classes], model.predict_proba(x), atol=1e-6)
    assert not np.delete(member(x), classes, 1).any()


def test_a_graph_reads_no_other_file():
    x = np.eye(2, dtype=np.float32)
    model = GaussianNB(var_smoothing=1).fit(x, [0, 1])
    graph = onnx.load_from_string(as_member("naive", model, x, 2).content)
    tensor = graph.graph.initializer.add(name="outside", data_type=1, dims=[1], data_location=1)
    tensor.external_data.add(key="location", value="secret.bin")
    with pytest.raises(l2d.InputError, match="another file"):
        Graph(graph.SerializeToString(), [0, 1], 2)(x)


@pytest.mark.parametrize("how", [{"learner": "linear"}, slow({"epochs": 30})])
def test_refit_learns_from_the_latest_cases_and_reports_the_held_out_figures(how):
    """In the test weeks a new shop appears, all of whose cases are fraud."""
    log = logs.review_log(1000) | {
        "day": np.arange(1000),
        "shop": ["a", "b"] * 400 + ["a", "new"] * 100,
    }
    log["truth"] = np.where(np.array(log["shop"]) == "new", "fraud", log["truth"])
    settings = {"dataset": log, "time": "day", "calibration": 0.1, **logs.ROLES, **how}
    plain, refitted = l2d.train(**settings), l2d.train(**settings, refit=True)
    for name in ("system_accuracy", "classifier_accuracy", "baselines"):
        assert refitted.metrics["test"][name] == plain.metrics["test"][name]
    assert any("before it was refitted" in note for note in refitted.metrics["test"]["notes"])
    assert l2d.evaluate(refitted)["test"] == refitted.metrics["test"]
    new = NEW | {"shop": ["new"] * 200}
    shares = [(l2d.predict(run, new)["prediction"] == "fraud").mean() for run in (plain, refitted)]
    assert shares[0] < 0.5 < 0.9 < shares[1]
    log["truth"][700:800] = np.roll(log["truth"][700:800], 1)  # The calibration cases.
    np.testing.assert_equal(
        l2d.predict(l2d.train(**settings, refit=True), new), l2d.predict(refitted, new)
    )


def test_compare_pairs_and_selects_across_learners():
    for how in ({"learner": "linear"}, {"epochs": 2}):
        l2d.train(dataset=LOG, **logs.ROLES, **how)
    verdicts = [row["verdict"] for row in l2d.compare(baseline="learner=linear").rows]
    assert verdicts == ["baseline", "too few seeds"]
    assert len(l2d.compare(select="learner").rows) == 1


class OneLinear(l2d.Learner):
    def candidates(self, task, cases):
        return {"linear": [LogisticRegression(C=16)]}


@pytest.mark.parametrize(("bagged_from", "members"), [(10**6, 1), (1000, 3)])
def test_a_thinned_fit_keeps_the_true_probabilities(monkeypatch, bagged_from, members):
    monkeypatch.setattr("l2d.training.search.MOST_FITTED", 1000)
    monkeypatch.setattr("l2d.training.ensemble_fitter.BAGGED_FROM", bagged_from)
    rng = np.random.default_rng(0)
    x = rng.normal(size=8000)
    eta = 1 / (1 + np.exp(3 - x))
    truth = np.where(rng.random(len(x)) < eta, "rare", "usual")
    log = {"x": x, "truth": truth, "ann": rng.choice(["rare", "usual"], len(x))}
    run = l2d.train(dataset=log, label="truth", answer="ann", learner=OneLinear())
    assert len(RunFolder(run.path).model().ensemble["linear"]) == members
    sure = l2d.predict(run, {"x": x})["model_confidence"]
    assert np.abs(sure - np.maximum(eta, 1 - eta)).mean() < 0.015


def test_a_class_that_the_other_folds_lack_is_learned_from_all_cases(monkeypatch):
    monkeypatch.setattr("l2d.training.ensemble_fitter.BAGGED_FROM", 100)
    truth = np.array(["usual"] * 300)
    truth[[0, -1]] = "rare"
    log = {"x": np.linspace(-1, 1, 300) ** 2, "truth": truth, "ann": np.roll(truth, 5)}
    log["split"] = ["train"] * 200 + ["validation"] * 50 + ["test"] * 50
    run = l2d.train(dataset=log, label="truth", answer="ann", split="split", learner=OneLinear())
    assert RunFolder(run.path).model().ensemble["classes"] == [[0, 1]]


@pytest.mark.parametrize("cases", [2_000, 30_000])
def test_the_linear_path_reaches_a_penalty_that_suits_the_small_weights_of_words(cases):
    rng = np.random.default_rng(0)
    words = (rng.random((6000, 300)) < 0.03) * 0.3
    labels = 1 * (words @ rng.normal(scale=4, size=300) + rng.logistic(size=6000) > 0)
    x = np.hstack([words, rng.normal(size=(6000, 3))])  # Beside the standardised lengths.

    def least_loss(models):
        fits = (each.fit(x[:2000], labels[:2000]) for each in models)
        return min(log_loss(labels[2000:], fit.predict_proba(x[2000:])) for fit in fits)

    task = l2d.Task(classes=["a", "b"], experts=[], input_shape=(303,))
    ours = least_loss(l2d.create("learner", "linear").candidates(task, cases)["linear"])
    assert ours < 1.03 * least_loss(LogisticRegression(C=c) for c in np.logspace(-1, 2, 7))


def test_weighted_trees_find_the_border_that_the_weights_favour():
    x = np.random.default_rng(0).lognormal(size=(4000, 2)).astype(np.float32)
    before, heavy = x.copy(), np.arange(len(x)) % 2 == 0
    y = np.where(heavy, x[:, 0] > 3, x[:, 0] > 1) * 1
    trees = HistGradientBoostingClassifier(max_iter=20, max_leaf_nodes=4)
    model = fitted(trees, x, y, np.where(heavy, 9.0, 1.0), seed=0)
    assert np.mean(model.predict(x) == (x[:, 0] > 3)) > 0.995
    assert np.array_equal(x, before)


@pytest.mark.parametrize("setting", ["frozen", "resume"])
def test_going_on_from_a_table_in_memory_asks_for_that_table(setting):
    run = l2d.train(dataset=LOG, **logs.ROLES, learner="linear")
    accuracy = run.metrics["test"]["classifier_accuracy"]
    if setting == "resume":
        (run.path / "manifest.json").unlink()
    with pytest.raises(l2d.InputError, match=r"in memory.*again as dataset="):
        l2d.train(**{setting: run.path})
    again = l2d.train(**{setting: run.path}, dataset=LOG)
    assert again.metrics["test"]["classifier_accuracy"] == accuracy
