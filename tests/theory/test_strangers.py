"""Losses that the check has never seen: sound, wrong on purpose, and broken."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import l2d
from l2d.theory import descent
from l2d.theory.distributions import Distributions
from l2d.theory.risk import Risk

PLUGIN = """
import l2d
from torch.nn import functional

class Partial(l2d.Surrogate):
    def forward(self, scores, labels, answers):
        weights = 1 + 0.2 * (labels == 2)
        return weights * functional.cross_entropy(scores, labels, reduction="none")
"""


class Custom(l2d.Surrogate):
    def __init__(self, loss):
        super().__init__()
        self.loss = loss

    def forward(self, scores, labels, answers):
        return self.loss(scores, labels, answers)


def entropy(scores, labels, answers):
    return functional.cross_entropy(scores, labels, reduction="none")


def quick(surrogate, experts=0, **settings):
    return l2d.check(surrogate, experts=experts, **{"distributions": 60} | settings)


def test_a_plugin_that_favours_one_class_has_a_counterexample(tmp_path):
    (tmp_path / "partial.py").write_text(PLUGIN)
    result = l2d.check(f"{tmp_path / 'partial.py'}:Partial", experts=0)
    example = result["classifier"]["counterexample"]
    assert example["decision"] == 2 != np.argmax(example["eta"])
    assert 1.2 * example["eta"][2] >= max(example["eta"])


@pytest.mark.slow
def test_a_loss_that_never_defers_fails_only_as_a_system():
    result = quick(Custom(entropy), experts=1)
    assert result["classifier"]["counterexample"] is None
    assert result["system"]["counterexample"]["bayes"] == [3]


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_size_of_a_loss_does_not_change_its_verdict(scale):
    result = quick(Custom(lambda *case: scale * entropy(*case)))
    assert result["classifier"]["counterexample"] is None
    assert result["classifier"]["undecided"] == 0
    assert result["tolerances"]["gap"] == pytest.approx(1e-6 * scale)


def test_a_sound_loss_with_its_optimum_at_infinity_has_no_counterexample():
    absolute = Custom(lambda s, y, _: 1 - s.softmax(1).gather(1, y[:, None])[:, 0])
    verdict = quick(absolute)["classifier"]
    assert verdict["counterexample"] is None
    assert verdict["undecided"] == 0


def test_descents_that_are_cut_short_give_no_false_counterexample(monkeypatch):
    monkeypatch.setattr(descent, "_PATIENCE", 1)
    assert quick("cs:logistic", within="dominant")["classifier"]["counterexample"] is None


def test_a_loss_may_turn_a_mask_into_float32():
    def binary(scores, labels, answers):
        targets = functional.one_hot(labels, scores.shape[1]).float()
        return functional.binary_cross_entropy_with_logits(scores, targets, reduction="none").sum(1)

    assert quick(Custom(binary))["classifier"]["least_gap"] > 1e-4


def test_the_callers_instance_is_left_alone():
    class Tempered(l2d.Surrogate):
        def __init__(self):
            super().__init__()
            self.temperature = torch.nn.Parameter(torch.tensor(2.0))

        def forward(self, scores, labels, answers):
            return entropy(scores / self.temperature, labels, answers)

    loss = Tempered()
    with torch.no_grad():
        assert quick(loss)["classifier"]["counterexample"] is None
    assert loss.training
    assert loss.temperature.dtype == torch.float32
    assert loss.temperature.requires_grad


@pytest.mark.slow
def test_decision_values_get_the_true_team_accuracy():
    class Unleveraged(type(l2d.create("surrogate", "lova"))):
        def decision_values(self, scores, task):
            return torch.cat([self.class_probs(scores, task), self.expert_probs(scores, task)], 1)

    result = quick(Unleveraged(4.0), experts=1, distributions=8)
    assert result["system"]["counterexample"] is None
    assert result["system"]["least_gap"] > 1e-5
    assert quick("lova:4", experts=1, distributions=8)["system"]["counterexample"]


def test_false_probabilities_are_measured():
    class Overconfident(Custom):
        gives_class_probs = True

        def class_probs(self, scores, task):
            return (2 * scores).softmax(1)

    errors = quick(Overconfident(entropy))["probabilities"]["classes"]
    eta = np.array(errors["worst"]["eta"])
    assert errors["worst"]["estimate"] == pytest.approx(eta**2 / (eta**2).sum(), abs=1e-4)
    assert errors["max_error"] == pytest.approx(abs(eta**2 / (eta**2).sum() - eta).max(), abs=1e-4)
    assert errors["max_error"] > 0.1


def test_the_risk_tells_wrong_answers_apart_where_the_loss_does():
    said = Custom(lambda s, y, answers: s.gather(1, answers)[:, 0] ** 2)
    risk = Risk(said, 3, 1)
    cases = Distributions(np.array([[0.5, 0.3, 0.2]]), np.array([[[0.8, 0.6, 0.0]]]))
    chance_of_answer = np.array([0.4 + 0.06 + 0.1, 0.05 + 0.18 + 0.1, 0.05 + 0.06])
    value = risk(torch.tensor([[1.0, 2.0, 3.0, 0.0]]).double(), risk.weights(cases))
    assert value.item() == pytest.approx(chance_of_answer @ [1, 4, 9])


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda *case: 1 / 0, r"failed in forward \(ZeroDivisionError"),
        (lambda *case: entropy(*case).mean(), r"the shape \(\) .* one loss for each case"),
        (lambda *case: entropy(*case)[:, None], "one loss for each case"),
        (lambda *case: None, "returned a NoneType"),
        (lambda s, y, a: s.log().sum(1), "NaN or infinity in forward at the scores"),
        (lambda s, y, a: s.sqrt().where(s > 0, 0).sum(1), "NaN or infinity in its gradient"),
        (lambda *case: entropy(*case).to(torch.float32), "too coarse"),
        (lambda *case: entropy(*case).detach(), "not the slope of its value"),
        (lambda *case: entropy(*case) * entropy(*case).detach(), "not the slope of its value"),
        (lambda *case: entropy(*case) / entropy(*case).mean(), "its own case alone"),
        (lambda *case: entropy(*case) + torch.rand(len(case[0])), "its own case alone"),
        (lambda *case: -entropy(*case), "has no least risk"),
    ],
)
def test_a_broken_loss_gets_a_clear_message(loss, message):
    with pytest.raises(l2d.InputError, match=f"The surrogate Custom .*{message}"):
        quick(Custom(loss), distributions=5)


def test_broken_promises_get_a_clear_message():
    class Narrow(Custom):
        def decision_values(self, scores, task):
            return scores[:, :1]

    class Boastful(Custom):
        gives_class_probs = True

    with pytest.raises(l2d.InputError, match=r"from decision_values.*each class and expert"):
        quick(Narrow(entropy))
    with pytest.raises(l2d.InputError, match="failed in class_probs"):
        quick(Boastful(entropy), distributions=5)
