"""Selective prediction's usual metric."""

import numpy as np

import l2d


class AURC(l2d.Metric):
    """The model's error on the cases that it keeps, averaged over every coverage.

    Cases are kept in order of confidence, and those of equal confidence together. Geifman,
    Uziel & El-Yaniv (2019). It measures how well confidence ranks errors, whatever the rule.
    """

    lower_is_better = True

    def measure(self, outcome: l2d.Outcome) -> float:
        _, level = np.unique(-outcome.queue.confidence, return_inverse=True)
        kept = np.bincount(level, outcome.weights)
        errors = np.bincount(level, outcome.weights * (outcome.queue.prediction != outcome.labels))
        return float(np.average(errors.cumsum() / kept.cumsum().clip(1e-300), weights=kept))
