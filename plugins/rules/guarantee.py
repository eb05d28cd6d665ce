"""A promise about the model's error on the cases it keeps."""

import math

import numpy as np
from scipy.special import betainc

import l2d

from .unsure import defer_below

_STEPS = 100
_STARTS = 5


class Guarantee(l2d.DeferralRule):
    """Keep as many cases as possible while the model's error on them is at most `error`.

    Learn-then-Test (Angelopoulos et al., 2021) with exact binomial tests on the calibration split:
    thresholds are tested in a fixed order, from the most confident down, from five starting points
    that share the risk. The promise holds for cases drawn like the calibration cases.

    On a log with no truth and one answer for each case, it bounds disagreement with the team.

    With weights or repeated ids, the tests count an effective number of cases. It assumes that
    the cases of one id err together, and that the heavy cases are those that err.

    error: the largest share of kept cases that may be wrong.
    confidence: the probability, over calibration sets, that the promise holds.
    label: promise only for the cases that the model gives this class, and keep all others. The
        precision of that class on kept cases is then at least 1 − `error`.
    """

    fit_on = "calibration"

    def __init__(self, error: float, *, confidence: float = 0.95, label: str | None = None) -> None:
        if not (0 < error < 1 and 0 < confidence < 1):
            raise ValueError("error and confidence must lie between 0 and 1, as in guarantee:0.05.")
        self.error, self.confidence, self.label = error, confidence, label
        self.threshold: float | None = None
        self._class: int | None = None
        self._cases = self._effective = self._stranded = 0
        self._fault = "error"

    def validate(self, task: l2d.Task) -> None:
        self._fault = "disagreement" if task.by_agreement else "error"
        if self.label is None:
            return
        spellings = [name.casefold() for name in task.classes]
        if self.label.casefold() not in spellings:
            raise l2d.InputError(
                f"guarantee names the class {self.label!r}. Choose from: {', '.join(task.classes)}."
            )
        self._class = spellings.index(self.label.casefold())

    def fit(self, queue: l2d.Queue, labels: np.ndarray, answers: np.ndarray) -> None:
        cases = np.flatnonzero(self._covered(queue))
        cases = cases[np.argsort(-queue.confidence[cases], kind="stable")]
        self._cases, self.threshold = len(cases), np.inf
        self._effective = round(_effective_size(queue, cases))
        if self._effective >= self._fewest:
            self.threshold = self._lowest_threshold(queue, cases, np.asarray(labels))
        self.promise = l2d.Promise(self.error, self.threshold, self._class)

    def _lowest_threshold(self, queue: l2d.Queue, cases: np.ndarray, labels: np.ndarray) -> float:
        """`cases` are in order, from the most confident."""
        ranked, wrong = queue.confidence[cases], (queue.prediction != labels)[cases]
        # The candidates depend on the confidences alone, never on the labels.
        first = min(math.ceil(self._fewest * len(cases) / self._effective), len(cases)) - 1
        thresholds = ranked[np.linspace(first, len(cases) - 1, _STEPS).astype(int)]
        passed = []
        for kept in np.searchsorted(-ranked, -thresholds, side="right"):
            size = _effective_size(queue, cases[:kept])
            errors = size * np.average(wrong[:kept], weights=queue.weights[cases[:kept]])
            # The binomial distribution function, for counts that need not be whole.
            passed.append(betainc(size - errors, errors + 1, 1 - self.error) <= self._level)
        lowest = np.inf
        for start in np.geomspace(1, _STEPS / 2, _STARTS).astype(int) - 1:
            if streak := int(np.cumprod(passed[start:]).sum()):
                lowest = min(lowest, float(thresholds[start + streak - 1]))
        return lowest

    def _covered(self, queue: l2d.Queue) -> np.ndarray:
        if self.label is not None and self._class is None:
            raise l2d.InputError("Call validate(task) first, which finds the class of this label.")
        return np.ones(len(queue), bool) if self._class is None else queue.prediction == self._class

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        if self.threshold is None:
            raise l2d.InputError("Fit this rule on calibration cases first.")
        known = queue.class_probs is not None and queue.expert_probs is not None
        thresholds = np.where(self._covered(queue), self.threshold, -np.inf)
        expert = defer_below(thresholds, queue, queue.gains if known else queue.case_records)
        self._stranded = int(((queue.confidence < thresholds) & (expert < 0)).sum())
        return l2d.Decisions(expert, queue.prediction)

    def notes(self) -> list[str]:
        called = "" if self.label is None else f" that the model calls {self.label!r}"
        promise = (
            f"at most {100 * self.error:g}% {self._fault} on kept cases{called} "
            f"with {100 * self.confidence:g}% confidence"
        )
        cases = f"The {self._cases:,} calibration cases"
        if self._effective < self._cases:
            cases += f", which count as {self._effective:,} for their weights and ids,"
        if self.threshold == np.inf:
            notes = [
                f"{cases} cannot support {promise}, so every such case is deferred. It takes at "
                f"least {self._fewest:,} confident cases with no {self._fault}: allow more, or set "
                "more cases aside."
            ]
        else:
            notes = [f"{cases} support {promise}."]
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


def _effective_size(queue: l2d.Queue, cases: np.ndarray) -> float:
    """Their total weight, in ids of the typical heavy one. With equal ids it is their number."""
    weights = np.bincount(queue.units[cases], queue.weights[cases])
    return float(weights.sum() * (weights**2).sum() / (weights**3).sum()) if len(cases) else 0.0
