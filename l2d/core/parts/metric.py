"""The contract of a metric."""

from typing import Protocol

import numpy as np

from l2d.core.parts.base import Part
from l2d.core.parts.queue import Decisions, Queue


class Outcome(Protocol):
    """What a rule's decisions came to on N labelled cases. All but two are NumPy arrays.

    answers: N×J, with −1 for none.
    said: the system's final answer. `right` says whether that is the label, and `model_right`
        whether the model's own is.
    cost: that of the final answer, with the prices that were paid.
    weights: how many cases each one stands for.
    """

    queue: Queue
    decisions: Decisions
    labels: np.ndarray
    answers: np.ndarray
    said: np.ndarray
    right: np.ndarray
    model_right: np.ndarray
    cost: np.ndarray
    weights: np.ndarray


class Metric(Part):
    """One figure for a test. `name` stands in every table; it defaults to the spec."""

    kind = "metric"
    name: str | None = None
    lower_is_better: bool = False

    def measure(self, outcome: Outcome) -> float | None:
        """The figure, or None or NaN where it has no value."""
        raise NotImplementedError(f"{type(self).__name__} must define measure")
