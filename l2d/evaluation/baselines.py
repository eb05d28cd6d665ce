"""The simpler things that one could do instead, under the same terms and on the same cases."""

from dataclasses import dataclass

import numpy as np

from l2d.core.parts.queue import Decisions, Queue
from l2d.data.propensities import guess_of
from l2d.evaluation.doubly_robust import DoublyRobust, PolicyValue
from l2d.evaluation.mixes import within_capacity
from l2d.policy.policy import Policy


@dataclass(frozen=True, eq=False)
class Baseline:
    """`name` is the expert or the class that the rival was chosen to be."""

    value: PolicyValue
    name: str | None = None


def asks_of(decisions: Decisions, n_experts: int) -> np.ndarray:
    return (decisions.expert[:, None] == np.arange(n_experts)).astype(float)


def baselines_of(
    policy: Policy, estimator: DoublyRobust, prediction: np.ndarray
) -> dict[str, Baseline]:
    """Whatever a rival has to choose, it chooses without the test cases' labels."""
    queue, held, task = estimator.queue, estimator.held, policy.task
    nobody = np.zeros(queue.available.shape)
    baselines, best = {}, best_expert(policy, queue)
    if queue.keeps:
        label = cheapest_label(policy, queue)
        constant = estimator.value(nobody, np.full(len(queue), label))
        baselines["model"] = Baseline(estimator.value(nobody, prediction))
        baselines["constant"] = Baseline(constant, task.classes[label])
    if best is None:
        return baselines
    # Cases are shared out as the log shared them, since that is what the log can speak for.
    shares = queue.available * (estimator.propensities + 1e-9)
    shares /= np.maximum(shares.sum(1, keepdims=True), 1e-12)
    baselines["people"] = Baseline(
        estimator.value(within_capacity(shares, queue.capacities), prediction)
    )
    alone = within_capacity(
        queue.available * (np.arange(queue.n_experts) == best), queue.capacities
    )
    baselines["best_expert"] = Baseline(estimator.value(alone, prediction), task.experts[best])
    # A threshold is tuned on the validation cases, which may lack a column that a cost reads.
    if queue.keeps and policy.terms.can_price(policy.evidence.validation.cases):
        unsure = policy.baseline("confidence").route(held.cases, held.estimates).decisions
        asks = asks_of(unsure, queue.n_experts)
        baselines["threshold"] = Baseline(estimator.value(asks, unsure.prediction))
    return baselines


def best_expert(policy: Policy, queue: Queue) -> int | None:
    """Whose record promises most if they take every case that they may."""
    if not queue.available.any():
        return None
    model = queue.confidence[:, None]
    if queue.class_probs is None:  # Then the confidence is only a score.
        validation = policy.evidence.validation.labelled()
        model = np.mean(
            guess_of(validation.estimates, queue.n_classes) == validation.feedback.labels
        )
    taken = within_capacity(queue.available, queue.capacities)
    saved = queue.weights @ (taken * (queue.case_records - model))
    return int(np.where(queue.available.any(0), saved, -np.inf).argmax())


def cheapest_label(policy: Policy, queue: Queue) -> int:
    """The one class that is expected to cost least if it is said of every case."""
    belief = queue.class_probs
    if belief is None:
        validation = policy.evidence.validation.labelled()
        shares = np.bincount(validation.feedback.labels, validation.cases.weights, queue.n_classes)
        belief = np.broadcast_to(shares, (len(queue), queue.n_classes))
    return int((queue.weights @ queue.expected_costs(belief)).argmin())
