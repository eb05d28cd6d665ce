"""The simpler things that one could do instead, under the same terms and on the same cases."""

from dataclasses import dataclass

import numpy as np

from l2d.evaluation.outcome import replay
from l2d.evaluation.worth import Appraiser, Worth
from l2d.parts.queue import Decisions, Queue
from l2d.routing.policy import Policy


@dataclass(frozen=True, eq=False)
class Rival:
    """`name` is the expert or the class that the rival was chosen to be."""

    worth: Worth
    name: str | None = None


def asks_of(decisions: Decisions, n_experts: int) -> np.ndarray:
    return (decisions.expert[:, None] == np.arange(n_experts)).astype(float)


def rivals_of(policy: Policy, appraiser: Appraiser, prediction: np.ndarray) -> dict[str, Rival]:
    """Whatever a rival has to choose, it chooses from the policy's evidence."""
    queue, held, task = appraiser.queue, appraiser.held, policy.task
    nobody = np.zeros(queue.available.shape)
    label, best = cheapest_label(policy), best_expert(policy, queue)
    rivals = {
        "model": Rival(appraiser.worth(nobody, prediction)),
        "constant": Rival(appraiser.worth(nobody, np.full(len(queue), label)), task.classes[label]),
    }
    if best is None:
        return rivals
    # Cases are shared out as the log shared them, since that is what the log can speak for.
    shares = queue.available * (appraiser.chances + 1e-9)
    shares /= np.maximum(shares.sum(1, keepdims=True), 1e-12)
    rivals["people"] = Rival(appraiser.worth(_within_capacity(shares, queue), prediction))
    alone = _within_capacity(queue.available * (np.arange(queue.n_experts) == best), queue)
    rivals["best_expert"] = Rival(appraiser.worth(alone, prediction), task.experts[best])
    unsure = policy.rival("confidence").route(held.cases, held.estimates).decisions
    rivals["threshold"] = Rival(
        appraiser.worth(asks_of(unsure, queue.n_experts), unsure.prediction)
    )
    return rivals


def best_expert(policy: Policy, queue: Queue) -> int | None:
    """Whose record promises most if they take every case that they may."""
    if not queue.available.any():
        return None
    validation = replay(policy, policy.evidence.validation)
    model = 1 - (validation.mean(validation.model_cost) or 0)
    taken = _within_capacity(queue.available, queue)
    saved = queue.weights @ (taken * (queue.case_records - model))
    return int(np.where(queue.available.any(0), saved, -np.inf).argmax())


def cheapest_label(policy: Policy) -> int:
    """The one class that costs least if it is said of every validation case."""
    validation = replay(policy, policy.evidence.validation)
    queue = validation.queue
    return int(
        (queue.weights @ queue.case_costs[np.arange(len(queue)), validation.labels]).argmin()
    )


def _within_capacity(asks: np.ndarray, queue: Queue) -> np.ndarray:
    """An expert with too many cases takes a random part of them. The model has the rest."""
    return asks * np.minimum(queue.capacities / np.maximum(asks.sum(0), 1e-12), 1)
