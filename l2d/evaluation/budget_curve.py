"""What deferring at most each share of the cases would give, as a replay."""

import numpy as np

from l2d.core.parts.queue import Decisions
from l2d.evaluation.outcome import Outcome
from l2d.policy.spending import best_choice

_BUDGETS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)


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
    best, expert = best_choice(gains)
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
