"""What a case's inputs add to the log-odds that each expert is right."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pydantic

from l2d.data.estimates import Estimates, Inputs
from l2d.data.segments import Segment, members
from l2d.models.blend import flat
from l2d.models.model import Model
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
        return np.column_stack([self.of(expert, features) for expert in range(self.n_experts)])

    def of(self, expert: int, features: np.ndarray) -> np.ndarray:
        shifts = np.zeros(len(features), np.float32)
        if len(self.slopes):
            slopes = np.asarray(self.slopes[expert], np.float32)
            shifts += features @ slopes - np.asarray(self.centre, np.float32) @ slopes
        for step in self.steps:
            if step.expert in (None, expert):
                shifts[members(step.segment, features)] += step.shift
        return shifts


SHIFTS = pydantic.TypeAdapter(Shifts)


@dataclass(frozen=True, eq=False)
class ShiftedModel:
    """A model whose estimates also say where each expert is stronger or weaker than usual."""

    model: Model
    shifts: Shifts

    def estimates(self, inputs: Inputs) -> Estimates:
        return replace(self.model.estimates(inputs), shifts=self.shifts(inputs.features))

    def stored(self) -> StoredModel:
        return replace(self.model.stored(), shifts=asdict(self.shifts))
