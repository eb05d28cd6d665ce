"""What a model is given, and what it says."""

from dataclasses import dataclass

import numpy as np

from l2d.data.cases import take


@dataclass(frozen=True, eq=False)
class Inputs:
    """N encoded cases. Where a classifier is given, its N×K `probs` and `labels` come with them.

    `records` are today's J×K×K counts of the experts' answers, for a model that reads them.
    """

    features: np.ndarray
    probs: np.ndarray | None = None
    labels: np.ndarray | None = None
    records: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Inputs":
        probs, labels = take(self.probs, rows), take(self.labels, rows)
        return Inputs(self.features[rows], probs, labels, self.records)


@dataclass(frozen=True, eq=False)
class Estimates:
    """What a model says of N cases. `Queue` describes the fields.

    `prices` are N×J, what each answer is expected to cost, where the log said what they had.
    `minutes` are N×(J+1), how long each is expected to take, or NaN. The last is the team's.
    """

    scores: np.ndarray
    values: np.ndarray
    class_probs: np.ndarray | None = None
    expert_probs: np.ndarray | None = None
    own_labels: np.ndarray | None = None
    shifts: np.ndarray | None = None
    prices: np.ndarray | None = None
    minutes: np.ndarray | None = None

    @classmethod
    def of_classes(cls, probs: np.ndarray, own_labels: np.ndarray | None = None) -> "Estimates":
        """From a classifier that has no scores for the experts."""
        return cls(np.log(np.maximum(probs, 1e-30)), probs, probs, own_labels=own_labels)

    def take(self, rows: np.ndarray) -> "Estimates":
        taken = {name: values[rows] for name, values in vars(self).items() if values is not None}
        return Estimates(**taken)
