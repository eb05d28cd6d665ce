"""The contract of a fitted model."""

from typing import Protocol

from l2d.data.estimates import Estimates, Inputs
from l2d.runs.stored import StoredModel


class Model(Protocol):
    def estimates(self, inputs: Inputs) -> Estimates:
        """All that a rule may know of these cases."""

    def stored(self) -> StoredModel:
        """What a run folder keeps of it."""
