"""Random reviews, which make tomorrow's log able to test any policy."""

import numpy as np

from l2d.core.parts.queue import Queue
from l2d.data.cases import Cases
from l2d.policy.draws import draws
from l2d.policy.duals import Room
from l2d.policy.spending import cheapest, chosen


def random_rates(may: np.ndarray, share: float) -> np.ndarray:
    """N×J, the chance that exploring sends each case to each of those who `may` take it."""
    return share * may / np.maximum(may.sum(1, keepdims=True), 1)


def draw_experts(
    queue: Queue, cases: Cases, rates: np.ndarray, room: Room, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's random expert or −1, and the N×J `rates`, lowered to fit the `room`.

    The room's money is what may be spent beyond the cheapest choices.
    """
    extra = queue.bills - cheapest(queue)[:, None]
    rates = rates * np.minimum(room.capacities / np.maximum(rates.sum(0), 1e-12), 1)
    rates *= min(room.deferrals / max(queue.weights @ rates.sum(1), 1e-12), 1)
    rates *= min(room.money / max(queue.weights @ (rates * extra).sum(1), 1e-12), 1)
    random = (draws(cases, seed, "explore")[:, None] >= rates.cumsum(1)).sum(1)
    random[random == queue.n_experts] = -1
    if np.count_nonzero(random >= 0):
        # By chance the draws may still exceed a limit. Which cases give way is drawn too.
        order = np.argsort(draws(cases, seed, "give way"))
        for expert, capacity in enumerate(room.capacities):
            theirs = order[random[order] == expert]
            random[theirs[np.arange(len(theirs)) >= capacity]] = -1
        sent = order[random[order] >= 0]
        random[sent[queue.weights[sent].cumsum() > room.deferrals]] = -1
        random[order[(queue.weights * chosen(extra, random))[order].cumsum() > room.money]] = -1
    return random, rates
