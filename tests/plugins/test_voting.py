"""The rules that put a case to a vote."""

from collections import Counter

import numpy as np
import pytest

import l2d


def world(n, rng, experts=6):
    """A queue whose q is noisy and too sure, with labels and everyone's answers."""
    labels, q = rng.integers(4, size=n), rng.beta(0.4, 0.8, (n, experts))
    answers = (labels[:, None] + (rng.random(q.shape) > q) * rng.integers(1, 4, q.shape)) % 4
    stated = np.sqrt(q * rng.uniform(0.5, 1, q.shape))
    estimates = {"class_probs": rng.dirichlet(np.ones(4) / 2, n), "expert_probs": stated}
    return estimates, labels, answers


def played(rule, estimates, answers, **terms):
    """Who was asked and the final labels, once the rule asks nobody more."""
    heard = np.full(answers.shape, -1)
    while True:
        available = terms.get("available", True) & (heard == -1)
        decided = rule.decide(l2d.Queue(**estimates, available=available, answers=heard))
        rows = np.flatnonzero(decided.expert >= 0)
        if not len(rows):
            return heard >= 0, decided.prediction
        heard[rows, decided.expert[rows]] = answers[rows, decided.expert[rows]]


def winner(votes):
    """Of votes in order of rank. Among equals, `most_common` keeps the first."""
    return Counter(votes).most_common(1)[0][0]


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [0.05, 0.2, 0.4])
def test_conformal_holds_its_coverage_over_many_splits(alpha):
    rng = np.random.default_rng(0)
    estimates, labels, answers = world(3000, rng)
    right, coverages = answers == labels[:, None], []
    for _ in range(300):
        order, rule = rng.permutation(3000), l2d.create("rule", f"conformal:{alpha}")
        some, rest = order[:100], order[100:600]
        calibration, test = (
            l2d.Queue(**{name: values[rows] for name, values in estimates.items()})
            for rows in (some, rest)
        )
        rule.fit(calibration, labels[some], answers[some])
        members = rule.members(test)
        coverages.append((members | ~right[rest]).all(1)[members.any(1)].mean())
    error = 3 * np.std(coverages) / np.sqrt(len(coverages))
    # About 80 of the 100 are deferred, and a quantile of n scores overshoots by under 1 / (n + 1).
    assert 1 - alpha - error <= np.mean(coverages) <= 1 - alpha + 1 / 70 + error


def test_conformal_asks_its_set_and_takes_their_vote():
    estimates, labels, answers = world(300, np.random.default_rng(1))
    rule, queue = l2d.create("rule", "conformal:0.3"), l2d.Queue(**estimates)
    rule.fit(queue, labels, answers)
    asked, final = played(rule, estimates, answers)
    assert (asked == rule.members(queue)).all()
    assert (asked.any(1) == (l2d.create("rule", "argmax").decide(queue).expert >= 0)).all()
    for case, q in enumerate(estimates["expert_probs"]):
        votes = [answers[case, j] for j in np.argsort(-q) if asked[case, j]]
        assert final[case] == winner(votes or [queue.prediction[case]])


def test_conformal_asks_everyone_if_calibration_cases_are_too_few():
    estimates, labels, answers = world(8, np.random.default_rng(2))
    rule, queue = l2d.create("rule", "conformal:0.1"), l2d.Queue(**estimates)
    rule.fit(queue, labels, answers)
    assert set(rule.members(queue).sum(1)) <= {0, 6} and "too few" in rule.notes()[0]


@pytest.mark.parametrize("size", [1, 2, 3, 20])
def test_a_panel_is_the_vote_of_the_best_who_are_available(size):
    rng = np.random.default_rng(3)
    estimates, _, answers = world(200, rng)
    available = rng.random(answers.shape) < 0.7
    asked, final = played(
        l2d.create("rule", f"panel:{size}"), estimates, answers, available=available
    )
    for case, (eta, q) in enumerate(zip(*estimates.values(), strict=True)):
        seats = [(q[j], answers[case, j], j) for j in np.flatnonzero(available[case])]
        panel = sorted([*seats, (eta.max(), eta.argmax(), -1)], reverse=True)[:size]
        assert set(np.flatnonzero(asked[case])) == {j for _, _, j in panel} - {-1}
        assert final[case] == winner([vote for _, vote, _ in panel])


@pytest.mark.parametrize("size", [1, 2, 3, 5, 20])
def test_an_open_panel_is_the_vote_of_the_best_labels_and_experts(size):
    rng = np.random.default_rng(4)
    estimates, _, answers = world(200, rng)
    available, rule = rng.random(answers.shape) < 0.7, l2d.create("rule", f"open_panel:{size}")
    asked, final = played(rule, estimates, answers, available=available)
    for case, (eta, q) in enumerate(zip(*estimates.values(), strict=True)):
        seats = [(q[j], answers[case, j], j) for j in np.flatnonzero(available[case])]
        panel = sorted(seats + [(p, k, -1) for k, p in enumerate(eta)], reverse=True)[:size]
        assert set(np.flatnonzero(asked[case])) == {j for _, _, j in panel} - {-1}
        assert final[case] == winner([vote for _, vote, _ in panel])


class Echoes(l2d.Dataset):
    """Experts who are right 80, 70 and 30% of the time. The second only echoes the first."""

    def load(self):
        rng = np.random.default_rng(0)
        labels, draw = rng.integers(5, size=3000), rng.random(3000)
        right = {"best": draw < 0.8, "echo": draw < 0.7, "weak": draw > 0.7}
        experts = [
            l2d.RecordedExpert(name, np.arange(3000), np.where(each, labels, (labels + 1) % 5))
            for name, each in right.items()
        ]
        inputs = rng.normal(size=(3000, 2))
        return l2d.Data(inputs=inputs, labels=labels, classes=list("abcde"), experts=experts)


@pytest.mark.parametrize(
    ("loss", "rule"),
    [("picce", "panel:2"), ("picce", "open_panel:2"), ("one_stage", "open_panel:2")],
)
def test_the_second_seat_goes_to_the_second_best_expert(loss, rule):
    run = l2d.train(dataset=Echoes(), surrogate=loss, backbone="linear", epochs=15, lr=0.03)
    cases, first = np.zeros((1, 2)), {"id": [0], "expert": ["best"], "answer": ["a"]}
    assert list(l2d.predict(run, cases, rule=rule)["expert"]) == ["best"]
    assert list(l2d.predict(run, cases, rule=rule, answers=first)["expert"]) == ["echo"]


def test_a_panel_says_when_nothing_ranks_its_experts():
    rule, values = l2d.create("rule", "panel:2"), np.zeros((1, 4))
    for ranks_experts in (True, False):
        rule.validate(l2d.Task(classes="ab", experts="xy", ranks_experts=ranks_experts))
        rule.decide(l2d.Queue(values=values, n_classes=2))
        assert ("by chance" in "".join(rule.notes())) != ranks_experts


def test_on_a_run_a_panel_of_one_is_argmax_and_votes_beat_one_expert():
    experts = ["uniform:0.75"] * 5
    settings = {"dataset": "gaussians:1000", "surrogate": "ova", "epochs": 10, "calibration": 0.2}
    run = l2d.train(**settings, experts=experts)
    argmax, one, five, conformal = (
        l2d.evaluate(run, rule=rule)["test"]
        for rule in ("argmax", "panel:1", "panel:5", "conformal:0.1")
    )
    assert (one["system_accuracy"], one["asks"]) == (argmax["system_accuracy"], argmax["asks"])
    for test in (five, conformal):
        assert test["system_accuracy"] > argmax["system_accuracy"] + 0.05
        assert 1 < test["asks"] <= 5
