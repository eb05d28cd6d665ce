"""Cases: what is known of each when it arrives. They hold no label and no answer."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

_MOST_PERIODS = 16


@dataclass(frozen=True, eq=False)
class Column:
    """Text values, as positions in a list of the distinct ones."""

    codes: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, values: np.ndarray, sort: bool = True) -> Self:
        items = values.tolist()
        distinct = sorted(set(items), key=_natural) if sort else list(dict.fromkeys(items))
        if distinct == items:  # As ids mostly are.
            codes = np.arange(len(items), dtype=np.int32)
        else:
            position = dict(zip(distinct, itertools.count()))
            codes = np.fromiter(map(position.__getitem__, items), np.int32, len(items))
        return cls(codes, list(map(str, distinct)))

    def values(self) -> np.ndarray:
        return np.array(self.names, object)[self.codes]

    def without(self, words: Collection[str]) -> "Column":
        """With "" in place of these words."""
        if frozenset(words).isdisjoint(self.names):
            return self
        merged = Column.of(np.array(["" if n in words else n for n in self.names], object), False)
        return Column(merged.codes[self.codes], merged.names)

    def take(self, rows: np.ndarray | slice) -> "Column":
        """These rows, with only the names that they use."""
        codes, is_used = self.codes[rows], np.zeros(len(self.names), bool)
        is_used[codes] = True
        names = [self.names[code] for code in np.flatnonzero(is_used).tolist()]
        return Column(np.cumsum(is_used, dtype=np.int32)[codes] - 1, names)


def _natural(value: object) -> tuple[int, str]:
    """Sorts whole numbers by size and other text by its letters."""
    text = str(value)
    return (len(text) if text.isdecimal() else 10**9, text)


@dataclass(frozen=True, eq=False)
class Cases:
    """N cases.

    rows: their positions among the cases that were loaded.
    inputs: the arrays of a registered data set. A table has `numbers` and `texts` in their place.
    groups: the columns with few values, for metrics by group.
    weights: how many cases of the queue each one stands for.
    log_times: for test cases, the times of their whole log, in order.
    """

    rows: np.ndarray
    inputs: np.ndarray | None = None
    numbers: Mapping[str, np.ndarray] = field(default_factory=dict)
    texts: Mapping[str, Column] = field(default_factory=dict)
    groups: Mapping[str, Column] = field(default_factory=dict)
    ids: Column | None = None
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    periods: Column | None = None
    log_times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def units(self) -> np.ndarray:
        """A number for each case, shared by the cases of one id."""
        return np.arange(len(self)) if self.ids is None else self.ids.codes

    def take(self, rows: np.ndarray) -> "Cases":
        """The cases at these positions."""
        return Cases(
            rows=self.rows[rows],
            inputs=take(self.inputs, rows),
            numbers={name: values[rows] for name, values in self.numbers.items()},
            texts={name: column.take(rows) for name, column in self.texts.items()},
            groups={name: column.take(rows) for name, column in self.groups.items()},
            ids=self.ids and self.ids.take(rows),
            weights=take(self.weights, rows),
            times=take(self.times, rows),
            periods=self.periods and self.periods.take(rows),
            log_times=self.log_times,
        )


def take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Some rows of an array that may be absent."""
    return None if values is None else values[rows]


def first_seen(values: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, in the order in which they first appear."""
    _, first, position = np.unique(values, return_index=True, return_inverse=True)
    return first.argsort().argsort()[position]


def numbered(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the distinct pairs by first appearance. `first` is such a number already."""
    return first_seen(first.astype(np.int64) * len(second) + first_seen(second))


def periods_of(times: np.ndarray) -> Column:
    """Days, weeks, months or years, whichever is finest and still few; fifths for numbers."""
    if times.dtype.kind != "M":
        edges = np.unique(np.quantile(times, np.linspace(0, 0.8, 5), method="lower"))
        codes = np.searchsorted(edges, times, side="right").astype(np.int32) - 1
        return Column(codes, [f"from {edge:.12g}" for edge in edges])
    days = times.astype("M8[D]")
    mondays = np.busday_offset(days, 0, "backward", weekmask="Mon")
    months, years = days.astype("M8[M]"), days.astype("M8[Y]")
    for prefix, starts in (("", days), ("week of ", mondays), ("", months), ("", years)):
        distinct, position = np.unique(starts, return_inverse=True)
        column = Column(position.astype(np.int32), [f"{prefix}{start}" for start in distinct])
        if len(distinct) <= _MOST_PERIODS:
            break
    return column
