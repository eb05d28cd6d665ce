"""The contract of a metric."""

from typing import Protocol

import numpy as np

from l2d.core.parts.base import Part
from l2d.core.parts.queue import Decisions, Queue


class Outcome(Protocol):
    """A rule's decisions on N labelled cases with their results, as a `Metric` is handed them.

    queue, decisions: what the rule saw, and what it decided. The rest are NumPy arrays.
    labels, answers: N true classes, and N×J answers with −1 for none.
    said: the system's final answer.
    right, model_right: whether the final answer is the label, and whether the model's own is.
    cost: that of the final answer, with the prices that were paid.
    weights: how many cases each one stands for.

    >>> def share_rescued(outcome: l2d.Outcome) -> float:
    ...     return np.average(outcome.right & ~outcome.model_right, weights=outcome.weights)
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
    """The base of parts that measure one number on the test cases.

    name: what tables call the metric. It defaults to the spec.
    lower_is_better: which way a comparison ranks it.

    >>> class Worst(l2d.Metric):
    ...     def measure(self, outcome):
    ...         return outcome.cost.max()
    >>> l2d.evaluate(run, metric=Worst())["test"]["metrics"]
    {'Worst': 1.0}
    """

    kind = "metric"
    name: str | None = None
    lower_is_better: bool = False

    def measure(self, outcome: Outcome) -> float | None:
        """The number, or None or NaN where it has no value."""
        raise NotImplementedError(f"{type(self).__name__} must define measure")
