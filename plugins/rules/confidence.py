"""The baseline that every learned rule has to beat."""

import numpy as np

import l2d

from .unsure import defer_below


class Confidence(l2d.DeferralRule):
    """Defer below a threshold on the model's confidence, to the expert with the best record.

    threshold: by default, the one with the lowest cost on the validation cases.
    """

    def __init__(self, threshold: float | None = None) -> None:
        self.fit_on = "validation" if threshold is None else None
        self.threshold = threshold

    def fit(self, queue: l2d.Queue, labels: np.ndarray, answers: np.ndarray) -> None:
        labels, answers = np.asarray(labels), np.asarray(answers)
        expert = defer_below(np.inf, queue, queue.case_records)
        cases = np.flatnonzero(expert >= 0)
        cases = cases[np.argsort(queue.confidence[cases], kind="stable")]
        final = queue.prediction.copy()
        final[cases] = answers[cases, expert[cases]]
        saved = queue.error_costs(labels, queue.prediction) - queue.error_costs(labels, final)
        saved = queue.weights[cases] * (saved[cases] - queue.case_prices[cases, expert[cases]])
        confidence = queue.confidence[cases]
        # The threshold at position i defers the first i cases, and cannot part equal confidences.
        thresholds = np.append(confidence, np.inf)
        total = np.append(0, saved.cumsum())
        total[1:][thresholds[1:] == thresholds[:-1]] = -np.inf
        best = int(total.argmax())
        self.threshold = float(thresholds[best]) if best else -np.inf

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        if self.threshold is None:
            raise l2d.InputError("Fit this rule first, or give a threshold: confidence:0.8.")
        return l2d.Decisions(
            defer_below(self.threshold, queue, queue.case_records), queue.prediction
        )
