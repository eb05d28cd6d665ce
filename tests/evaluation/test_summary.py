"""The summary's figures on cases small enough to count, and on the edges."""

import json

import numpy as np
import pytest

import l2d
from l2d.core.settings.config import Config
from l2d.data.cases import Cases, Column
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers, Feedback
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.terms import Costs, Terms
from l2d.evaluation.summary import summarise
from l2d.models.scaling import ClassScaling
from l2d.policy.policy import Policy
from l2d.runs.format1 import with_propensities


def summary(
    eta, q, labels, answers, rule="bayes", group=None, costs=None, source="learned", **more
):
    eta, q, labels, answers = map(np.array, (eta, q, labels, answers))
    (n, k), j = eta.shape, q.shape[1]
    feedback = Feedback(labels, Answers.from_dense(answers))
    estimates = Estimates(*[np.hstack([eta, q])] * 2, eta, q)
    held = with_propensities(HeldOut(Cases(np.arange(n), **more), estimates, feedback))
    task = l2d.Task(classes=list(map(str, range(k))), experts=[f"e{i}" for i in range(j)])
    evidence = Evidence(
        task, feedback.answers.counts(labels, k, np.ones(len(feedback.answers))), held
    )
    terms = Terms(None if costs is None else Costs(costs))
    policy = Policy(Config(skill=source), evidence, terms, rule)
    return json.loads(json.dumps(summarise(policy, held, group=group), allow_nan=False))


FOUR = {
    "eta": [[0.9, 0.1], [0.6, 0.4], [0.3, 0.7], [0.55, 0.45]],
    "q": [[0.5, 0.5], [0.8, 0.9], [0.8, 0.1], [0.9, 0.9]],
    "labels": [0, 1, 1, 1],
    "answers": [[0, 1], [1, -1], [0, 1], [-1, -1]],
}


def test_figures_match_a_count_by_hand():
    test = summary(**FOUR, group=Column.of(np.array(list("aabb"))))
    assert (test["system_accuracy"], test["classifier_accuracy"], test["coverage"]) == (0.5,) * 3
    assert test["mean_margin"] == pytest.approx((0.8 + 0.2 + 0.4 + 0.1) / 4)
    expert = {
        "answered": 3,
        "accuracy": 2 / 3,
        "cost": 1 / 3,
        "load": 2,
        "accuracy_on_deferred": 0.5,
    }
    assert test["experts"]["e0"] == expert
    assert test["experts"]["e1"]["accuracy_on_deferred"] is None
    assert test["baselines"]["people"]["accuracy"] == pytest.approx(2 / 3)
    assert (test["classes"]["1"]["recall"], test["classes"]["0"]["precision"]) == (1 / 3, 1 / 3)
    assert [test["groups"][name]["classifier_accuracy"] for name in "ab"] == [0.5, 0.5]
    assert [test["groups"][name]["deferred"] for name in "ab"] == [0.5, 1]
    assert test["calibration"]["class_brier"] == pytest.approx((0.02 + 0.72 + 0.18 + 0.605) / 4)
    assert test["calibration"]["class_ece"] == pytest.approx((0.1 + 0.6 + 0.3 + 0.55) / 4)
    assert "1 of the 4 test cases have no answer" in test["notes"][1]


def test_a_weight_counts_as_so_many_copies():
    weighted = summary(**FOUR, weights=np.array([1.0, 3, 1, 2]))
    copied = summary(**{name: np.repeat(v, [1, 3, 1, 2], 0) for name, v in FOUR.items()})
    for name in ("system_accuracy", "classifier_accuracy", "coverage", "accuracy_on_deferred"):
        assert weighted[name] == pytest.approx(copied[name])


@pytest.mark.parametrize("rule", ["bayes", "argmax", "confidence", "budget:0.5", "capacity:1"])
@pytest.mark.parametrize("q", [0, 1])
@pytest.mark.parametrize("answers", [[-1, -1, -1], [1, 0, 0]])
def test_edges_give_null_and_never_nan(rule, q, answers):
    """Class 2 is absent, and the expert is silent or always wrong."""
    eta = [[0.6, 0.4, 0]] * 3
    test = summary(eta, [[q]] * 3, [0, 1, 1], np.transpose([answers]), rule, source="auto")
    assert test["classes"]["2"]["recall"] is None
    assert (test["accuracy_on_deferred"] is None) == (test["coverage"] == 1)
    assert (test["accuracy_on_kept"] is None) == (test["coverage"] == 0)
    assert test["experts"]["e0"]["accuracy"] == (None if answers[0] < 0 else 0)


def test_deferring_everything_to_a_bad_expert_is_said_to_hurt():
    test = summary([[0.6, 0.4]] * 50, [[1]] * 50, [0] * 50, [[1]] * 50)
    assert (test["coverage"], test["accuracy_on_kept"], test["helped"]) == (0, None, False)
    assert test["verdict"].startswith("Deferring hurt")


def population(n, seed=0, rate=0.5):
    rng = np.random.default_rng(seed)
    labels = (rng.random(n) < rate) * 1
    odds = rate / (1 - rate) * np.exp(2 * (2 * labels + rng.normal(size=n)) - 2)
    answers = np.where(rng.random(n) < 0.85, labels, 1 - labels)
    return np.column_stack([1 / (1 + odds), odds / (1 + odds)]), labels, answers[:, None], rng


@pytest.mark.slow
def test_with_rare_fraud_the_cheapest_system_is_less_accurate_than_the_model():
    eta, labels, answers, _ = population(50_000, rate=0.02)
    q, costs = np.full(answers.shape, 0.85), np.array([[0, 1.0], [20, 0]])
    plain, priced = summary(eta, q, labels, answers), summary(eta, q, labels, answers, costs=costs)
    assert priced["system_accuracy"] < plain["classifier_accuracy"]
    assert priced["classes"]["1"]["recall"] > plain["classes"]["1"]["recall"]
    assert (priced["criterion"], priced["helped"]) == ("cost", True)
    assert priced["system_cost"] < priced["classifier_cost"] < costs[labels, eta.argmax(1)].mean()


def test_the_budget_curve_is_the_budget_rule():
    eta, labels, answers, _ = population(1000)
    cases = eta, np.full(answers.shape, 0.85), labels, answers
    for point in summary(*cases)["budget_curve"]:
        test = summary(*cases, f"budget:{point['budget']}")
        assert point["system_accuracy"] == pytest.approx(test["system_accuracy"])
        assert point["coverage"] == pytest.approx(test["coverage"])


@pytest.mark.parametrize("escalated", [False, True])
def test_a_log_of_escalations_gets_a_warning_and_a_random_one_does_not(escalated):
    eta, labels, answers, rng = population(2000)
    asked = eta.max(1) < 0.8 if escalated else rng.random(2000) < 0.3
    one_of_three = (rng.integers(3, size=(2000, 1)) == np.arange(3)) & asked[:, None]
    test = summary(eta, np.full((2000, 3), 0.85), labels, np.where(one_of_three, answers, -1))
    assert any("escalations" in warning for warning in test["warnings"]) == escalated
    assert "to whom is not" in test["notes"][0]


def test_validation_prefers_the_learned_q_only_where_it_knows_more():
    eta, labels, _, rng = population(4000)
    q = rng.choice([0.55, 0.99], (4000, 1))
    answers = np.where(rng.random((4000, 1)) < q, labels[:, None], 1 - labels[:, None])
    assert summary(eta, q, labels, answers, source="auto")["skill"] == "learned"
    assert summary(eta, q[::-1], labels, answers, source="auto")["skill"] == "estimated"


def test_scaling_undoes_class_weights_and_overconfidence():
    eta, labels, _, _ = population(40_000, rate=0.1)
    skewed = eta**2 * [1, 30]
    skewed /= skewed.sum(1, keepdims=True)
    assert abs(ClassScaling.fit(skewed, labels, None)(skewed) - eta).mean() < 0.005


def test_four_hundred_experts_with_few_answers(cli):
    experts = [word for _ in range(400) for word in ("--expert", "uniform")]
    flags = ["--dataset", "gaussians:200", "--epochs", 2, "--set", "answers_per_case=1"]
    ended = cli("train", *flags, *experts, "--rule", "bayes")
    assert " more experts" in ended.out
    assert "nan" not in ended.out


def test_evaluate_repeats_what_training_reported(log_run, simulated_run):
    for run in (log_run, simulated_run):
        assert l2d.evaluate(run)["test"] == run.metrics["test"]
        assert l2d.evaluate(run, calibrate=True)["test"] != run.metrics["test"]
