"""The periods that a log's cases fall in, for capacities that hold by the day or the hour."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from l2d.core.errors import InputError

PERIODS = ("minute", "hour", "day", "week", "month")
_UNITS = dict(zip(PERIODS, ("m", "h", "D", "D", "M"), strict=True))
_DAYS = dict(zip(PERIODS, (1 / 1440, 1 / 24, 1, 7, 365.25 / 12), strict=True))


@dataclass(frozen=True, eq=False)
class Periods:
    """`codes` numbers each case's period. `shares` is the part of each that these cases are.

    Test cases that are the end of a day, or a fifth of each, have that much of its capacity.
    """

    codes: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, log: np.ndarray, period: str | float | None) -> Self | None:
        """`log` has all the log's times, in order. Unset, a period is a day, or there is none.

        With an empty `log`, these cases are all that their periods have.
        """
        check_period(period, times)
        if times.dtype.kind != "M" and period is None:
            return None
        begun, step = starts_of(times, period or "day")
        starts, codes, counts = np.unique(begun, return_inverse=True, return_counts=True)
        edges = [np.searchsorted(log, (starts + n * step).astype(log.dtype)) for n in (-1, 0, 1, 2)]
        before, sizes, after = np.diff(edges, axis=0)
        # A log may begin or end within a period, which then counts as many as its neighbour.
        sizes = np.max([sizes, before * (edges[2] == len(log)), after * (edges[1] == 0), counts], 0)
        return cls(codes, counts / sizes)

    @property
    def count(self) -> float:
        return float(self.shares.sum())

    def split(
        self, capacities: np.ndarray, limit: int | None
    ) -> Iterator[tuple[np.ndarray, float, np.ndarray, int | None]]:
        """Each period's cases and share, with its part of the capacities and of a limit."""
        order, sizes = np.argsort(self.codes, kind="stable"), np.bincount(self.codes)
        done = np.append(0, self.shares.cumsum())[:, None] / self.count
        own = np.diff(np.floor(done * np.minimum(capacities, 1e12) + 1e-6), axis=0)
        limits = np.diff(np.append(0, sizes.cumsum()) * (limit or 0) // len(order)).tolist()
        parts = np.split(order, sizes.cumsum()[:-1]), self.shares / self.count, own, limits
        for rows, share, theirs, most in zip(*parts, strict=True):
            yield rows, share, theirs, None if limit is None else most


def starts_of(times: np.ndarray, period: str | float) -> tuple[np.ndarray, Any]:
    """When each time's period began, and the step to the next. A week begins on Monday."""
    if not isinstance(period, str):
        return times // period * period, period
    begun = times.astype(f"M8[{_UNITS[period]}]")
    if period == "week":
        return np.busday_offset(begun, 0, "backward", weekmask="Mon"), 7
    return begun, 1


def days_of(period: str | float | None) -> float:
    """How many days' shifts a period holds. One in units of an unknown time is taken for a day."""
    return _DAYS.get(str(period), 1)


def check_period(period: str | float | None, times: np.ndarray | None) -> None:
    if period is None:
        return
    if times is None:
        raise InputError("--period needs the cases' times. Train with --time COL.")
    if (times.dtype.kind == "M") != isinstance(period, str):
        fix = (
            f"one of {', '.join(PERIODS)}" if times.dtype.kind == "M" else "a number of their units"
        )
        raise InputError(f"--period {period} does not suit the times of this log. Give {fix}.")
