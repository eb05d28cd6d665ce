"""The rules against brute force, their equations and their promises."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import l2d
from l2d.core.parts import skill


def decide(rule, **queue):
    return l2d.create("rule", rule).decide(l2d.Queue(**queue))


def test_a_tie_between_model_and_expert_defers():
    values = [[1, 0, 1, 0], [2, 0, 1, 1], [0, 1, 2, 3]]
    assert decide("argmax", values=values, n_classes=2).expert.tolist() == [0, -1, 1]


def test_bayes_pays_prices_and_clips_q():
    queue = {"class_probs": [[0.75, 0.25]] * 3, "expert_probs": [[0.75, 0], [1, 0.9], [9, 0]]}
    assert decide("bayes", **queue).expert.tolist() == [0, 0, 0]
    assert decide("bayes", **queue, prices=[0.2, 0]).expert.tolist() == [-1, 1, 0]
    assert decide("bayes:0.3", **queue).expert.tolist() == [-1, -1, -1]


def test_under_costs_the_gain_is_the_expected_cost_saved():
    rng = np.random.default_rng(0)
    costs = rng.random((3, 3)) * 5 * (1 - np.eye(3))
    matrix = rng.dirichlet(np.ones(3), 3)
    eta, q = np.array([0.4, 0.3, 0.1]), 0.8
    queue = l2d.Queue(
        class_probs=[eta], expert_probs=[[q]], costs=costs, confusion=[1e9 * matrix], prices=[0.1]
    )
    eta = eta / eta.sum()
    model = [sum(eta[k] * costs[k, said] for k in range(3)) for said in range(3)]
    errors = sum(eta[k] * matrix[k, s] * costs[k, s] for k in range(3) for s in range(3) if s != k)
    expert = 0.1 + (1 - q) * errors / sum(eta[k] * (1 - matrix[k, k]) for k in range(3))
    assert queue.prediction[0] == np.argmin(model)
    assert queue.gains[0, 0] == pytest.approx(min(model) - expert)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 3), st.booleans())
def test_capacity_and_budget_equal_brute_force(seed, n, j, ties):
    rng = np.random.default_rng(seed)
    q = rng.integers(2, 5, (n, j)) / 4 if ties else rng.random((n, j))
    capacities, available = rng.integers(0, 3, j), rng.random((n, j)) < 0.8
    queue = {"class_probs": np.full((n, 2), 0.5), "expert_probs": q}

    def total(choice, limit):
        deferred = [(i, e) for i, e in enumerate(choice) if e >= 0]
        load = np.bincount([e for _, e in deferred], minlength=j)
        allowed = all(available[pair] for pair in deferred) and (load <= capacities).all()
        return sum(q[pair] - 0.5 for pair in deferred) if allowed and len(deferred) <= limit else -1

    for rule, limit in (("capacity", n), ("budget:0.5", n // 2)):
        chosen = decide(rule, **queue, capacities=capacities, available=available).expert
        best = max(total(choice, limit) for choice in itertools.product(range(-1, j), repeat=n))
        assert total(chosen, limit) == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("rule", ["capacity", "bayes", "argmax", "budget:1", "confidence:0.9"])
def test_limits_hold_when_all_cases_tie(rule):
    queue = {"class_probs": np.full((500, 2), 0.5), "expert_probs": np.full((500, 3), 0.9)}
    expert = decide(rule, **queue, capacities=[7, 0, 40]).expert
    assert np.bincount(expert + 1).tolist() == [453, 7, 0, 40]
    assert (decide(rule, **queue, capacities=0).expert == -1).all()


def test_a_budget_counts_weights_and_skips_gains_of_zero():
    queue = {"class_probs": [[0.5, 0.5]] * 4, "expert_probs": [[0.9], [0.8], [0.7], [0.5]]}
    assert decide("budget:1", **queue).expert.tolist() == [0, 0, 0, -1]
    assert decide("budget:0.5", **queue, weights=[4, 2, 2, 2]).expert.tolist() == [0, -1, -1, -1]


@pytest.mark.parametrize("seed", range(5))
def test_confidence_finds_the_best_threshold(seed):
    rng = np.random.default_rng(seed)
    confidence = rng.integers(5, 10, 60) / 10
    labels, answers = (rng.random(60) > confidence) * 1, rng.integers(2, size=(60, 1))
    answers = np.where(rng.random((60, 1)) < 0.5, labels[:, None], answers)
    queue = l2d.Queue(values=np.column_stack([confidence, 1 - confidence, labels * 0]), n_classes=2)
    rule = l2d.create("rule", "confidence")
    rule.fit(queue, labels, answers)

    def right(deferred):
        return (np.where(deferred, answers[:, 0], 0) == labels).sum()

    best = max(right(confidence < threshold) for threshold in np.arange(0.45, 1.1, 0.1))
    assert right(rule.decide(queue).expert >= 0) == best


def fitted_guarantee(spec, confidence, wrong):
    probs = np.column_stack([confidence, 1 - confidence])
    queue, rule = l2d.Queue(class_probs=probs, expert_probs=probs[:, :1]), l2d.create("rule", spec)
    rule.fit(queue, wrong * 1, np.zeros((len(wrong), 1), int))
    return rule, queue


@pytest.mark.slow
@pytest.mark.parametrize("flat", [False, True])
def test_guarantee_keeps_its_promise(flat):
    """Confidence is uniform on (0.5, 1). The error is 1 − confidence, or always just too high."""
    rng, broken, kept = np.random.default_rng(0), 0, []
    for _ in range(500):
        confidence = rng.uniform(0.5, 1, 1000)
        wrong = rng.random(1000) < (0.101 if flat else 1 - confidence)
        threshold = fitted_guarantee("guarantee:0.1", confidence, wrong)[0].threshold
        broken += threshold < np.inf and (flat or (1 - threshold) / 2 > 0.1)
        kept.append(max(0, 2 * (1 - threshold)))
    assert broken <= 41
    assert flat or np.mean(kept) > 0.15  # At best, 40% can be kept.


def test_guarantee_says_when_the_data_cannot_support_it():
    rule, queue = fitted_guarantee("guarantee:0.01", np.linspace(0.9, 1, 50), np.zeros(50, bool))
    assert (rule.decide(queue).expert == 0).all()
    assert "cannot support" in rule.notes()[0]


def test_skill_estimates_run_from_the_team_to_the_record():
    confusion = np.array([[[900, 100], [400, 600]], [[0, 0], [0, 0]], [[0, 2], [0, 0]]], float)
    veteran, unknown, unlucky = skill.class_accuracy(confusion)
    assert veteran == pytest.approx([0.9, 0.6], abs=0.002)
    assert unknown == pytest.approx([0.9, 0.6], abs=0.005)
    assert (unlucky < unknown).all()
    assert (unlucky > 0.3).all()


@pytest.mark.parametrize("spec", ["confidence", "guarantee:0.2"])
def test_a_rule_is_fitted_on_tensors_as_on_arrays(spec):
    torch.manual_seed(0)
    probs = (4 * torch.randn(300, 2)).softmax(1).requires_grad_()
    labels = torch.multinomial(probs, 1)
    queue, thresholds = l2d.Queue(class_probs=probs, expert_probs=probs[:, :1]), set()
    for given_as in (labels, labels.numpy()):
        rule = l2d.create("rule", spec)
        rule.fit(queue, given_as[:, 0], given_as)
        thresholds.add(rule.threshold)
    assert len(thresholds) == 1


@pytest.mark.parametrize(
    "fault",
    [{"class_probs": [[2, -1]]}, {"class_probs": None}, {"capacities": [5]}, {"prices": [0, None]}],
)
def test_a_malformed_queue_is_refused(fault):
    with pytest.raises(l2d.InputError):
        l2d.Queue(**{"class_probs": [[0.5, 0.5]], "expert_probs": [[1, 1]]} | fault)


def drifting_ids(rng, weighted, repeated):
    """A calibration set of 1,500 cases. The heavy ones err more, and an id's cases err together."""
    units = np.arange(1500) // (10 if repeated else 1)
    confidence, heavy = rng.uniform(0.7, 1, 1500)[units], (rng.random(1500) < 0.1 * weighted)[units]
    wrong = rng.random(1500)[units] < (1 - confidence) * np.where(heavy, 1.5, 1)
    queue = l2d.Queue(
        class_probs=np.column_stack([confidence, 1 - confidence]),
        expert_probs=np.ones((1500, 1)),
        weights=1 + 9 * heavy,
        units=units,
    )
    return queue, wrong * 1


@pytest.mark.slow
@pytest.mark.parametrize(("weighted", "repeated"), [(True, False), (False, True)])
def test_the_guarantee_follows_weights_and_whole_ids(weighted, repeated):
    rng, errors = np.random.default_rng(0), []
    for _ in range(200):
        rule, (queue, labels) = (
            l2d.create("rule", "guarantee:0.12"),
            drifting_ids(rng, weighted, repeated),
        )
        rule.fit(queue, labels, labels[:, None])
        errors.append(max(1 - rule.threshold, 0) / 2 * (2.4 / 1.9 if weighted else 1))
    assert np.mean(np.array(errors) > 0.12) <= 0.05
    assert np.mean(errors) > 0.015


def test_the_guarantee_for_one_class_is_a_least_precision():
    rng = np.random.default_rng(0)
    fraud = rng.beta(0.4, 1.2, 20_000)
    labels = (rng.random(20_000) < fraud) * 1
    queue = l2d.Queue(
        class_probs=np.column_stack([1 - fraud, fraud]), expert_probs=np.ones((20_000, 1))
    )
    rule = l2d.create("rule", "guarantee:0.15,label=Fraud")
    rule.validate(l2d.Task(classes=["fine", "fraud"]))
    rule.fit(queue, labels, labels[:, None])
    decisions = rule.decide(queue)
    kept, called = decisions.expert < 0, decisions.prediction == 1
    assert kept[~called].all()
    assert 0.85 <= fraud[kept & called].mean() < 0.89
    with pytest.raises(l2d.InputError, match="Choose from: a, b"):
        rule.validate(l2d.Task(classes=["a", "b"]))
