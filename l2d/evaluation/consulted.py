"""The policy value of a rule that combines answers, whose later steps depend on what was said.

Answers that the log lacks are simulated from the annotator model. V_d is the mean result when the
first d answers are the real ones, and W_d is 1 / the propensity of having them all, or 0.
The estimate V_0 + Σ_d W_d (V_d − V_{d−1}) is doubly robust, and on a full log it is the replay.
"""

from dataclasses import replace

import numpy as np

from l2d.data.feedback import NO_DECISION
from l2d.data.heldout import HeldOut
from l2d.data.propensities import LEAST_PROPENSITY
from l2d.evaluation.doubly_robust import DoublyRobust, PolicyValue
from l2d.policy.consulting import Consulted, consult, replies_of
from l2d.policy.policy import Policy
from l2d.policy.routed import Routed

_DRAWS = 16


def consulted_value(policy: Policy, first: Routed, estimator: DoublyRobust) -> PolicyValue:
    labels = (estimator.labels, *estimator.supposed)
    value, *supposed = (_value(policy, first, estimator, each) for each in labels)
    return replace(value, supposed=[each.final for each in supposed])


def _value(
    policy: Policy, first: Routed, estimator: DoublyRobust, labels: np.ndarray
) -> PolicyValue:
    simulation, queue = _Simulation(policy, first, estimator.held, labels), first.queue
    rows = np.arange(len(queue))
    real = simulation.play(depth=queue.n_experts, draw=0)
    weights, untested = [np.ones(len(queue))], np.zeros(len(queue))
    together = _togetherness(estimator)
    for step, expert in enumerate(real.steps):
        factor = together if step else 1
        least = LEAST_PROPENSITY / 2 if step else 1e-12
        testable = estimator.propensities[rows, expert] * factor >= least
        correction = estimator.corrections(expert) * testable / max(factor, 1e-12)
        weights.append(weights[-1] * np.where(expert >= 0, correction, 1))
        untested = np.maximum(untested, (expert >= 0) & ~testable)
    final, asks = np.zeros((len(queue), queue.n_classes)), np.zeros(queue.available.shape)
    # The estimate, regrouped: each V_d counts W_d − W_{d+1} times.
    next_weights = [*weights[1:], 0 * untested]
    for depth, (weight, deeper) in enumerate(zip(weights, next_weights, strict=True)):
        if not np.any(times := weight - deeper):
            continue
        last = depth == len(real.steps)
        plays = [real] if last else [simulation.play(depth, draw) for draw in range(_DRAWS)]
        for play in plays:
            final[rows, play.final] += times / len(plays)
            if last:
                estimator.add_scores(final, play.trusted, times)
            asks += play.asked * (times / len(plays))[:, None]
    deferred = (first.decisions.expert >= 0).astype(float)
    return PolicyValue(
        asks, deferred, final, *estimator.paid(asks), first.decisions.prediction, untested
    )


def _togetherness(estimator: DoublyRobust) -> float:
    """How much more often two experts answered one case than if each were asked on their own."""
    answers, propensities = estimator.held.feedback.asked.sum(1), estimator.propensities
    expected = (propensities.sum(1) ** 2 - (propensities**2).sum(1)).sum()
    return float((answers * (answers - 1)).sum() / expected) if expected else 0.0


class _Simulation:
    def __init__(self, policy: Policy, first: Routed, held: HeldOut, labels: np.ndarray) -> None:
        self._policy, self._first, self._held, self._labels = policy, first, held, labels
        self._replies: dict[int, np.ndarray] = {}

    def play(self, depth: int, draw: int) -> Consulted:
        """The first `depth` answers are the real ones, wherever the log has them."""
        held = self._held
        replies = replies_of(held.feedback, self._policy)

        def hear(step: int, rows: np.ndarray, experts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            said, stated = self._simulated(step, draw, rows, experts)
            real = held.feedback.asked[rows, experts] & (step < depth)
            said[real] = replies[rows, experts][real]
            stated[real] = held.feedback.stated[rows, experts][real]
            return said, stated

        return consult(self._policy, held.cases, held.estimates, self._first, hear)

    def _simulated(
        self, step: int, draw: int, rows: np.ndarray, experts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        queue, labels = self._first.queue, self._labels
        annotators = self._policy.beliefs.annotators
        # Over the draws, a case's numbers fall one in each of as many equal strata.
        rng = np.random.default_rng(step)
        strata = rng.permuted(np.tile(np.arange(_DRAWS), (len(queue), 1)), axis=1)[rows, draw]
        uniform = (strata + rng.random(len(queue))[rows]) / _DRAWS
        said = np.empty(len(rows), np.int64)
        for expert in np.unique(experts).tolist():
            if expert not in self._replies:
                self._replies[expert] = queue.answer_probs(expert, labels).cumsum(1)[:, :-1]
            theirs = experts == expert
            said[theirs] = (uniform[theirs, None] > self._replies[expert][rows[theirs]]).sum(1)
        cumulative = annotators.levels[experts, (said == labels[rows]) * 1].cumsum(1)[:, :-1]
        level = (np.random.default_rng([step, draw]).random((len(rows), 1)) > cumulative).sum(1)
        # A level's upper edge is a confidence that falls in it.
        stated = np.pad(annotators.edges, ((0, 0), (0, 1)), constant_values=np.inf)[experts, level]
        return np.where(said == queue.n_classes, NO_DECISION, said), stated
