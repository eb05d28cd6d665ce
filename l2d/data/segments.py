"""Segments of cases in which an event is clearly more or less likely than elsewhere.

It is a decision tree that splits only where a score test, corrected for all the splits that were
tried, is significant. So where nothing differs it finds one segment, and a rate stays a constant.
"""

import math
from dataclasses import dataclass

import numpy as np

from l2d.core.parts.annotators import sigmoid

_BINS = 64
_FEWEST = 10
_MOST_CELLS = 3_000_000
# Added to the Bonferroni bound on χ², which leaves about one false split in a hundred.
_CAUTION = 5.0


@dataclass(frozen=True)
class Bound:
    """The cases whose column is `above` a value, or else at most that value."""

    column: int
    value: float
    above: bool


Segment = tuple[Bound, ...]


def members(segment: Segment, inputs: np.ndarray) -> np.ndarray:
    inside = np.ones(len(inputs), bool)
    for bound in segment:
        inside &= (inputs[:, bound.column] > bound.value) == bound.above
    return inside


class Segmenter:
    """Any number of searches among the rows of N×D inputs. A row is binned when first read."""

    def __init__(self, inputs: np.ndarray) -> None:
        self._most_rows = max(_MOST_CELLS // max(inputs.shape[1], 1), 2_000)
        ordered = np.sort(inputs[:: 1 + len(inputs) // 20_000], 0)
        steps = np.linspace(0, len(ordered) - 1, _BINS + 1)[:-1].astype(int)
        self._edges = [np.unique(column) for column in ordered[steps].T]
        self._inputs, self._codes = inputs, np.empty(inputs.shape, np.uint8)
        self._binned = np.zeros(len(inputs), bool)

    def search(
        self,
        rows: np.ndarray,
        happened: np.ndarray,
        *,
        offsets: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        depth: int = 6,
        searches: int = 1,
    ) -> list[Segment]:
        """Segments that part `rows`, by whether the event `happened` to each.

        offsets: the log-odds that are expected already.
        searches: how many such searches share the risk of a false split.
        """
        offsets = np.zeros(len(rows)) if offsets is None else offsets
        weights = np.ones(len(rows)) if weights is None else weights
        splits = sum(len(edges) for edges in self._edges)
        needed = 2 * math.log(max(splits, 1) * searches) + _CAUTION
        found: list[Segment] = []
        pending: list[tuple[Segment, np.ndarray]] = [((), np.arange(len(rows)))]
        while pending:
            segment, inside = pending.pop()
            some = inside[:: 1 + len(inside) // self._most_rows]
            score, column, code = 0.0, 0, 0
            if len(segment) < depth and len(some) >= 2 * _FEWEST and splits:
                sample = happened[some], offsets[some], weights[some]
                score, column, code = _best_split(self._bins_of(rows[some]), *sample)
            if score < needed:
                found.append(segment)
                continue
            value = float(self._edges[column][code])
            above = self._inputs[rows[inside], column] > value
            for side in (False, True):
                pending.append(((*segment, Bound(column, value, side)), inside[above == side]))
        return found

    def _bins_of(self, rows: np.ndarray) -> np.ndarray:
        if len(new := rows[~self._binned[rows]]):
            columns = zip(self._edges, self._inputs[new].T, strict=True)
            self._codes[new] = np.column_stack([np.searchsorted(*each) for each in columns])
            self._binned[new] = True
        return self._codes[rows]


def best_shift(
    happened: np.ndarray, offsets: np.ndarray, weights: np.ndarray, ridge: float
) -> float:
    """What to add to the log-odds of all these cases, under a Gaussian prior of this precision."""
    shift = 0.0
    for _ in range(12):
        probs = sigmoid(offsets + shift)
        slope = weights @ (happened - probs) - ridge * shift
        step = float(np.clip(slope / (weights @ (probs * (1 - probs)) + ridge), -2, 2))
        shift += step
        if abs(step) < 1e-4:
            break
    return shift


def _best_split(
    codes: np.ndarray, happened: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> tuple[float, int, int]:
    """The χ², the column and the last bin on the lower side."""
    if happened.all() or not happened.any():
        return 0.0, 0, 0
    weights = weights * weights.sum() / (weights @ weights)  # They now add up to the effective n.
    probs = sigmoid(offsets + best_shift(happened, offsets, weights, 1e-3))
    width = codes.shape[1]
    cells = (codes + np.arange(width) * (_BINS + 1)).ravel()

    def below(values: np.ndarray | None) -> np.ndarray:
        each = None if values is None else values.repeat(width)
        return np.bincount(cells, each, width * (_BINS + 1)).reshape(width, -1).cumsum(1)

    count, variance = below(None), below(weights * probs * (1 - probs))
    excess = np.abs(below(weights * (happened - probs)))
    variance *= 1 - variance / (variance[:, -1:] + 1e-12)
    # Bernstein's correction keeps the tail bound valid where few events are expected.
    scores = excess**2 / (variance + excess / 4 + 1e-9)
    scores[np.minimum(count, len(codes) - count) < _FEWEST] = 0
    column, code = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores[column, code]), int(column), int(code)
