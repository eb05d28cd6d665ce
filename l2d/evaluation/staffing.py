"""The shadow price of each expert's capacity, and cost against the number of reviews."""

from dataclasses import replace

import numpy as np

from l2d.core.files import Json
from l2d.core.parts.knapsacks import Knapsacks
from l2d.core.parts.matching import best_assignment, minutes_used
from l2d.core.parts.queue import Decisions, Queue
from l2d.data.heldout import HeldOut
from l2d.evaluation.baselines import asks_of
from l2d.evaluation.doubly_robust import DoublyRobust
from l2d.evaluation.forecast import Forecast
from l2d.policy.policy import Policy
from l2d.policy.spending import chosen

_POINTS = 21
_BEYOND = 1.5  # The curve goes on to this many times the reviews that pay, to show the turn.


def staffing_metrics(policy: Policy, forecast: Forecast, test: HeldOut) -> Json | None:
    """The key `staffing` of the JSON. It takes a roster, and probabilities to expect a cost by."""
    queue, rule = forecast.queue, policy.rule
    if policy.terms.roster is None or not queue.available.any():
        return None
    if queue.class_probs is None or queue.expert_probs is None:
        return None
    gains = rule.worth_of_asking(queue) - (0 if queue.charges is None else queue.charges)
    gains = np.where(queue.available, gains, -np.inf)
    capacities, budget = rule.room(queue)
    limit = None if np.isinf(budget) else int(max(budget, 0) / queue.weights.mean())
    team, time = np.flatnonzero(queue.available.any(0)).tolist(), dict[int, Json]()
    if queue.time is None:
        expert, values = place_values(gains, capacities, limit, queue.keeps)
    else:
        expert = forecast.first_experts
        values, time = _time_values(queue, gains, capacities, limit, expert)
    experts = {
        policy.task.experts[j]: {
            "capacity": None if np.isinf(capacities[j]) else int(capacities[j]),
            "used": int((expert == j).sum()),
            "worth": float(values[j]),
            **time.get(j, {}),
        }
        for j in team
    }
    reviews = int((expert >= 0).sum())
    curve = _cost_curve(DoublyRobust(queue, test, rule.price), reviews) if queue.keeps else []
    return {"experts": experts, "curve": curve}


def _time_values(
    queue: Queue, gains: np.ndarray, capacities: np.ndarray, limit: int | None, expert: np.ndarray
) -> tuple[np.ndarray, dict[int, Json]]:
    """What one more slot and one more hour of each expert save in a period, by the relaxation."""
    lift = 0 if queue.keeps else 1 - 2 * gains[np.isfinite(gains)].min(initial=0)
    now = Knapsacks(
        gains + lift, queue.minutes, queue.time, capacities, np.inf if limit is None else limit
    )
    total, periods = now.relaxed()[0], queue.periods.count if queue.periods else 1
    used, slots, time = minutes_used(queue.minutes, expert), np.zeros(queue.n_experts), {}

    def saved(more: Knapsacks) -> float:
        return max(more.relaxed()[0] - total, 0) / periods

    for j in np.flatnonzero(queue.available.any(0)).tolist():
        one = periods * (np.arange(queue.n_experts) == j)
        if capacities[j] <= (expert == j).sum() + periods:
            slots[j] = saved(replace(now, capacities=capacities + one))
        if np.isfinite(queue.time[j]):
            hour = saved(replace(now, time=queue.time + 60 * one))
            time[j] = {
                "minutes": float(queue.time[j]),
                "minutes_used": float(used[j]),
                "hour": hour,
            }
    return slots, time


def place_values(
    gains: np.ndarray, capacities: np.ndarray, limit: int | None, keeps: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The best assignment of N×J `gains`, and the shadow price of each expert's capacity.

    One more slot takes a case from the model or from another expert, whose slot is then free for
    the same move. The best such chain is a longest path, which Bellman and Ford's method finds.
    """
    lift = 0 if keeps else 1 - 2 * gains[np.isfinite(gains)].min(initial=0)
    expert, j = best_assignment(gains + lift, capacities, limit), gains.shape[1]
    # moves[a, b] is the most that is gained if a takes one of b's cases. The model comes last.
    moves = np.full((j + 1, j + 1), -np.inf)
    for holder in np.unique(expert).tolist():
        theirs = gains[expert == holder].astype(float)
        now = theirs[:, [holder]] if holder >= 0 else np.zeros((1, 1))
        moves[:j, holder], moves[j, holder] = (theirs - now).max(0), -now.min()
    # With the budget used up, a case leaves the model only if another goes back to it.
    swaps = limit is not None and (expert >= 0).sum() >= limit
    values = np.append(np.zeros(j), -np.inf if swaps else 0)
    for _ in range(j + 1):
        better = np.maximum(values, (moves + values).max(1))
        better[j] = better[j] if swaps else 0
        if (better <= values + 1e-12).all():
            break
        values = better
    loads = np.bincount(expert + 1, minlength=j + 1)[1:]
    return expert, np.where(loads < capacities, 0, values[:j])


def _cost_curve(estimator: DoublyRobust, reviews: int) -> list[Json]:
    """Cost by the number of reviews. Cases go to their best expert, with no capacities.

    They go in order of gain, or of gain per minute where the minutes are known.

    `cost` is estimated as the forecast is, and `expected` is what the run itself believes.
    """
    queue = estimator.queue
    gains = np.where(queue.available, queue.gains - estimator.price, -np.inf)
    best, may = gains.max(1), queue.available.any(1)
    minutes = (
        np.ones(len(queue)) if queue.minutes is None else chosen(queue.minutes, gains.argmax(1))
    )
    order = np.argsort(-best / minutes, kind="stable")[: may.sum()]
    most = min(max(_BEYOND * max((best > 0).sum(), reviews), len(queue) / 10), len(order))
    counts = np.unique(np.linspace(0, most, _POINTS).round().astype(int))
    kept = _losses(estimator, queue, np.full(len(queue), -1))
    sent = _losses(estimator, queue, np.where(may, gains.argmax(1), -1))
    shares = queue.weights / queue.weights.sum()
    costs = kept.sum() + np.append(0, (sent - kept)[order].cumsum())
    saved = np.append(0, (shares[order] * best[order]).cumsum())
    expected = shares @ (1 - queue.confidence) - saved
    taken = np.append(0, minutes[order].cumsum())
    return [
        {"reviews": n, "cost": max(float(costs[n]), 0.0), "expected": float(expected[n])}
        | ({} if queue.minutes is None else {"minutes": float(taken[n])})
        for n in counts.tolist()
    ]


def _losses(estimator: DoublyRobust, queue: Queue, expert: np.ndarray) -> np.ndarray:
    """N, each case's part of the mean cost, prices included."""
    asks = asks_of(Decisions(expert, queue.prediction), queue.n_experts)
    value = estimator.value(asks, queue.prediction)
    truths, weights = estimator.weights, queue.weights
    return estimator.errors(value) * truths / truths.sum() + value.paid * weights / weights.sum()
