"""Terms: what holds on the day and is no part of the model."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Roster:
    """Each expert's capacity, which is 0 for an absence and infinite for no limit, and price."""

    capacities: np.ndarray
    prices: np.ndarray


@dataclass(frozen=True, eq=False)
class Terms:
    """`costs[true, said]` is the cost of an error. With no roster everyone is in, for free."""

    costs: np.ndarray | None = None
    roster: Roster | None = None
