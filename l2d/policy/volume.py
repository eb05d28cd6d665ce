"""How many cases a period will have, from its usual volume and shape and what has come so far.

The period is cut into equal parts. The cases seen since its first one, against those that are usual
for that stretch, scale what is usual for the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from l2d.core.parts.periods import days_of, starts_of
from l2d.policy.usage import Usage

PARTS = 24
# Shares of a period: cases that all came within so little are a batch, and say nothing of the
# rest; and the usual volume counts for as much as so much that was seen.
_A_BATCH, _PRIOR = 0.02, 0.02
_FEWEST = 20  # Cases: for a unit of time to pass for a period, and that the usual is worth.


@dataclass(frozen=True, eq=False)
class Volume:
    """What a log shows: the `usual` cases in a period, and the `shape` in which they come."""

    usual: float | None = None
    shape: np.ndarray | None = None

    @classmethod
    def of(cls, times: np.ndarray | None, period: str, logged: str | float | None) -> Self:
        """From a log's times. Where those are numbers, its own period `logged` passes for a day."""
        if times is None or not len(times):
            return cls()
        if times.dtype.kind != "M":
            is_counted = logged is None and not (times % 1).any()
            if not (is_counted or isinstance(logged, float)):
                return cls()
            usual = _usual(np.unique(times // (logged or 1), return_counts=True)[1])
            return cls(usual * days_of(period) if usual >= _FEWEST else None)
        if not (times != times.astype("M8[D]")).any() and days_of(period) < 1:
            return cls(_usual(np.unique(times, return_counts=True)[1]) * days_of(period))
        starts, step = starts_of(times, period)
        usual = _usual(np.unique(starts, return_counts=True)[1])
        phases = (times - starts) / ((starts + step).astype(times.dtype) - starts)
        shape = np.bincount((phases * PARTS).astype(int), minlength=PARTS) / len(times)
        return cls(usual, shape if (times != times.astype("M8[D]")).any() else None)

    def expected(
        self, usage: Usage, phase: float, earlier: Sequence[Usage], hint: float | None
    ) -> float | None:
        """The cases of the whole period, of which the share `phase` has passed.

        `earlier` are the store's last periods, and a `hint` stands in for the log's usual volume.
        """
        usual = hint or self.usual
        if not usage.arrivals or phase - usage.began < _A_BATCH:
            return usual
        shapes = [np.full(PARTS, 0.1 / PARTS), *([] if self.shape is None else [2 * self.shape])]
        shapes += [
            np.divide(each.arrivals, sum(each.arrivals)) for each in earlier if each.arrivals
        ]
        passed = np.append(0, np.cumsum(sum(shapes)))
        began, now = np.interp(
            [usage.began, phase], np.linspace(0, 1, PARTS + 1), passed / passed[-1]
        )
        prior = 0 if usual is None else min(max(_PRIOR, _FEWEST / usual), 0.5)
        rate = (sum(usage.arrivals) + prior * (usual or 0)) / (now - began + prior)
        return float(usage.cases + rate * (1 - now))


def arrived(usage: Usage, phase: float, count: int) -> Usage:
    """With so many cases that came when the share `phase` of the period had passed."""
    arrivals = list(usage.arrivals or [0] * PARTS)
    arrivals[min(int(phase * PARTS), PARTS - 1)] += count
    return replace(
        usage, arrivals=arrivals, began=min(usage.began, phase) if usage.arrivals else phase
    )


def _usual(counts: np.ndarray) -> float:
    """Of the latest periods. The first and the last may be cut short."""
    return float(np.median((counts[1:-1] if len(counts) > 2 else counts.max(keepdims=True))[-28:]))
