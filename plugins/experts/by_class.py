"""Simulated experts whose skill depends on the true class alone."""

import numpy as np

import l2d

from .drawing import draw, probability


class TopK(l2d.Expert):
    """Knows k classes and answers uniformly at random on the others (the thesis, section 6).

    k: how many classes the expert knows.
    accuracy: how often the answer is right on those classes.
    start: the first of them, counted from 0. They wrap around.
    name: the name in tables.
    """

    def __init__(
        self, k: int, *, accuracy: float = 0.7, start: int = 0, name: str | None = None
    ) -> None:
        if k < 0 or start < 0:
            raise ValueError(f"k and start must be 0 or more, not {k} and {start}.")
        self.k, self.start, self.name = k, start, name
        self.accuracy = probability("accuracy", accuracy)

    def validate(self, task: l2d.Task) -> None:
        if self.k > task.n_classes:
            raise l2d.InputError(
                f"topk:{self.k} knows more classes than the {task.n_classes} that the data has. "
                f"Choose a k from 0 to {task.n_classes}."
            )

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: l2d.Task, rng: np.random.Generator
    ) -> np.ndarray:
        known = (labels - self.start) % task.n_classes < self.k
        return draw(labels, np.where(known, self.accuracy, 1 / task.n_classes), task, rng)


class Uniform(l2d.Expert):
    """Equally good on every class.

    accuracy: how often the answer is right.
    name: the name in tables.
    """

    def __init__(self, accuracy: float = 0.8, *, name: str | None = None) -> None:
        self.accuracy, self.name = probability("accuracy", accuracy), name

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: l2d.Task, rng: np.random.Generator
    ) -> np.ndarray:
        return draw(labels, self.accuracy, task, rng)


class Confusion(l2d.Expert):
    """Answers in the proportions of a confusion matrix: `confusion:[[9,1],[3,7]]`.

    matrix: a row for each true class and a column for each answer, as counts or probabilities.
    name: the name in tables.
    """

    def __init__(self, matrix: list[list[float]], *, name: str | None = None) -> None:
        if any(len(row) != len(matrix) or min(row) < 0 or sum(row) <= 0 for row in matrix):
            raise ValueError("matrix must be square, with no negative entry and no row of zeros.")
        self.matrix, self.name = np.array(matrix), name

    def validate(self, task: l2d.Task) -> None:
        if len(self.matrix) != task.n_classes:
            raise l2d.InputError(
                f"The confusion matrix has {len(self.matrix)} rows. "
                f"Give it one for each of the {task.n_classes} classes."
            )

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: l2d.Task, rng: np.random.Generator
    ) -> np.ndarray:
        return l2d.CrowdExpert("", self.matrix[labels]).answer(inputs, labels, task, rng)
