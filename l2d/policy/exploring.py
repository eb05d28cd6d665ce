"""Random reviews, which make tomorrow's log able to test any policy."""

import numpy as np

from l2d.core.parts.queue import Queue
from l2d.data.cases import Cases
from l2d.policy.draws import draws
from l2d.policy.duals import Room
from l2d.policy.spending import cheapest, chosen


def random_rates(may: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """N×J, the probability that exploring sends each case to each of those who `may` take it."""
    return share * may / np.maximum(may.sum(1, keepdims=True), 1)


def draw_experts(
    queue: Queue, cases: Cases, may: np.ndarray, share: np.ndarray | float, room: Room, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's random expert or −1, and the N×J rates of the draw, which fit the `room`."""
    least = cheapest(queue)
    extra, money = queue.bills - least[:, None], max(room.money - queue.weights @ least, 0)
    unasked = (queue.answers == -1).all(1) & (queue.weights <= room.deferrals)
    rates = random_rates(may & unasked[:, None] & (room.capacities >= 1), share)
    rates = rates * np.minimum(room.capacities / np.maximum(rates.sum(0), 1e-12), 1)
    if queue.time is not None:
        rates *= queue.share_taken(rates)
    rates *= min(max(room.deferrals, 0) / max(queue.weights @ rates.sum(1), 1e-12), 1)
    rates *= min(money / max(queue.weights @ (rates * extra).sum(1), 1e-12), 1)
    random = (draws(cases, seed, "explore")[:, None] >= rates.cumsum(1)).sum(1)
    random[random == queue.n_experts] = -1
    if np.count_nonzero(random >= 0):
        # By chance the draws may still exceed a limit. Which cases give way is drawn too.
        order = np.argsort(draws(cases, seed, "give way"))
        for expert, capacity in enumerate(room.capacities):
            theirs = order[random[order] == expert]
            random[theirs[np.arange(len(theirs)) >= capacity]] = -1
            if queue.time is not None:
                random[theirs[queue.minutes[theirs, expert].cumsum() > queue.time[expert]]] = -1
        sent = order[random[order] >= 0]
        random[sent[queue.weights[sent].cumsum() > room.deferrals]] = -1
        random[order[(queue.weights * chosen(extra, random))[order].cumsum() > money]] = -1
    return random, rates
