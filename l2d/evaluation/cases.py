"""Held-out cases with all that was estimated of them, so that a new rule never retrains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from l2d.parts.dataset import Data
from l2d.parts.task import Task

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
        position = {value: code for code, value in enumerate(distinct)}
        codes = np.fromiter(map(position.__getitem__, items), np.int32, len(items))
        return cls(codes, [str(value) for value in distinct])

    def values(self) -> np.ndarray:
        return np.array(self.names, object)[self.codes]


def _natural(value: object) -> tuple[int, str]:
    """Sorts whole numbers by size and other text by its letters."""
    text = str(value)
    return (len(text) if text.isdecimal() else 10**9, text)


@dataclass(frozen=True, eq=False)
class Estimates:
    """What the network says of N cases. `Queue` describes the fields."""

    scores: np.ndarray
    values: np.ndarray
    class_probs: np.ndarray | None = None
    expert_probs: np.ndarray | None = None
    own_labels: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Cases:
    """Labelled cases. `rows` are their positions in the data set, and `answers` is N×J."""

    estimates: Estimates
    rows: np.ndarray
    labels: np.ndarray
    answers: np.ndarray
    weights: np.ndarray | None = None
    ids: Column | None = None
    periods: Column | None = None
    groups: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Data, rows: np.ndarray, answers: np.ndarray, estimates: Estimates) -> Self:
        return cls(
            estimates=estimates,
            rows=rows,
            labels=data.labels[rows].astype(np.int64),
            answers=answers,
            weights=None if data.weights is None else data.weights[rows],
            ids=None if data.ids is None else Column.of(data.ids[rows], sort=False),
            periods=None if data.times is None else _periods(data.times[rows]),
            groups={name: Column.of(values[rows]) for name, values in data.groups.items()},
        )


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a run knows of its team: J×K×K training confusion counts, and the held-out splits."""

    task: Task
    confusion: np.ndarray
    splits: Mapping[str, Cases]

    def joined_by(self, names: Sequence[str]) -> "Evidence":
        """The same with more experts, of whom nothing is known yet."""
        extra = (0, len(names))
        return Evidence(
            replace(self.task, experts=(*self.task.experts, *names)),
            np.pad(self.confusion, (extra, (0, 0), (0, 0))),
            {
                name: replace(c, answers=np.pad(c.answers, ((0, 0), extra), constant_values=-1))
                for name, c in self.splits.items()
            },
        )


def _periods(times: np.ndarray) -> Column:
    """Days, weeks, months or years, whichever is finest and still few; fifths for numbers."""
    if times.dtype.kind != "M":
        edges = np.unique(np.quantile(times, np.linspace(0, 0.8, 5), method="lower"))
        codes = np.searchsorted(edges, times, side="right").astype(np.int32) - 1
        return Column(codes, [f"from {edge:.12g}" for edge in edges])
    days = times.astype("M8[D]")
    mondays = np.busday_offset(days, 0, "backward", weekmask="Mon")
    for prefix, starts in (
        ("", days),
        ("week of ", mondays),
        ("", days.astype("M8[M]")),
        ("", days.astype("M8[Y]")),
    ):
        distinct, position = np.unique(starts, return_inverse=True)
        column = Column(position.astype(np.int32), [f"{prefix}{start}" for start in distinct])
        if len(distinct) <= _MOST_PERIODS:
            break
    return column
