"""Accuracy against spend, beside each expert alone and the best random mix of them."""

from typing import Any

import numpy as np

from l2d.core.parts.task import Task
from l2d.evaluation.forecast import Forecast

# Of the way from the cheapest choice to the best expert's cost.
_SHARES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)


def frontier_metrics(forecast: Forecast, task: Task) -> dict[str, Any]:
    """The keys `frontier`, `alone` and `parity` of the JSON."""
    mixes = forecast.mixes
    if mixes is None or not forecast.queue.bills.any():
        return {"frontier": None, "alone": None, "parity": None}
    spends = [each["spend"] for each in mixes.alone.values()]
    best = mixes.alone[mixes.strongest]
    least, most = min(spends), best["spend"] if best["spend"] > min(spends) else max(spends)
    limits = {least + share * (most - least) for share in _SHARES}
    for own in mixes.alone.values():  # The mix's line has its corners at these.
        spend = own["spend"]
        if least < spend < most and own["accuracy"] >= forecast.mix_accuracy(spend) - 1e-9:
            limits.add(spend)
    if forecast.queue.spend is not None:
        limits.add(forecast.queue.spend)
    points = sorted(map(forecast.at_spend, sorted(limits)), key=lambda point: point["spend"])
    enough = _spend_for(best["accuracy"], points)
    return {
        "frontier": points,
        "alone": {task.experts[j]: each for j, each in mixes.alone.items() if j >= 0},
        "parity": {
            "expert": task.experts[mixes.strongest],
            "spend": enough,
            "share": enough / best["spend"] if enough is not None and best["spend"] else None,
        },
    }


def _spend_for(accuracy: float, points: list[dict[str, Any]]) -> float | None:
    """The least spend from which the interpolated frontier stays at `accuracy` or above."""
    short = [i for i, point in enumerate(points) if point["accuracy"] < accuracy - 1e-9]
    if not short or short[-1] == len(points) - 1:
        return None if short else float(points[0]["spend"])
    ends = points[short[-1] : short[-1] + 2]
    return float(np.interp(accuracy, [p["accuracy"] for p in ends], [p["spend"] for p in ends]))
