"""Segments of cases in which an event is clearly more or less likely than elsewhere.

It is a decision tree that splits only where a score test, corrected for all the splits that were
tried, is significant. So where nothing differs it finds one segment, and a rate stays a constant.
"""

import math
from dataclasses import dataclass

import numpy as np

from l2d.core.parts.annotators import sigmoid

# Among very many columns, finer bins would mostly raise the bar for a split.
_BINS, _BINS_IF_WIDE, _WIDE = 64, 8, 500
_FEWEST = 10
_MOST_CELLS, _CELLS_IN_CACHE, _COLUMNS_IN_CACHE = 3_000_000, 10_000, 100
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
        bins = _BINS_IF_WIDE if inputs.shape[1] > _WIDE else _BINS
        edges = ordered[np.linspace(0, len(ordered) - 1, bins + 1)[:-1].astype(int)]
        edges = edges.astype(np.result_type(edges, np.float32))
        edges[1:][edges[1:] == edges[:-1]] = np.inf
        self._edges = np.sort(edges, 0)  # Each column's distinct ones, and then infinities.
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
        splits = np.isfinite(self._edges).sum()
        needed = 2 * math.log(max(splits, 1) * searches) + _CAUTION
        found: list[Segment] = []
        pending: list[tuple[Segment, np.ndarray]] = [((), np.arange(len(rows)))]
        while pending:
            segment, inside = pending.pop()
            some = inside[:: 1 + len(inside) // self._most_rows]
            score, column, code = 0.0, 0, 0
            if len(segment) < depth and len(some) >= 2 * _FEWEST and splits:
                sample = happened[some], offsets[some], weights[some]
                codes = self._bins_of(rows[some])
                score, column, code = _best_split(codes, len(self._edges) + 1, *sample)
            if score < needed:
                found.append(segment)
                continue
            value = float(self._edges[code, column])
            above = self._inputs[rows[inside], column] > value
            for side in (False, True):
                pending.append(((*segment, Bound(column, value, side)), inside[above == side]))
        return found

    def _bins_of(self, rows: np.ndarray) -> np.ndarray:
        new, step = rows[~self._binned[rows]], 1 + _CELLS_IN_CACHE // self._inputs.shape[1]
        for start in range(0, len(new), step):
            some = new[start : start + step]
            self._codes[some] = (self._inputs[some] > self._edges[:, None]).sum(0, np.uint8)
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
    codes: np.ndarray, bins: int, happened: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> tuple[float, int, int]:
    """The χ², the column and the last bin on the lower side."""
    if happened.all() or not happened.any():
        return 0.0, 0, 0
    weights = weights * weights.sum() / (weights @ weights)  # They now add up to the effective n.
    probs = sigmoid(offsets + best_shift(happened, offsets, weights, 1e-3))
    each = np.column_stack(
        [np.ones(len(codes)), weights * probs * (1 - probs), weights * (happened - probs)]
    )
    starts = range(0, codes.shape[1], _COLUMNS_IN_CACHE)
    sums = [_by_bin(codes[:, start : start + _COLUMNS_IN_CACHE], bins, each) for start in starts]
    count, variance, excess = np.concatenate(sums).T.reshape(3, -1, bins).cumsum(2)
    excess = np.abs(excess)
    variance *= 1 - variance / (variance[:, -1:] + 1e-12)
    # Bernstein's correction keeps the tail bound valid where few events are expected.
    scores = excess**2 / (variance + excess / 4 + 1e-9)
    scores[np.minimum(count, len(codes) - count) < _FEWEST] = 0
    column, code = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores[column, code]), int(column), int(code)


def _by_bin(codes: np.ndarray, bins: int, values: np.ndarray) -> np.ndarray:
    """The sum of the rows of `values` in each bin of each column in turn."""
    from scipy.sparse import csc_array  # Deciding does without it.

    n, width = codes.shape
    cells = (codes + np.arange(width, dtype=np.int32) * bins).ravel()
    starts = np.arange(n + 1, dtype=np.int32) * width
    return csc_array((np.ones(len(cells)), cells, starts), (width * bins, n)) @ values
