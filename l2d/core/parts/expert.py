"""The contract of an expert, and the two kinds whose answers real people gave."""

import numpy as np
from numpy.typing import ArrayLike

from l2d.core.parts.base import Part
from l2d.core.parts.task import Task


class Expert(Part):
    """The base of parts that answer a data set's cases, in place of a person or another model.

    name: what tables call the expert. It defaults to the registered name.

    >>> class Oracle(l2d.Expert):
    ...     def answer(self, inputs, labels, task, rng):
    ...         return labels
    """

    kind = "expert"
    name: str | None = None

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: Task, rng: np.random.Generator
    ) -> np.ndarray:
        """One class for each of the data set's N cases, or −1 for no answer. Draw from `rng`."""
        raise NotImplementedError(f"{type(self).__name__} must define answer")


class RecordedExpert(Expert):
    """An expert whose answers to some of a data set's cases were recorded.

    name: what tables call the expert.
    cases, answers: the positions of the cases that they answered, and the class they gave each.

    >>> ann = l2d.RecordedExpert("ann", cases=[0, 2], answers=[1, 0])
    >>> ann.answer(np.eye(3), np.array([1, 1, 0]), l2d.Task(classes="ab"), np.random.default_rng(0))
    array([ 1, -1,  0])
    """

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
    """An expert who answers each case with one vote, drawn from a crowd's recorded votes.

    name: what tables call the expert.
    votes: N×K counts. A case with no vote gets no answer.

    >>> crowd = l2d.CrowdExpert("crowd", votes=[[0, 5], [0, 0]])
    >>> crowd.answer(np.eye(2), np.array([1, 0]), l2d.Task(classes="ab"), np.random.default_rng(0))
    array([ 1, -1])
    """

    def __init__(self, name: str, votes: ArrayLike) -> None:
        self.name = name
        self._running = np.asarray(votes).cumsum(1)

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: Task, rng: np.random.Generator
    ) -> np.ndarray:
        total = self._running[:, -1]
        drawn = (self._running <= (rng.random(len(total)) * total)[:, None]).sum(1)
        return np.where(total > 0, drawn, -1)
