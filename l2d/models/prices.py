"""What each expert's answer is expected to cost, from the inputs of a case."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pydantic

from l2d.models.ensemble import flat


@dataclass(frozen=True)
class Prices:
    """J×D `slopes` and J `intercepts`. No price is predicted below its expert's `least`."""

    slopes: Sequence[Sequence[float]]
    intercepts: Sequence[float]
    least: Sequence[float]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """N×J."""
        return np.maximum(flat(features) @ self._slopes + self.intercepts, self.least)

    @cached_property
    def _slopes(self) -> np.ndarray:
        return np.array(self.slopes, np.float32).T


PRICES = pydantic.TypeAdapter(Prices)
