"""Where each expert is strong or weak, beyond what holds for their colleagues too."""

from typing import Any

import numpy as np

from l2d.core.parts.task import Task
from l2d.data.cases import Cases, Column
from l2d.evaluation.traits import Traits

_FEWEST = 15
# In standard errors. With the search's own correction, a team that differs in nothing shows none.
_CLEAR = 3.3


def specialities(
    task: Task,
    cases: Cases,
    expert: np.ndarray,
    labels: np.ndarray,
    right: np.ndarray,
    weights: np.ndarray,
) -> dict[str, dict[str, Any]]:
    """For each expert: their record, and the segments where they are `strong` and `weak`.

    All arguments but the task have a row for each answer.
    """
    if not len(cases):
        return {}
    classes = {"true class": Column(labels, list(task.classes))} if task.classes else {}
    traits = Traits(cases, classes)
    search, team = traits.segmenter.search, task.n_experts

    def record(rows: np.ndarray) -> dict[str, Any]:
        own = weights[rows]
        accuracy = float(np.average(right[rows], weights=own)) if own.any() else None
        return {"accuracy": accuracy, "answers": int(rows.sum())}

    found: dict[str, dict[str, Any]] = {}
    for j, name in enumerate(task.experts):
        theirs = expert == j
        found[name] = record(theirs) | {"strong": [], "weak": []}
        rows = np.flatnonzero(theirs)
        segments = search(rows, right[rows], weights=weights[rows], depth=2, searches=team)
        for segment in filter(None, segments):
            inside = traits.members(segment)
            lead, variance = _contrast(inside, theirs, right, weights)
            usual, more = _contrast(inside, ~theirs, right, weights) if team > 1 else (0, 0)
            # Their own lead there must be clear, and clearly more than their colleagues'.
            own_z = abs(lead) / variance**0.5
            relative_z = np.sign(lead) * (lead - usual) / (variance + more) ** 0.5
            if min(own_z, relative_z) > _CLEAR:
                where = {"where": traits.in_words(segment), **record(theirs & inside)}
                found[name]["strong" if lead > 0 else "weak"].append(where)
    return found


def _contrast(
    inside: np.ndarray, who: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """The log-odds of being right inside a segment minus those outside, and its variance."""
    lead, variance = 0.0, 0.0
    for sign, rows in ((1, who & inside), (-1, who & ~inside)):
        if rows.sum() < _FEWEST:
            return 0.0, np.inf
        effective = weights[rows] * weights[rows].sum() / (weights[rows] @ weights[rows])
        hits, misses = effective @ right[rows] + 0.5, effective @ (1.0 - right[rows]) + 0.5
        lead, variance = lead + sign * np.log(hits / misses), variance + 1 / hits + 1 / misses
    return float(lead), float(variance)
