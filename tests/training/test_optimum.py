"""Trained systems against the Bayes optimum of a problem whose posterior is known."""

import numpy as np
import pytest

import l2d


def expected_accuracy(run, skills, rule):
    """The system's and the optimum's accuracy under the true posterior, and the true q."""
    gaussians = l2d.create("dataset", "gaussians")
    data = gaussians.load()
    inputs = data.inputs[data.splits["test"]]
    eta = gaussians.posterior(inputs)
    q = eta @ np.transpose(skills)
    queue = l2d.predict(run, inputs, rule=rule, skill="learned")
    names = [*run.classes, *run.experts]
    chosen = np.where(queue["deferred"], queue["expert"], queue["prediction"])
    chances = np.hstack([eta, q])
    return chances[np.arange(len(q)), list(map(names.index, chosen))].mean(), chances.max(1).mean()


def skill(classes):
    return [0.9 if k in classes else 1 / 6 for k in range(6)]


def test_lova_with_bayes_reaches_the_optimum_and_argmax_does_not():
    run = l2d.train(dataset="gaussians", surrogate="lova:2", experts=["topk:3,accuracy=0.9"])
    bayes, optimum = expected_accuracy(run, [skill({0, 1, 2})], "bayes")
    assert optimum - bayes < 0.005
    assert optimum - expected_accuracy(run, [skill({0, 1, 2})], "argmax")[0] > 0.01


@pytest.mark.slow
def test_three_experts_with_one_answer_for_each_training_case():
    experts = [f"topk:2,accuracy=0.9,start={start}" for start in (0, 2, 4)]
    skills = [skill({start, start + 1}) for start in (0, 2, 4)]
    run = l2d.train(dataset="gaussians", surrogate="lova:1", experts=experts, answers_per_case=1)
    bayes, optimum = expected_accuracy(run, skills, "bayes")
    assert optimum - bayes < 0.01
    gaussians = l2d.create("dataset", "gaussians")
    inputs = gaussians.load().inputs[-5000:]
    for name, own in zip(run.experts, skills, strict=True):
        queue = l2d.predict(run, inputs, rule="bayes", roster={name: None}, skill="learned")
        errors = abs(queue["expert_confidence"] - gaussians.posterior(inputs) @ own)
        assert errors.mean() == pytest.approx(0, abs=0.03)
