"""A promise about the model's error on the cases it keeps."""

import math

import numpy as np
from scipy.special import bdtr

import l2d

from .unsure import defer_below

_STEPS = 100
_STARTS = 5
_WEIGHTED = (
    "guarantee counts errors among equally likely cases, and these are weighted. "
    "Train without --weight on a random sample, or use budget."
)


class Guarantee(l2d.DeferralRule):
    """Keep as many cases as possible while the model's error on them is at most `error`.

    Learn-then-Test (Angelopoulos et al., 2021) with exact binomial tests on the calibration split:
    thresholds are tested in a fixed order, from the most confident down, from five starting points
    that share the risk. The promise holds for cases drawn like the calibration cases.

    error: the largest share of kept cases that may be wrong.
    confidence: the probability, over calibration sets, that the promise holds.
    """

    fit_on = "calibration"

    def __init__(self, error: float, *, confidence: float = 0.95) -> None:
        if not (0 < error < 1 and 0 < confidence < 1):
            raise ValueError("error and confidence must lie between 0 and 1, as in guarantee:0.05.")
        self.error, self.confidence = error, confidence
        self.threshold: float | None = None
        self._cases = self._stranded = 0

    def validate(self, task: l2d.Task) -> None:
        if task.weighted:
            raise l2d.InputError(_WEIGHTED)

    def fit(self, queue: l2d.Queue, labels: np.ndarray, answers: np.ndarray) -> None:
        if len(queue) and np.ptp(queue.weights) > 0:
            raise l2d.InputError(_WEIGHTED)
        self._cases, self.threshold = len(queue), np.inf
        if self._cases < self._fewest:
            return
        order = np.argsort(-queue.confidence, kind="stable")
        ranked, errors = (
            queue.confidence[order],
            (queue.prediction != np.asarray(labels))[order].cumsum(),
        )
        # The candidates depend on the confidences alone, never on the labels.
        thresholds = ranked[np.linspace(self._fewest - 1, len(ranked) - 1, _STEPS).astype(int)]
        kept = np.searchsorted(-ranked, -thresholds, side="right")
        passed = bdtr(errors[kept - 1], kept, self.error) <= self._level
        for start in np.geomspace(1, _STEPS / 2, _STARTS).astype(int) - 1:
            if streak := int(np.cumprod(passed[start:]).sum()):
                self.threshold = min(self.threshold, float(thresholds[start + streak - 1]))

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        if self.threshold is None:
            raise l2d.InputError("Fit this rule on calibration cases first.")
        known = queue.class_probs is not None and queue.expert_probs is not None
        expert = defer_below(self.threshold, queue, queue.gains if known else queue.records)
        self._stranded = int(((queue.confidence < self.threshold) & (expert < 0)).sum())
        return l2d.Decisions(expert, queue.prediction)

    def notes(self) -> list[str]:
        promise = (
            f"an error of at most {100 * self.error:g}% on kept cases "
            f"with {100 * self.confidence:g}% confidence"
        )
        if self.threshold == np.inf:
            notes = [
                f"The {self._cases:,} calibration cases cannot support {promise}, so every case "
                f"is deferred. It takes at least {self._fewest:,} confident cases with no error: "
                "allow more error, or set more cases aside."
            ]
        else:
            notes = [f"The {self._cases:,} calibration cases support {promise}."]
        if self._stranded:
            notes.append(
                f"{self._stranded:,} cases found no expert and stay with the model. "
                "The promise does not cover them."
            )
        return notes

    @property
    def _level(self) -> float:
        return (1 - self.confidence) / _STARTS

    @property
    def _fewest(self) -> int:
        """The smallest number of cases that could pass a test."""
        return math.ceil(math.log(self._level) / math.log1p(-self.error))
