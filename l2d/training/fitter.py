"""The contract between a run and the learner that fits its model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from l2d.models.model import Model
from l2d.runs.stored import History, Json


@dataclass(frozen=True, eq=False)
class Fit:
    """`kept` is the row of `history` that describes the model."""

    model: Model
    history: History
    kept: Json


class Fitter(Protocol):
    """A learner, set up for one problem. Setting it up refuses whatever cannot work.

    gives: whether its model will have η, and whether it will have q.
    hardware: where it computes, for the run's header.
    title: what it fits, in a few words.
    """

    gives: tuple[bool, bool]
    hardware: Json
    title: str

    def fit(self, checkpoint: Path) -> Fit:
        """Learn from the problem, whose test cases it leaves alone. It may keep a checkpoint."""
