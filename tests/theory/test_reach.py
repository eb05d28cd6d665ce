"""Which losses the check speaks of, with prices and given classifiers, and which it refuses."""

import pytest
import torch
from marks import slow
from torch.nn import functional

import l2d
from l2d.theory import search


def entropy(scores, labels):
    return functional.cross_entropy(scores, labels, reduction="none")


class Custom(l2d.Surrogate):
    uses_step = True

    def __init__(self, weigh):
        super().__init__()
        self.weigh = weigh

    def forward(self, scores, labels, answers, step):
        return entropy(scores, labels) * self.weigh(scores.detach(), labels, answers, step)


@pytest.mark.parametrize(
    ("spec", "experts", "price"),
    [
        slow("picce", 2, 0),
        ("smoothing_free", 1, 0.2),
        slow("two_stage", 1, 0.2),
        slow("one_stage", 1, 0.2),
        ("population", 1, 0),
    ],
)
def test_nothing_is_found_against_a_consistent_method(spec, experts, price):
    result = l2d.check(spec, experts=experts, price=price, distributions=6)
    for verdict in (result["classifier"], result["system"]):
        assert (verdict["counterexample"], verdict["undecided"]) == (None, 0)
    assert all(each["max_error"] < 1e-3 for each in result["probabilities"].values() if each)
    assert result["given_classifier"] == (spec == "two_stage")


@pytest.mark.slow
def test_local_minima_leave_nothing_undecided(monkeypatch):
    """Even where there are more suspects than get a closer look."""
    monkeypatch.setattr(search, "_BATCHES", (1, 2))
    system = l2d.check("picce", experts=2, distributions=60)["system"]
    assert (system["counterexample"], system["undecided"]) == (None, 0)


def test_a_loss_that_ignores_the_price_defers_where_it_does_not_pay(cli):
    result = cli(
        "check", "softmax", "--price", 0.2, "--classes", 2, "--distributions", 10, "--json"
    ).json
    example = result["system"]["counterexample"]
    assert example["decision"] == 2
    assert example["q"][0] - 0.2 < max(example["eta"]) <= example["q"][0]


def test_triage_is_least_with_a_classifier_that_is_not_the_best():
    example = l2d.check("triage", classes=2, distributions=10)["classifier"]["counterexample"]
    assert example["eta"][example["decision"]] < max(example["eta"])


@pytest.mark.parametrize(
    ("weigh", "message"),
    [
        (lambda s, y, a, _: len(y) / torch.bincount(y)[y].double(), "the rest of its batch"),
        (lambda s, y, a, _: 1 + (a[:, 0] == y).double().mean(), "the rest of its batch"),
        (lambda s, y, a, _: 1 + (s[:, -1] < s[:, -1].median()), "the rest of its batch"),
        (lambda s, y, a, _: 1 + y.roll(1), "the rest of its batch"),
        (lambda s, y, a, _: 1 / len(y), "the rest of its batch"),
        (lambda s, y, a, step: min(step.epoch / 5, 1), "depends on the epoch"),
        (lambda s, y, a, step: step.features.norm(dim=1), "depends on step.features"),
        (lambda s, y, a, step: 1 + step.index % 2, "depends on step.index"),
    ],
)
def test_a_loss_that_looks_beyond_its_case_is_refused(weigh, message):
    with pytest.raises(l2d.InputError, match=message):
        l2d.check(Custom(weigh), distributions=5)
