"""What a researcher adds: a loss that sees its step, metrics, callbacks and optimisers."""

from pathlib import Path

import logs
import numpy as np
import pytest
import torch

import l2d

SMALL = {"dataset": "gaussians:300", "epochs": 2, "batch_size": 64}
MINE = """
import l2d, torch
class Plain(l2d.Surrogate):
    def forward(self, scores, labels, answers):
        return torch.nn.functional.cross_entropy(scores, labels, reduction="none")
class Kept(l2d.Metric):
    def measure(self, outcome):
        return (outcome.decisions.expert < 0).mean()
class Broken(l2d.Metric):
    def measure(self, outcome):
        return outcome.right
"""
STEPS = []


class Watching(l2d.Surrogate):
    uses_step = True

    def forward(self, scores, labels, answers, step):
        STEPS.append((self.training, step, scores, labels))
        return torch.nn.functional.cross_entropy(scores, labels, reduction="none")


class Diary(l2d.Callback):
    def __init__(self, stop_in=None, fail_in=None):
        self.entries, self.stop_in, self.fail_in = [], stop_in, fail_in

    def on_start(self, run, config):
        self.entries.append("start")

    def on_epoch(self, figures, network):
        self.entries.append(figures["epoch"])
        if figures["epoch"] == self.stop_in:
            raise KeyboardInterrupt
        if figures["epoch"] == self.fail_in:
            raise OSError("the tracker is down")
        figures["validation_loss"] = -1

    def on_finish(self, metrics):
        self.entries.append(metrics["test"]["coverage"])

    def on_stop(self):
        self.entries.append("stop")


def test_a_step_has_the_features_the_epoch_the_cases_and_the_prices():
    STEPS.clear()
    terms = {"rule": "argmax", "roster": [{"expert": "topk", "price": 0.25}]}
    l2d.train(**SMALL, **terms, surrogate=Watching(), backbone="mlp:width=7")
    truth = l2d.create("dataset", SMALL["dataset"]).load().labels
    trained = [each[1:] for each in STEPS if each[0]]
    assert [(step.epoch, step.epochs) for step, _, _ in trained] == [(1, 2)] * 5 + [(2, 2)] * 5
    for _, step, _, labels in STEPS[1:]:
        assert truth[step.index].tolist() == labels.tolist()
        assert (step.task.prices, step.task.n_cases) == ((0.25,), len(truth))
    step, scores, _ = trained[0]
    assert step.features.shape == (64, 7) and step.features.requires_grad
    # The scores are an affine function of the features.
    inputs = torch.nn.functional.pad(step.features.detach(), (0, 1), value=1).double()
    fitted = inputs @ torch.linalg.pinv(inputs) @ scores.detach().double()
    torch.testing.assert_close(fitted.float(), scores.detach(), atol=1e-4, rtol=0)


def test_a_rules_price_and_a_price_by_the_case_reach_the_task():
    STEPS.clear()
    log = logs.review_log(200)
    Watching.takes_missing_answers = Watching.gives_class_probs = True
    Watching.class_probs = lambda self, scores, task: scores[:, :3].softmax(1)
    try:
        roster = [{"expert": "bob", "price": "0.0001*amount"}, {"expert": "new", "price": 0.5}]
        settings = {"surrogate": Watching(), "rule": "bayes:0.1", "roster": roster, "epochs": 1}
        l2d.train(dataset=log, **logs.ROLES, **settings)
    finally:
        del Watching.takes_missing_answers, Watching.gives_class_probs, Watching.class_probs
    mean = np.array(log["amount"], float).mean()
    assert STEPS[-1][1].task.prices == pytest.approx((0.1, 0.1 + 0.0001 * mean), abs=0.005)


def test_a_backbone_that_returns_a_tuple_is_told_so():
    class Pair(l2d.Backbone):
        def build(self, task):
            return torch.nn.GRU(2, task.n_scores)

    for surrogate in ("ova", Watching()):
        with pytest.raises(l2d.InputError, match="returned a tuple"):
            l2d.train(**SMALL, backbone=Pair(), surrogate=surrogate)


def test_metrics_are_in_the_json_and_one_that_fails_costs_no_run(cli):
    Path("mine.py").write_text(MINE)
    metrics = ["--metric", "mine.py:Kept", "--metric", "aurc", "--metric", "mine.py:Broken"]
    ended = cli(
        "train", "--dataset", "gaussians:300", "--rule", "bayes", "--epochs", 5, *metrics, "--json"
    )
    test = ended.json["test"]
    assert "The metric Broken failed" in ended.err
    assert test["metrics"]["Kept"] == pytest.approx(test["coverage"])
    assert (list(test["metrics"]), test["lower_is_better"]) == (["Kept", "aurc"], ["aurc"])
    cases = l2d.load_run("runs").cases
    errors = ~cases["model_right"][np.argsort(-cases["model_confidence"], kind="stable")]
    risks = [errors[:kept].mean() for kept in range(1, len(errors) + 1)]
    assert test["metrics"]["aurc"] == pytest.approx(np.mean(risks), abs=1e-4)
    again = cli("evaluate", "runs", "--json")
    assert list(again.json["test"]["metrics"]) == ["aurc"] and "Kept came from a file" in again.err
    other = l2d.evaluate("runs", rule="budget:0.1", metric="mine.py:Kept")["test"]
    assert other["metrics"]["Kept"] == pytest.approx(other["coverage"])


def test_the_rows_of_the_test_cases_add_up_to_the_figures(cli):
    log = logs.review_log(400)
    run = l2d.train(dataset=log, **logs.ROLES, learner="linear")
    rule = ["--rule", "consult:0.02,most=2"]
    test = cli("evaluate", run.path, *rule, "--cases", "cases.csv", "--json").json["test"]
    rows, truth = logs.read("cases.csv"), dict(zip(log["case"], log["truth"], strict=True))
    assert len(rows) == test["cases"] == len(run.cases["case"])
    assert all(row["label"] == truth[row["case"]] for row in rows)
    deferred = np.mean([row["asks"] != "0" for row in rows])
    assert deferred == pytest.approx(test["forecast"]["deferred"])
    for row in rows:
        if row["asks"] == "1":
            assert bool(row["final"]) == bool(log[row["expert"]][log["case"].index(row["case"])])
    assert "stays as it is" in cli("evaluate", run.path, "--cases", run.path / "a.csv").err


def test_callbacks_watch_and_change_nothing(said):
    plain, diary, failing = l2d.train(**SMALL), Diary(), Diary(fail_in=1)
    watched = l2d.train(**SMALL, callbacks=[failing, diary], runs="watched")
    assert diary.entries == ["start", 1, 2, plain.metrics["test"]["coverage"]]
    assert failing.entries == ["start", 1] and "the tracker is down" in said.text
    assert (watched.path.name, watched.metrics["test"]) == (plain.path.name, plain.metrics["test"])
    table = Diary()
    l2d.train(dataset=logs.review_log(200), **logs.ROLES, learner="linear", callback=table)
    assert table.entries[:2] == ["start", 1]


OPTIMISERS = [
    name
    for name, kind in vars(torch.optim).items()
    if isinstance(kind, type) and kind is not torch.optim.Optimizer
]


@pytest.mark.parametrize("name", OPTIMISERS)
def test_every_optimiser_learns_and_resumes_exactly(name):
    spec = "LBFGS:max_iter=3" if name == "LBFGS" else name
    settings = SMALL | {"optimizer": spec, "lr": 0.02, "checkpoint_seconds": 0, "epochs": 3}
    whole, diary = l2d.train(**settings, runs="whole"), Diary(stop_in=1)
    assert whole.history[-1]["train_loss"] < whole.history[0]["train_loss"]
    with pytest.raises(KeyboardInterrupt):
        l2d.train(**settings, callback=diary)
    assert diary.entries == ["start", 1, "stop"]
    resumed = l2d.train(resume="runs", callback=(rest := Diary()))
    assert rest.entries[:3] == ["start", 2, 3]
    assert resumed.metrics["test"] == whole.metrics["test"]


def test_clipping_bounds_each_step():
    weights = []

    class Weights(l2d.Callback):
        def on_epoch(self, figures, network):
            weights.append(torch.nn.utils.parameters_to_vector(network.parameters()).detach())

    plain = {"optimizer": "sgd", "momentum": 0, "schedule": "constant", "batch_size": 300}
    l2d.train(**SMALL | plain, lr=0.5, clip=0.01, callback=Weights())
    assert (weights[1] - weights[0]).norm() == pytest.approx(0.5 * 0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("spec", "message"),
    [("adamm", "Did you mean 'adam"), ("adam:epz=1", "Did you mean 'eps'"), ("adam:eps=-1", "eps")],
)
def test_a_bad_optimiser_is_refused_before_anything_is_written(spec, message):
    with pytest.raises(l2d.InputError, match=message):
        l2d.train(**SMALL, optimizer=spec)
    assert not Path("runs").exists()


def test_the_losss_own_q_and_the_skill_estimate_are_measured_apart():
    run = l2d.train(**SMALL)
    figures = {
        s: l2d.evaluate(run, skill=s)["test"]["calibration"] for s in ("learned", "estimated")
    }
    for source, figure in figures.items():
        assert figure["expert_brier"] == pytest.approx(figure[f"{source}_expert_brier"])
        assert figure["learned_expert_ece"] == pytest.approx(figures["learned"]["expert_ece"])
        assert figure["estimated_expert_ece"] == pytest.approx(figures["estimated"]["expert_ece"])
    assert figures["learned"]["expert_ece"] != figures["estimated"]["expert_ece"]


def test_a_first_stage_whose_loss_is_in_a_file_is_frozen_without_that_file():
    Path("mine.py").write_text(MINE)
    first = l2d.train(**SMALL, surrogate="mine.py:Plain", runs="first")
    Path("mine.py").unlink()
    second = l2d.train(frozen=first.path, surrogate="ova", epochs=2)
    inputs = l2d.create("dataset", SMALL["dataset"]).load().inputs[first.cases["row"] - 1]
    assert l2d.predict(second, inputs)["prediction"].tolist() == first.cases["prediction"].tolist()


@pytest.mark.slow
def test_a_sweep_trains_each_seeds_classifier_once():
    Path("mine.py").write_text(MINE)
    Path("grid.yaml").write_text(
        "dataset: gaussians:400\nepochs: 2\nfirst_stage: {surrogate: mine.py:Plain, epochs: 3}\n"
        "grid: {seed: [0, 1], expert: ['topk:2', 'topk:3'], surrogate: [ova, mine.py:Plain]}"
    )
    assert {each["state"] for each in l2d.sweep("grid.yaml", dry_run=True)} == {"planned"}
    results = l2d.sweep("grid.yaml", workers=1)
    assert [each["state"] for each in results] == ["trained"] * 8, results
    runs = [l2d.load_run(each["run"]) for each in results]
    stages = {(run.config["seed"], run.config["frozen"]) for run in runs}
    assert len(stages) == len(list(Path("runs/.first-stages").glob("gauss*"))) == 2
    for seed, stage in stages:
        own = l2d.load_run(stage).metrics["test"]["classifier_accuracy"]
        heads = [run.metrics["test"] for run in runs if run.config["seed"] == seed]
        assert [test["classifier_accuracy"] for test in heads] == [own] * 4


def test_tensorboard_gets_the_history_and_the_test():
    events = pytest.importorskip(
        "tensorboard.backend.event_processing.event_accumulator", reason="needs the extra 'track'"
    )
    run = l2d.train(**SMALL, callback="tensorboard:boards", metric="aurc")
    read = events.EventAccumulator(f"boards/{run.path.name}").Reload()
    losses = [each.value for each in read.Scalars("train_loss")]
    assert losses == pytest.approx([row["train_loss"] for row in run.history])
    assert read.Scalars("test/aurc")[0].value == pytest.approx(
        run.metrics["test"]["metrics"]["aurc"]
    )


@pytest.mark.slow
def test_mlflow_gets_the_settings_the_history_and_the_test(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow", reason="needs the extra 'track'")
    uri = f"sqlite:///{Path('mlflow.db').resolve()}"
    run = l2d.train(**SMALL, callback={"name": "mlflow", "uri": uri})
    client = mlflow.MlflowClient(uri)
    (logged,) = client.search_runs([client.get_experiment_by_name("l2d").experiment_id])
    assert (logged.info.status, logged.data.params["epochs"]) == ("FINISHED", "2")
    assert logged.data.metrics["test/coverage"] == run.metrics["test"]["coverage"]
    history = client.get_metric_history(logged.info.run_id, "train_loss")
    assert [each.value for each in history] == [row["train_loss"] for row in run.history]
