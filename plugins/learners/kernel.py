"""Kernel logistic regression, by Nyström's method."""

from collections.abc import Sequence
from typing import Any

import l2d


class Kernel(l2d.Learner):
    """Logistic regression on a Gaussian kernel's similarities to some of the training cases.

    landmarks: the most training cases to compare with.
    """

    def __init__(self, landmarks: int = 1000) -> None:
        if landmarks < 1:
            raise ValueError(f"landmarks must be 1 or more, not {landmarks}.")
        self.landmarks = landmarks

    def candidates(self, task: l2d.Task, cases: int) -> dict[str, Sequence[Any]]:
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        from .landmarks import Landmarks

        penalties = (3, 30, 300) if cases < 5_000 else (1, 10)
        return {
            "kernel": [
                make_pipeline(Landmarks(self.landmarks), LogisticRegression(C=c, max_iter=300))
                for c in penalties
            ]
        }
