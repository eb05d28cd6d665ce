"""The system beside the simpler things that one could do instead."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from l2d.core.parts.queue import Decisions
from l2d.evaluation.intervals import interval
from l2d.evaluation.outcome import Outcome, ratio, stakes

_BUDGETS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)


def replayed_baselines(
    system: Outcome, team: Sequence[str], best: int | None
) -> dict[str, dict[str, Any] | None]:
    """The model alone, the people alone, the expert `best`, and the confidence rule at the
    system's coverage, all as a replay.

    The people alone are one of each case's available answers, taken at random, on the cases that
    have any. Each gain is the system's over the baseline, so more is better for costs too.
    """
    queue = system.queue
    case, expert = np.nonzero(queue.available)
    right, costs = system.merits(case, expert)
    count = np.bincount(case, minlength=len(queue))
    costs = costs + queue.case_prices[case, expert] + system.price
    people = [np.bincount(case, v, len(queue)) / np.maximum(count, 1) for v in (right, costs)]
    everywhere = np.ones(len(queue), bool)
    unsure = _least_confident(system, queue.weights[system.deferred].sum())
    best_expert = None
    if best is not None and (theirs := queue.available[:, best]).any():
        decisions = Decisions(np.where(theirs, best, -1), system.decisions.prediction)
        alone = Outcome(queue, decisions, system.held, system.price)
        best_expert = {"name": team[best], **_beside(system, alone.right, alone.cost, theirs)}
    found = {
        "model": _beside(system, system.model_right, system.model_cost, everywhere),
        "people": _beside(system, people[0], people[1], count > 0) if len(case) else None,
        "confidence": _beside(system, unsure.right, unsure.cost, everywhere),
        "best_expert": best_expert,
    }
    return found if queue.keeps else found | {"model": None, "confidence": None}


def budget_curve(system: Outcome) -> list[dict[str, float | None]]:
    """What deferring at most each share would give, with no capacities.

    Cases go in order of gain, or of the expert's lead in score where there are no probabilities.
    """
    queue, k = system.queue, system.queue.n_classes
    if not queue.keeps:
        return []
    if queue.class_probs is None or queue.expert_probs is None:
        gains = queue.values[:, k:] - queue.values[:, :k].max(1, keepdims=True)
    else:
        gains = queue.gains - system.price
    gains = np.where(queue.available & (gains > 0), gains, -np.inf)
    best, expert = _best(gains)
    order = np.argsort(-best, kind="stable")[: np.isfinite(best).sum()]
    everything = Outcome(queue, Decisions(expert, queue.prediction), system.held, system.price)
    share = queue.weights[order] / queue.weights.sum()
    spent = np.append(0, share.cumsum())
    stops = np.searchsorted(spent, np.multiply(_BUDGETS, 1 + 1e-9), side="right") - 1

    def along(alone: np.ndarray, asked: np.ndarray) -> list[float]:
        change = share * (asked[order].astype(float) - alone[order])
        return (np.average(alone, weights=queue.weights) + np.append(0, change.cumsum()))[stops]

    accuracy = along(everything.model_right, everything.right)
    cost = along(everything.model_cost, everything.cost)
    return [
        {
            "budget": budget,
            "coverage": max(0.0, float(1 - spent[stop])),
            "system_accuracy": float(accuracy[i]),
            "system_cost": float(cost[i]),
        }
        for i, (budget, stop) in enumerate(zip(_BUDGETS, stops, strict=True))
    ]


def _beside(
    system: Outcome, right: np.ndarray, cost: np.ndarray, among: np.ndarray
) -> dict[str, Any]:
    weights, units = system.queue.weights[among], system.held.cases.units[among]
    result: dict[str, Any] = {"cases": int(among.sum())}
    # Against the model alone, a kept case can be neither won nor lost.
    open_cases = system.deferred if right is system.model_right else among
    for name, theirs, gain in (
        ("accuracy", right, system.right - right.astype(float)),
        ("cost", cost, cost - system.cost),
    ):
        stake, likely = stakes(system.queue, open_cases, by_cost=name == "cost")
        jumps = (stake * open_cases)[among]
        result[name] = system.mean(theirs, among)
        result[f"{name}_gain"] = ratio((weights * gain[among]).sum(), weights.sum())
        result[f"{name}_interval"] = interval(
            gain[among], weights, units, jumps, jumps, likely[among]
        )
    if result["accuracy_interval"]:
        result["accuracy_interval"] = np.clip(result["accuracy_interval"], -1, 1).tolist()
    return result


def _least_confident(system: Outcome, mass: float) -> Outcome:
    """Defer the least confident cases of this total weight, each to the best record available."""
    queue = system.queue
    expert = _best(np.where(queue.available, queue.case_records, -np.inf))[1]
    order = np.flatnonzero(expert >= 0)
    order = order[np.argsort(queue.confidence[order], kind="stable")]
    count = np.searchsorted(queue.weights[order].cumsum(), mass * (1 + 1e-9), side="right")
    expert[order[count:]] = -1
    if np.isfinite(queue.capacities).any():
        merit = queue.case_records - queue.case_records.min(initial=0)
        expert = queue.assign(np.where(expert[:, None] >= 0, merit, -np.inf))
    return Outcome(queue, Decisions(expert, queue.prediction), system.held, system.price)


def _best(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's largest value and its column, which is −1 where no value is finite."""
    padded = np.pad(gains, ((0, 0), (1, 0)), constant_values=-np.inf)
    return padded.max(1), padded.argmax(1) - 1
