"""What a period, or the earlier part of a batch, has used of each limit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Usage:
    """Cases and deferrals are weights, which are counts where no case has a weight.

    loads: the cases that each expert has got, by the key of their name.
    expected: the number of cases in the whole period, if that is known.
    """

    loads: Mapping[str, int] = field(default_factory=dict)
    cases: float = 0
    deferred: float = 0
    money: float = 0.0
    expected: int | None = None

    def loads_of(self, team: Sequence[str]) -> np.ndarray:
        return np.array([self.loads.get(key, 0) for key in team], np.int64)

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
        return Usage(loads, cases, deferred, self.money + money, self.expected)
