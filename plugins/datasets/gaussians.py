"""A generated problem whose Bayes optimum is known."""

import numpy as np

import l2d


class Gaussians(l2d.Dataset):
    """Equally likely unit Gaussians in the plane, with their means on a circle.

    cases: the number of training cases. A quarter as many validate and half as many test.
    classes: the number of Gaussians.
    radius: the radius of the circle.
    """

    defaults = {"backbone": "mlp:32", "epochs": 30, "batch_size": 256, "lr": 0.02}

    def __init__(self, cases: int = 20_000, *, classes: int = 6, radius: float = 1.8) -> None:
        if cases < 8 or classes < 2:
            raise ValueError(f"it needs 8 cases and 2 classes or more, not {cases} and {classes}.")
        self.cases = cases
        angles = 2 * np.pi * np.arange(classes) / classes
        self.means = radius * np.column_stack([np.cos(angles), np.sin(angles)])

    def posterior(self, inputs: np.ndarray) -> np.ndarray:
        """The true N×K class probabilities."""
        density = np.exp(inputs @ self.means.T)
        return density / density.sum(1, keepdims=True)

    def load(self) -> l2d.Data:
        ends = np.cumsum([self.cases, self.cases // 4, self.cases // 2])
        rng = np.random.default_rng(0)
        labels = rng.integers(len(self.means), size=ends[-1])
        return l2d.Data(
            inputs=(self.means[labels] + rng.normal(size=(len(labels), 2))).astype(np.float32),
            labels=labels,
            classes=tuple(map(str, range(len(self.means)))),
            description=f"{len(self.means)} generated Gaussians on a circle",
            splits={"validation": np.arange(*ends[:2]), "test": np.arange(*ends[1:])},
        )
