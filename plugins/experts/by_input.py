"""A simulated expert whose skill depends on the input."""

import numpy as np

import l2d

from .drawing import draw, probability


class Region(l2d.Expert):
    """Good on the cases that lie furthest along one direction of the input, whatever their class.

    share: the share of cases in the expert's region.
    accuracy: how often the answer is right there.
    elsewhere: how often it is right on the other cases. By default, chance.
    direction: picks the direction, which is the same for every seed.
    name: the name in tables.
    """

    def __init__(
        self,
        share: float = 0.5,
        *,
        accuracy: float = 0.9,
        elsewhere: float | None = None,
        direction: int = 0,
        name: str | None = None,
    ) -> None:
        if direction < 0:
            raise ValueError(f"direction must be 0 or more, not {direction}.")
        self.share, self.accuracy = probability("share", share), probability("accuracy", accuracy)
        self.elsewhere = None if elsewhere is None else probability("elsewhere", elsewhere)
        self.direction, self.name = direction, name

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: l2d.Task, rng: np.random.Generator
    ) -> np.ndarray:
        flat = inputs.reshape(len(inputs), -1)
        axis = np.random.default_rng(self.direction).normal(size=flat.shape[1])
        position = np.einsum("nd,d->n", flat, axis)
        inside = (-position).argsort(kind="stable").argsort() < self.share * len(labels)
        elsewhere = 1 / task.n_classes if self.elsewhere is None else self.elsewhere
        return draw(labels, np.where(inside, self.accuracy, elsewhere), task, rng)
