"""Consulting: the worked answers, brute force, and the queue played to its end."""

import itertools

import logs
import numpy as np
import pytest

import l2d
from l2d.core.parts.annotators import AnnotatorModel

RULE = l2d.create("rule", "consult")


@pytest.mark.parametrize(("eta", "worth"), [((0.7, 0.3), 0.10), ((0.9, 0.1), 0)])
def test_the_worked_answers(eta, worth):
    queue = l2d.Queue(class_probs=[eta], expert_probs=[[0.8]])
    joint = queue.belief[0, :, None] * queue.likelihoods(0, np.arange(1))[0, :, :2]
    np.testing.assert_allclose(joint, np.array(eta)[:, None] * [[0.8, 0.2], [0.2, 0.8]])
    assert RULE.worth_of_asking(queue)[0, 0] == pytest.approx(worth)
    assert RULE.decide(queue).expert.tolist() == [0 if worth else -1]
    answered = l2d.Queue(class_probs=[eta], expert_probs=[[0.8]], answers=[[1]])
    assert RULE.decide(answered).prediction.tolist() == [1 if worth else 0]


@pytest.mark.parametrize("seed", range(8))
def test_whom_to_ask_matches_brute_force(seed):
    """Over every expert, and every way of turning their answer into a label."""
    rng, n = np.random.default_rng(seed), 12
    eta, costs = rng.dirichlet(np.ones(3), n), rng.uniform(1, 4, (n, 3, 3)) * (1 - np.eye(3))
    annotators = AnnotatorModel.from_counts(
        np.pad(rng.integers(30, size=(3, 3, 3)) + 60 * np.eye(3), ((0, 0), (0, 0), (0, 1)))
    )
    matrices = (1 - annotators.accuracy)[:, :, None] * annotators.spread + annotators.accuracy[
        :, :, None
    ] * np.eye(3)
    answers, prices = np.full((n, 3), -1), rng.uniform(0, 0.1, 3)
    answers[::2, 0] = rng.integers(3, size=n // 2)
    terms = {"costs": costs, "prices": prices, "annotators": annotators, "answers": answers}
    queue = l2d.Queue(class_probs=eta, expert_probs=eta @ annotators.accuracy.T, **terms)
    decisions = l2d.create("rule", "consult:0.02,most=2").decide(queue)
    for i in range(n):
        belief = eta[i] * (matrices[0][:, answers[i, 0]] if answers[i, 0] >= 0 else 1)
        belief /= belief.sum()
        totals = {-1: (belief @ costs[i]).min()}
        for j in np.flatnonzero(answers[i] < 0):
            plans = itertools.product(range(3), repeat=3)
            least = min((belief[:, None] * matrices[j] * costs[i][:, plan]).sum() for plan in plans)
            totals[j] = least + prices[j] + 0.02
        assert decisions.expert[i] == min(totals, key=totals.get)
        assert decisions.prediction[i] == (belief @ costs[i]).argmin()


def panel(n, seed, asked=1.0, copies=False):
    """Three simulated reviewers, right 75% of the time, who report a log-probability."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n)
    log = {"id": np.arange(n) + seed * 10**6, "x": truth + rng.normal(size=n), "truth": truth}
    for name in "abc":
        if name == "a" or not copies:
            sure = rng.choice([0.55, 0.95], n)
            said = (truth + (rng.random(n) > sure) * rng.integers(1, 3, n)) % 3
        log[f"said_{name}"] = np.where(rng.random(n) < asked, said, np.nan)
        log[f"sure_{name}"] = np.log(sure)
    return log


ROLES = {
    "id": "id",
    "label": "truth",
    "answer": ["said_a", "said_b", "said_c"],
    "learner": "linear",
}
SURE = {"expert_confidence": "sure_*"}


def played(run, world, **terms):
    """The accuracy and each expert's load, when `predict` is called until nobody is asked."""
    heard = world | {name: np.full(len(world["x"]), np.nan) for name in ROLES["answer"]}
    queue = l2d.predict(run, world, **terms)
    while queue["deferred"].any():
        heard |= {
            name: np.where(queue["expert"] == name, world[name], heard[name])
            for name in ROLES["answer"]
        }
        queue = l2d.predict(run, world, answers=heard, **terms)
    loads = [(~np.isnan(heard[name])).mean() for name in ROLES["answer"]]
    return (queue["prediction"].astype(int) == world["truth"]).mean(), loads


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    return l2d.train(dataset=panel(4000, 0), **ROLES, **SURE, rule="consult:0.03,most=3", runs=runs)


@pytest.mark.parametrize("roster", [None, {"said_a": 300, "said_b": 500}])
def test_the_figures_are_those_of_the_queue_played_to_its_end(run, roster):
    world = panel(1000, 1)
    accuracy, loads = played(run, world, roster=roster)
    test = l2d.evaluate(run, dataset=world, roster=roster)["test"]
    for figures, right, cost in (
        (test, "system_accuracy", "system_cost"),
        (test["forecast"], "accuracy", "cost"),
    ):
        assert (figures[right], figures["asks"]) == pytest.approx((accuracy, sum(loads)))
        assert figures[cost] == pytest.approx(1 - accuracy + 0.03 * sum(loads))
    assert loads == [0.3, 0.5, 0] if roster else sum(loads) > 1.2


@pytest.mark.slow
def test_the_forecast_holds_where_most_answers_are_missing(run):
    accuracy, loads = played(run, panel(20_000, 1))
    forecast = l2d.evaluate(run, dataset=panel(5000, 2, asked=0.45))["test"]["forecast"]
    assert forecast["accuracy_interval"][0] < accuracy < forecast["accuracy_interval"][1]
    assert (forecast["accuracy"], forecast["asks"]) == pytest.approx(
        (accuracy, sum(loads)), abs=0.04
    )


@pytest.mark.slow
def test_a_reported_confidence_and_a_second_opinion_each_pay(run):
    ignored = {"ignore": ["sure_a", "sure_b", "sure_c"]}
    deaf = l2d.train(dataset=panel(4000, 0), **ROLES, **ignored, rule="bayes:0.03")
    assert any("--rule consult:0.03" in note for note in deaf.metrics["test"]["notes"])
    world = panel(5000, 1)
    costs = [
        l2d.evaluate(each, dataset=world, rule=rule)["test"]["system_cost"]
        for each, rule in (
            (deaf, None),
            (deaf, "consult:0.03"),
            (deaf, "consult:0.03,most=3"),
            (run, None),
        )
    ]
    assert np.diff(costs).max() < -0.005


def test_answers_that_copy_each_other_are_believed_less(run):
    copied = l2d.train(dataset=panel(2000, 0, copies=True), **ROLES, **SURE)
    assert (
        copied.metrics["test"]["behaviour"]["softening"][-1]
        <= 0.6
        < 0.9
        <= copied.metrics["test"]["behaviour"]["softening"][0]
    )
    assert run.metrics["test"]["behaviour"]["softening"][-1] >= 0.9


def test_answers_come_in_any_order_and_under_any_rule(log_run, said, cli):
    cases = {
        "case": ["p", "q", "r"],
        "amount": [1900] * 3,
        "score": [0.3] * 3,
        "region": ["west"] * 3,
    }
    heard = {
        "expert": ["ann", "ann", "bob"],
        "answer": ["skip", "Café", "ok"],
        "case": ["r", "p", "gone"],
    }
    files = logs.write("new.csv", cases), "--answers", logs.write("in.csv", heard)
    ended = cli("predict", log_run.path, *files, "--out", "queue.csv")
    p, q, r = logs.read("queue.csv")
    assert [(row["expert"], row["prediction"]) for row in (p, r)] == [
        ("", "Café"),
        ("", q["prediction"]),
    ]
    assert q["expert"]
    assert "in.csv, line 4" in ended.err


def test_a_confidence_on_another_scale_is_refused(run):
    world = panel(5, 1)
    with pytest.raises(l2d.InputError, match="said_a reports a confidence of 95"):
        l2d.predict(run, world, answers=world | {"sure_a": [95] * 5})
