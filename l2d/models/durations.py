"""How long each expert is expected to take, from the inputs of a case."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pydantic

from l2d.models.ensemble import flat

Knots = Sequence[tuple[int, float]]


@dataclass(frozen=True)
class Durations:
    """Log-minutes that are linear in the inputs, and bend at `knots`: a column and a value each.

    slopes, intercepts: one for each expert and then the team. None where the log has no time.
    bounds: the least and the most that the inputs may add.
    """

    knots: Knots
    slopes: Sequence[Sequence[float]]
    intercepts: Sequence[float | None]
    bounds: tuple[float, float]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """N×(J+1)."""
        slopes, intercepts = self._arrays
        return np.exp((bent(flat(features), self.knots) @ slopes).clip(*self.bounds) + intercepts)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.slopes, np.float32).T, np.array(self.intercepts, np.float32)


def bent(features: np.ndarray, knots: Knots) -> np.ndarray:
    """The features, and beside them how far each knot's column is above it."""
    columns = [column for column, _ in knots]
    values = np.array([value for _, value in knots], np.float32)
    return np.hstack([features, np.maximum(features[:, columns] - values, 0)])


DURATIONS = pydantic.TypeAdapter(Durations)
