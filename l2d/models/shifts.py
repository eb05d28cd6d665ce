"""What a case's inputs add to the log-odds that each expert is right."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pydantic

from l2d.data.estimates import Estimates, Inputs
from l2d.data.segments import Segment, members
from l2d.models.durations import Durations
from l2d.models.ensemble import flat
from l2d.models.model import Model
from l2d.models.prices import Prices
from l2d.runs.stored import StoredModel


@dataclass(frozen=True)
class Step:
    """A shift within a segment, for one expert or, with None, for all."""

    expert: int | None
    segment: Segment
    shift: float = 0.0


@dataclass(frozen=True)
class Shifts:
    """Steps, and J×D `slopes` on the inputs' distance from `centre`, if there are any."""

    n_experts: int
    steps: Sequence[Step] = ()
    centre: Sequence[float] = ()
    slopes: Sequence[Sequence[float]] = ()

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """N×J."""
        features = flat(features)
        shifts = np.zeros((len(features), self.n_experts), np.float32)
        if len(self.slopes):
            slopes, offsets = self._linear
            shifts += features @ slopes - offsets
        for step in self.steps:
            whose = slice(None) if step.expert is None else step.expert
            shifts[members(step.segment, features), whose] += step.shift
        return shifts

    @cached_property
    def _linear(self) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.array(self.slopes, np.float32).T
        return slopes, np.asarray(self.centre, np.float32) @ slopes

    def of(self, expert: int, features: np.ndarray) -> np.ndarray:
        shifts = np.zeros(len(features), np.float32)
        if len(self.slopes):
            slopes, offsets = self._linear
            shifts += features @ slopes[:, expert] - offsets[expert]
        for step in self.steps:
            if step.expert in (None, expert):
                shifts[members(step.segment, features)] += step.shift
        return shifts


SHIFTS = pydantic.TypeAdapter(Shifts)


@dataclass(frozen=True, eq=False)
class ShiftedModel:
    """A model whose estimates also say where each expert is stronger, dearer and slower."""

    model: Model
    shifts: Shifts
    prices: Prices | None = None
    durations: Durations | None = None

    def estimates(self, inputs: Inputs) -> Estimates:
        prices = None if self.prices is None else self.prices(inputs.features)
        minutes = None if self.durations is None else self.durations(inputs.features)
        shifts = self.shifts(inputs.features)
        return replace(self.model.estimates(inputs), shifts=shifts, prices=prices, minutes=minutes)

    def stored(self) -> StoredModel:
        prices, durations = (
            asdict(each) if each else None for each in (self.prices, self.durations)
        )
        shifts = SHIFTS.dump_python(self.shifts)
        return replace(self.model.stored(), shifts=shifts, prices=prices, durations=durations)
