"""Classes that stand in for answers of which only the score is known."""

import numpy as np


def stand_ins(said: np.ndarray, score: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Where there is a score: the label with that probability, and else any other class.

    So whatever counts right answers is right on average. The draws are the same for any seed.
    """
    rng, labels = np.random.default_rng(0), labels.clip(0)
    wrong = (labels + rng.integers(1, k, len(said))) % k
    drawn = np.where(rng.random(len(said)) < score, labels, wrong)
    return np.where(np.isnan(score), said, drawn).astype(said.dtype)
