"""Whose truth is worth finding: a random draw that favours the cases on which the verdict turns.

A case is drawn in proportion to the standard deviation of its part in the system's lead, mixed with
a uniform floor (Zrnic & Candès, 2024). Priority sampling (Duffield et al., 2007) makes the draw
exactly as large as asked, with propensities under which weighted sums have no bias.
"""

from dataclasses import replace

import numpy as np

from l2d.core.parts.skill import normalised
from l2d.data.heldout import HeldOut
from l2d.evaluation.forecast import Forecast
from l2d.policy.policy import Policy

# The share of an audit that is spread evenly. It tests the cases that the model keeps.
_UNIFORM = 0.2


def worth_of_truths(policy: Policy, test: HeldOut) -> np.ndarray:
    """N, in proportion how likely each test case should be to be audited."""
    feedback, k = test.feedback, policy.task.n_classes
    beliefs, eta = feedback.beliefs, test.estimates.class_probs
    if beliefs is None:
        beliefs = np.full((len(test.cases), k), 1 / k) if eta is None else normalised(eta)
    assert feedback.propensities is not None
    propensities = replace(feedback.propensities, audited=None)
    likeliest = replace(feedback, labels=beliefs.argmax(1), propensities=propensities)
    supposing = replace(test, feedback=replace(likeliest, source="given", beliefs=beliefs))
    forecast = Forecast(policy, supposing)
    baseline, weights = forecast.baselines[forecast.main_baseline].value, forecast.queue.weights
    worth = weights * forecast.estimator.deviations(forecast.value, baseline, forecast.by_cost)
    return (1 - _UNIFORM) * normalised(worth) + _UNIFORM * normalised(weights)


def priority_sample(
    worth: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of `count` cases in a random order, or of all, and the propensity of each."""
    keys = rng.random(len(worth)) / worth
    order = np.argsort(keys)
    threshold = keys[order[count]] if count < len(keys) else np.inf
    chosen = rng.permutation(order[:count])
    return chosen, np.minimum(threshold * worth[chosen], 1)
