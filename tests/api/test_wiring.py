"""The parts are wired rightly: what is reported is what runs, and test cases choose nothing."""

import subprocess
import sys
from pathlib import Path

import logs
import numpy as np
import pytest
from marks import slow_but

import l2d

N, TESTED = 900, 300
LOG = logs.review_log(N) | {"part": ["train"] * (N - TESTED) + ["test"] * TESTED}
TEST_ROWS = {name: cells[-TESTED:] for name, cells in LOG.items()}
ROLES = logs.ROLES | {"split": "part"}
_ODDS = np.exp(-0.5 * ((np.array(LOG["amount"], float)[:, None] - 1500) / 400 - [0, 1, 2]) ** 2)
PROBS = {f"p_{name}": _ODDS[:, k] / _ODDS.sum(1) for k, name in enumerate(logs.CLASSES)}
LEARNERS = {
    "network": {"epochs": 5},
    "given network": {"epochs": 5, "model_probs": "p_*"},
    "given": {"model_probs": "p_*"},
} | {
    entry.name: {"learner": entry.name}
    for entry in l2d.list_parts("learner")
    if entry.name != "network"
}
_PARAMETERS = {"budget": ":0.3", "capacity": ":40", "guarantee": ":0.45"}
RULES = [entry.name + _PARAMETERS.get(entry.name, "") for entry in l2d.list_parts("rule")]


def shuffled_test_rows(log):
    order = np.append(
        np.arange(N - TESTED), np.random.default_rng(0).permutation(TESTED) + N - TESTED
    )
    return log | {name: np.array(log[name])[order] for name in ("truth", "ann", "bob")}


@pytest.mark.parametrize("learner", slow_but(["linear"], LEARNERS))
def test_shuffling_the_test_rows_feedback_changes_no_decision(learner):
    log = LOG | PROBS
    settings = ROLES | LEARNERS[learner] | {"calibration": 0.2}
    runs = [l2d.train(dataset=table, **settings) for table in (log, shuffled_test_rows(log))]
    assert runs[0].metrics["test"]["system_accuracy"] > runs[1].metrics["test"]["system_accuracy"]
    assert runs[0].metrics["validation"] == runs[1].metrics["validation"]
    for rule in RULES:
        for calibrate in (False, True):
            first, second = (l2d.predict(r, log, rule=rule, calibrate=calibrate) for r in runs)
            np.testing.assert_equal(first, second, err_msg=rule)


@pytest.fixture(scope="module")
def full_log():
    """Everyone answered every case, so a queue can be scored by looking its answers up."""
    rng, log = np.random.default_rng(1), dict(LOG)
    for name in ("ann", "bob"):
        log[name] = [said or rng.choice(logs.CLASSES) for said in log[name]]
    return log | {"w": rng.choice([1, 9], N), "ref": np.arange(N) // 10}


@pytest.fixture(scope="module")
def weighted_run(full_log, tmp_path_factory):
    roles = ROLES | {"weight": "w", "ignore": "ref", "calibration": 0.2}
    return l2d.train(dataset=full_log, **roles, epochs=10, runs=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize("rule", ["bayes:0.03", "argmax", "confidence", "capacity:40,price=0.03"])
@pytest.mark.parametrize("calibrate", [False, True])
def test_the_figures_are_those_of_the_queue_that_predict_writes(
    full_log, weighted_run, rule, calibrate
):
    rows = {name: np.array(cells[-TESTED:]) for name, cells in full_log.items()}
    prices = {"": 0, "ann": 0.1, "bob": 0.02}
    terms = {
        "rule": rule,
        "calibrate": calibrate,
        "costs": {"fraud": {"ok": 5}, "ok": {"fraud": 0.5}},
        "roster": {"expert": ["bob", "ann"], "capacity": [70, None], "price": [0.02, 0.1]},
    }
    queue, test = (
        l2d.predict(weighted_run, rows, **terms),
        l2d.evaluate(weighted_run, **terms)["test"],
    )
    who, truth = queue["expert"], rows["truth"]
    final = np.select([who == "ann", who == "bob"], [rows["ann"], rows["bob"]], queue["prediction"])

    def mean(values):
        return pytest.approx(np.average(values, weights=rows["w"]))

    def errors(said):
        pairs = zip(truth, said, strict=True)
        return np.array([terms["costs"].get(t, {}).get(s, float(t != s)) for t, s in pairs])

    paid = np.array([prices[name] + 0.03 * bool(name and "0.03" in rule) for name in who])
    assert 0 < queue["deferred"].sum() < TESTED
    assert test["system_accuracy"] == mean(final == truth)
    assert test["coverage"] == mean(~queue["deferred"])
    assert test["system_cost"] == mean(errors(final) + paid)
    assert test["classifier_cost"] == mean(errors(queue["prediction"]))
    assert test["experts"]["bob"]["load"] == (who == "bob").sum() <= 70
    assert test["experts"]["bob"]["accuracy"] == mean(rows["bob"] == truth)
    rivals, either = test["baselines"], (errors(rows["ann"]) + errors(rows["bob"]) + 0.12) / 2
    assert rivals["people"]["cost"] == mean(either + 0.03 * ("0.03" in rule))
    assert rivals["model"]["cost_gain"] == mean(errors(queue["prediction"]) - errors(final) - paid)


@pytest.mark.slow
def test_weights_move_what_is_learned():
    """The feature says nothing, so the model can only learn which class weighs more."""
    rng = np.random.default_rng(0)
    truth = rng.choice(["a", "b"], 600, p=[0.7, 0.3])
    right = np.where(truth == "b", 0.95, 0.2) > rng.random(600)
    log = {"x": rng.normal(size=600), "truth": truth, "w": np.where(truth == "b", 20, 1)}
    log["ann"] = np.where(right == (truth == "b"), "b", "a")
    roles = {"label": "truth", "answer": "ann", "weight": "w"}
    network = {"epochs": 30, "lr": 0.02}
    for more in ({}, network, {"model_probs": "p"}, network | {"model_probs": "p"}):
        table = log | ({"p": 0.5 + (truth == "b") / 1000} if "model_probs" in more else {})
        queue = l2d.predict(
            l2d.train(dataset=table, **roles, **more), table, costs=[[0, 1], [1, 0]]
        )
        assert (queue["prediction"] == "b").mean() > 0.95
        assert queue["model_confidence"].mean() == pytest.approx(0.9, abs=0.06)


def test_copies_of_a_case_narrow_no_interval(full_log, weighted_run):
    rows = {name: np.array(cells[-TESTED:]) for name, cells in full_log.items()}
    copies = {name: cells.repeat(9) for name, cells in rows.items()}
    once, nine = (l2d.evaluate(weighted_run, dataset=t)["test"] for t in (rows, copies))
    assert nine["cases"] == 9 * once["cases"]
    for rival in ("model", "people"):
        widths = [np.ptp(test["baselines"][rival]["accuracy_interval"]) for test in (once, nine)]
        assert widths[1] == pytest.approx(widths[0], rel=0.15)


@pytest.mark.parametrize(
    ("expert", "prediction", "message"),
    [
        (0, 0, "not available or is over capacity"),
        (1, 0, "not available"),
        (2, 0, "an expert"),
        (-1, 3, "a class"),
    ],
)
def test_a_rule_that_breaks_the_terms_decides_nothing(log_run, expert, prediction, message):
    class Careless(l2d.DeferralRule):
        def decide(self, queue):
            return l2d.Decisions(np.full(len(queue), expert), np.full(len(queue), prediction))

    terms = {"rule": Careless(), "roster": {"ann": 2}}
    with pytest.raises(l2d.InputError, match=message):
        l2d.predict(log_run, TEST_ROWS, out="queue.csv", **terms)
    with pytest.raises(l2d.InputError, match=message):
        l2d.evaluate(log_run, **terms)
    assert not Path("queue.csv").exists()


def test_a_second_stage_refuses_other_data(log_run, simulated_run):
    for first, other in (
        (log_run, {"dataset": logs.review_log(600, seed=1)}),
        (log_run, {"dataset": "gaussians:600", "label": None, "id": None, "answer": []}),
        (simulated_run, {"dataset": "gaussians:1000,radius=2"}),
    ):
        with pytest.raises(l2d.InputError, match="trained on other data"):
            l2d.train(frozen=first, epochs=1, **other)


def test_a_stored_run_is_evaluated_and_compared_without_torch(log_run):
    program = f"""import sys, l2d
l2d.evaluate({str(log_run.path)!r}, rule="capacity:9", roster={{"ann": 3}}, calibrate=True)
l2d.compare({str(log_run.path)!r}, rules=["guarantee:0.4"])
sys.exit("torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
