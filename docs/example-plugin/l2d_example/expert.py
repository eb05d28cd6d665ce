import numpy as np

import l2d


class Neighbour(l2d.Expert):
    """A simulated expert who, when wrong, says the next class.

    accuracy: how often the answer is right.
    """

    def __init__(self, accuracy: float = 0.9) -> None:
        if not 0 <= accuracy <= 1:
            raise ValueError(f"accuracy must be between 0 and 1, not {accuracy}.")
        self.accuracy = accuracy

    def answer(
        self, inputs: np.ndarray, labels: np.ndarray, task: l2d.Task, rng: np.random.Generator
    ) -> np.ndarray:
        slips = rng.random(len(labels)) >= self.accuracy
        return (labels + slips) % task.n_classes
