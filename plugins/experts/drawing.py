"""What the simulated experts share."""

import numpy as np

import l2d


def probability(name: str, value: float) -> float:
    """`value`, once it is known to be a probability."""
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value:g}.")
    return value


def draw(
    labels: np.ndarray, accuracy: np.ndarray | float, task: l2d.Task, rng: np.random.Generator
) -> np.ndarray:
    """The label with probability `accuracy`, and otherwise one of the other classes, uniformly."""
    wrong = (labels + rng.integers(1, task.n_classes, len(labels))) % task.n_classes
    return np.where(rng.random(len(labels)) < accuracy, labels, wrong)
