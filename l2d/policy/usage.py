"""What a period, or the earlier part of a batch, has used of each limit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Usage:
    """Cases and deferrals are weights, which are counts where no case has a weight.

    loads: the cases that each expert has got, by the key of their name.
    expected: the number of cases in the whole period, if that is known.
    minutes: the time that each expert's cases take, by the same keys.
    arrivals: the cases that came in each part of the period, for a server's.
    began: the share of the period that had passed when its first case came.
    """

    loads: Mapping[str, int] = field(default_factory=dict)
    cases: float = 0
    deferred: float = 0
    money: float = 0.0
    expected: int | None = None
    minutes: Mapping[str, float] = field(default_factory=dict)
    arrivals: Sequence[int] = ()
    began: float = 0.0

    def loads_of(self, team: Sequence[str]) -> np.ndarray:
        return np.array([self.loads.get(key, 0) for key in team], np.int64)

    def minutes_of(self, team: Sequence[str]) -> np.ndarray:
        return np.array([self.minutes.get(key, 0.0) for key in team])

    def total(self, more: float) -> float:
        """The cases that a budget and a spend go by, once so many `more` have come."""
        return max(self.expected or 0, self.cases + more)

    def plus(
        self, experts: Sequence[str] = (), cases: float = 0, deferred: float = 0, money: float = 0
    ) -> "Usage":
        """With a further case for each key in `experts`, and so much more of the rest."""
        loads = dict(self.loads)
        for key in experts:
            loads[key] = loads.get(key, 0) + 1
        cases, deferred = self.cases + cases, self.deferred + deferred
        return Usage(loads, cases, deferred, self.money + money, *self._rest)

    def taking(self, experts: Sequence[str], minutes: Sequence[float]) -> "Usage":
        """With so many further minutes for each key in `experts`."""
        taken = dict(self.minutes)
        for key, more in zip(experts, minutes, strict=True):
            taken[key] = max(taken.get(key, 0.0) + more, 0.0)
        return replace(self, minutes=taken)

    def without(self, expert: str, minutes: float = 0, money: float = 0) -> "Usage":
        """With one of an expert's cases given back."""
        loads = {**self.loads, expert: max(self.loads.get(expert, 0) - 1, 0)}
        less = replace(self, loads=loads, money=max(self.money - money, 0))
        return less.taking([expert], [-minutes]) if minutes else less

    @property
    def _rest(self) -> tuple[int | None, Mapping[str, float], Sequence[int], float]:
        return self.expected, self.minutes, self.arrivals, self.began
