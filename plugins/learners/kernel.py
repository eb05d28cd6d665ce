"""Kernel ridge classification, by Nyström's method."""

from collections.abc import Sequence
from typing import Any

import l2d


class Kernel(l2d.Learner):
    """Ridge regression on a Gaussian kernel's similarities to some of the training cases.

    landmarks: the most training cases to compare with.
    """

    def __init__(self, landmarks: int = 1000) -> None:
        if landmarks < 1:
            raise ValueError(f"landmarks must be 1 or more, not {landmarks}.")
        self.landmarks = landmarks

    def candidates(self, task: l2d.Task, cases: int) -> dict[str, Sequence[Any]]:
        from .kernel_ridge import KernelRidge

        return {
            "kernel": [KernelRidge(penalty, self.landmarks) for penalty in (10, 1, 0.3, 0.1, 0.03)]
        }
