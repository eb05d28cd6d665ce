"""How one typed column becomes numbers. All of it is fitted on the training rows alone."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from l2d.core.progress import log
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.rare import FEWEST, are_common

MAX_CATEGORIES = 200

_CELLS_AT_ONCE, _FEWEST_AT_ONCE = 100_000, 250  # Rows, since each step slices every column.
_ABSURD = 1e4  # Times the range of the middle nine tenths.
_APART = 10  # Times the range of all other values, for a sentinel.
_HUGE = 1e100  # Its square is still a number.
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}\b")


class Unusable(Exception):
    """A column that cannot be a feature. The message says why."""


@dataclass(frozen=True)
class Number:
    """A standardised number with damped outliers.

    gaps: a second input marks a missing value.
    sentinels: values such as 999999 that stand for "never" or "unknown". Each has its own input.
    """

    name: str
    mean: float
    spread: float
    gaps: bool
    sentinels: list[float] = field(default_factory=list)
    kind: Literal["number"] = "number"

    @classmethod
    def fit(cls, name: str, values: np.ndarray, n_rows: int) -> "Number":
        """`n_rows` is the length of the whole table, which a row counter's values span."""
        known = np.sort(values[~np.isnan(values)]).clip(-_HUGE, _HUGE)
        gaps = len(known) < len(values)
        if not len(known) or (np.ptp(known) == 0 and not gaps):
            raise Unusable("one value")
        if gaps and len(known) < FEWEST:
            raise Unusable("nearly empty")
        distinct, counts = np.unique(known, return_counts=True)
        if len(known) >= 50 and len(distinct) == len(values) and (known == known.round()).all():
            if np.ptp(known) < 2 * n_rows:
                raise Unusable("unique per row")
            log.warning(f"The column {name} is unique per row. If it names cases, give it to --id.")
        if sentinels := _sentinels(distinct, counts):
            shown = " and ".join(f"{each:.12g}" for each in sentinels)
            log.info(f"In {name}, {shown} lies far from all other values, and is taken for a code.")
            known = known[~np.isin(known, sentinels)]
        # One mistyped value must not squeeze all the others into a point.
        low, high = _middle(known, 0.9)
        if high > low:
            known = known[np.abs(known - low) <= _ABSURD * (high - low)]
        usual = known.clip(*_middle(known, 0.99))
        spread = float(usual.std() or known.std() or 1)
        return cls(name, float(usual.mean()), spread, gaps, sentinels)

    @property
    def width(self) -> int:
        return 1 + self.gaps + len(self.sentinels)


def _middle(ordered: np.ndarray, share: float) -> tuple[float, float]:
    """The ends of the middle share of sorted values."""
    beyond = round((1 - share) / 2 * (len(ordered) - 1))
    return ordered[beyond], ordered[-1 - beyond]


def _sentinels(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """Up to two values at either end, which come again and again and lie far from the rest."""
    if max(counts[0], counts[-1]) < FEWEST:
        return []
    for low, high in sorted(itertools.product(range(3), repeat=2), key=sum, reverse=True)[:-1]:
        ends, rest = np.r_[:low, -high:0], distinct[low : len(distinct) - high]
        if len(distinct) - low - high >= 3 and counts[ends].min() >= FEWEST:
            distance = np.maximum(rest[0] - distinct[ends], distinct[ends] - rest[-1])
            if distance.min() > _APART * np.ptp(rest):
                return distinct[ends].tolist()
    return []


class Numbers:
    """Encodes many columns of numbers at once. `starts` are their positions among the inputs."""

    def __init__(self, features: Sequence[Number], starts: Sequence[int]) -> None:
        self._names, self._starts = [each.name for each in features], np.array(starts, np.int64)
        self._means = np.array([each.mean for each in features])
        self._spreads = np.array([each.spread for each in features])
        self._with_missing = np.flatnonzero([each.gaps for each in features])
        self._sentinels = [
            (column, value, starts[column] + 1 + each.gaps + place)
            for column, each in enumerate(features)
            for place, value in enumerate(each.sentinels)
        ]

    def encode(self, cases: Cases, out: np.ndarray) -> None:
        columns = [cases.numbers[name] for name in self._names]
        step = max(_CELLS_AT_ONCE // max(len(columns), 1), _FEWEST_AT_ONCE)
        for start in range(0, len(cases) if columns else 0, step):
            rows = slice(start, start + step)
            values = np.array(columns if step >= len(cases) else [each[rows] for each in columns]).T
            values, missing = np.minimum(np.maximum(values, -_HUGE), _HUGE), np.isnan(values)
            # Near the mean this is the z-score; far from it, it grows as the logarithm does.
            z = 3 * np.arcsinh((values - self._means) / self._spreads / 3)
            z[missing] = 0
            for column, value, place in self._sentinels:
                out[rows, place] = is_sentinel = values[:, column] == value
                z[is_sentinel, column] = 0
            out[rows, self._starts] = np.minimum(np.maximum(z, -100), 100)
            if len(self._with_missing):
                out[rows, self._starts[self._with_missing] + 1] = missing[:, self._with_missing]


@dataclass(frozen=True)
class Category:
    """An input for each common value. Any other value sets none of them."""

    name: str
    values: list[str]
    kind: Literal["category"] = "category"

    @classmethod
    def fit(cls, name: str, cases: Cases, rows: np.ndarray) -> "Category":
        column = cases.texts[name].take(rows)
        values = [names.key(value) for value in names.distinct(column)]
        position = names.positions(column, values)
        counts = np.bincount(position[position >= 0], minlength=len(values))
        if not len(values) or counts.max() == len(position):
            raise Unusable("one value" if len(values) else "empty")
        if len(values) > 12 and all(map(_DATE.match, values)):
            raise Unusable("dates; give them to --time")
        if (counts == 1).sum() > 0.9 * counts.sum():
            raise Unusable("unique per row; if it is an id or free text, give it to --id or --text")
        counts *= are_common(position[position >= 0], cases.units[rows][position >= 0], len(values))
        if not counts.any():
            raise Unusable(f"no value that {FEWEST} cases share, and more than one id")
        common = np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, np.count_nonzero(counts))]
        return cls(name, [values[i] for i in sorted(common)])

    @property
    def width(self) -> int:
        return len(self.values)

    def encode(self, cases: Cases, out: np.ndarray) -> None:
        position = names.positions(cases.texts[self.name], self.values)
        (known,) = (position >= 0).nonzero()
        out[known, position[known]] = 1


Feature = Number | Category
