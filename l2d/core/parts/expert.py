"""The contract of an expert, and the two kinds whose answers real people gave."""

import numpy as np
from numpy.typing import ArrayLike

from l2d.core.parts.base import Part
from l2d.core.parts.task import Task


class Expert(Part):
    """A source of answers. `name` stands in every table; it defaults to the registered name."""

    kind = "expert"
    name: str | None = None

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: Task, rng: np.random.Generator
    ) -> np.ndarray:
        """One class for each of the data set's N cases, or −1 for no answer. Draw from `rng`."""
        raise NotImplementedError(f"{type(self).__name__} must define answer")


class RecordedExpert(Expert):
    """Someone who gave `answers` to the cases at the positions `cases`, and to no others."""

    def __init__(self, name: str, cases: ArrayLike, answers: ArrayLike) -> None:
        self.name = name
        self._cases = np.asarray(cases, dtype=np.int64)
        self._answers = np.asarray(answers, dtype=np.int64)

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: Task, rng: np.random.Generator
    ) -> np.ndarray:
        answers = np.full(len(labels), -1)
        answers[self._cases] = self._answers
        return answers


class CrowdExpert(Expert):
    """One vote per case, drawn from N×K recorded vote counts."""

    def __init__(self, name: str, votes: ArrayLike) -> None:
        self.name = name
        self._running = np.asarray(votes).cumsum(1)

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: Task, rng: np.random.Generator
    ) -> np.ndarray:
        total = self._running[:, -1]
        drawn = (self._running <= (rng.random(len(total)) * total)[:, None]).sum(1)
        return np.where(total > 0, drawn, -1)
