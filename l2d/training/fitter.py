"""The contract between a run and the learner that fits its model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from l2d.core.files import Json
from l2d.models.model import Model
from l2d.models.scaling import likelihoods_of
from l2d.runs.stored import History
from l2d.training.problem import Problem
from l2d.training.watching import Watchers


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, and what its fit says about the cases `rows` that it learned from.

    kept: the row of `history` that describes the model.
    out_of_fold: for each of `rows`, η from a fit that had not seen its label, if there is such.
    chosen: what was chosen, in a sentence.
    """

    model: Model
    history: History
    kept: Json
    rows: np.ndarray
    out_of_fold: np.ndarray | None = None
    chosen: str | None = None


class Fitter(Protocol):
    """A learner, set up for one problem. Setting it up refuses whatever cannot work.

    gives: whether its model will have η, and whether it will have a q of its own.
    hardware: where it computes, for the run's header.
    title: what it fits, in a few words.
    """

    gives: tuple[bool, bool]
    hardware: Json
    title: str

    def fit(self, checkpoint: Path, watchers: Watchers | None = None) -> Fit:
        """Learn from the problem, whose test cases it leaves alone. It may keep a checkpoint.

        A learner that has epochs tells `watchers` of each.
        """

    def refit(self, problem: Problem, fit: Fit) -> Fit:
        """Learn from more cases, with the choices that `fit` made."""


def one_pass(train_loss: float, validation_loss: float, seconds: float) -> Json:
    """The one row of history of a learner that has no epochs."""
    losses = {"train_loss": train_loss, "validation_loss": validation_loss}
    return {"epoch": 1, **losses, "seconds": seconds}


def log_losses(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(likelihoods_of(probs, labels), 1e-12))


def on_the_cpu(threads: int | None) -> Json:
    return {"device": "cpu", "precision": "fp32", "compiled": False, "threads": threads}
