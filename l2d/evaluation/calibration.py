"""How far probabilities can be believed, and rescaling those that cannot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from l2d.evaluation.cases import Cases
from l2d.parts.queue import Queue

FLOOR = 1e-6
BINS = 15
# A Gaussian prior of this precision holds the fit near "no change" where cases are few.
_PRIOR = 0.25


@dataclass(frozen=True)
class ClassScaling:
    """softmax(slope · ln p + intercepts): a temperature, and a shift for each class."""

    slope: float
    intercepts: Sequence[float]

    def __call__(self, probs: np.ndarray) -> np.ndarray:
        return _softmax(self.slope * _log(probs) + self.intercepts)

    @classmethod
    def fit(cls, probs: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> Self:
        """The most likely scaling of N×K probabilities."""
        from scipy.optimize import minimize

        logs, (n, k) = _log(probs), probs.shape
        weights = np.ones(n) if weights is None else weights / weights.mean()
        rows, neutral = np.arange(n), np.append(1.0, np.zeros(k))

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            errors = _softmax(x[0] * logs + x[1:])
            loss = -weights @ np.log(errors[rows, labels] + 1e-300)
            errors[rows, labels] -= 1
            errors *= weights[:, None]
            gradient = np.append((errors * logs).sum(), errors.sum(0))
            pull = x - neutral
            return (loss + _PRIOR / 2 * pull @ pull) / n, (gradient + _PRIOR * pull) / n

        bounds = [(1e-3, None)] + [(None, None)] * k
        x = minimize(objective, neutral, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10).x
        return cls(float(x[0]), x[1:].tolist())


@dataclass(frozen=True)
class ExpertScaling:
    """One slope and intercept on the log-odds of q, shared by the team."""

    scaling: ClassScaling

    def __call__(self, probs: np.ndarray) -> np.ndarray:
        return self.scaling(_two_classes(probs))[:, 1].reshape(probs.shape)

    @classmethod
    def fit(cls, probs: np.ndarray, cases: Cases) -> Self:
        case, expert = np.nonzero(cases.answers >= 0)
        if not len(case):
            return cls(ClassScaling(1.0, [0.0, 0.0]))
        right = (cases.answers[case, expert] == cases.labels[case]).astype(np.int64)
        weights = None if cases.weights is None else cases.weights[case]
        return cls(ClassScaling.fit(_two_classes(probs[case, expert]), right, weights))


def calibration_figures(queue: Queue, cases: Cases) -> dict[str, Any]:
    """Calibration error, Brier score and reliability bins of the probabilities that rules see."""
    figures: dict[str, Any] = dict.fromkeys(
        ("class_ece", "class_brier", "expert_ece", "expert_brier", "expert_probs_above_one")
    )
    figures["reliability"] = {"class": [], "expert": []}
    rows = np.arange(len(queue))
    if queue.class_probs is not None:
        probs, said = queue.class_probs, queue.prediction
        bins = reliability(probs[rows, said], said == cases.labels, queue.weights)
        squares = (probs**2).sum(1) - 2 * probs[rows, cases.labels] + 1
        figures["class_brier"] = float(np.average(squares, weights=queue.weights))
        figures["class_ece"], figures["reliability"]["class"] = _ece(bins), bins
    case, expert = np.nonzero(cases.answers >= 0)
    if queue.expert_probs is not None and len(case):
        q, weights = queue.expert_probs[case, expert].clip(0, 1), queue.weights[case]
        right = cases.answers[case, expert] == cases.labels[case]
        bins = reliability(q, right, weights)
        figures["expert_brier"] = float(np.average((q - right) ** 2, weights=weights))
        figures["expert_ece"], figures["reliability"]["expert"] = _ece(bins), bins
    if (learned := cases.estimates.expert_probs) is not None and learned.size:
        figures["expert_probs_above_one"] = float((learned > 1).mean())
    return figures


def reliability(
    probs: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> list[dict[str, float]]:
    """For each of 15 equal bins that is not empty: its share, mean probability and accuracy."""
    bins = np.clip((probs * BINS).astype(int), 0, BINS - 1)
    mass, said, seen = (np.bincount(bins, weights * each, BINS) for each in (1, probs, right))
    return [
        {"share": m / float(mass.sum()), "confidence": p / m, "accuracy": r / m}
        for m, p, r in zip(mass.tolist(), said.tolist(), seen.tolist(), strict=True)
        if m > 0
    ]


def _ece(bins: list[dict[str, float]]) -> float:
    return sum(each["share"] * abs(each["confidence"] - each["accuracy"]) for each in bins)


def _two_classes(probs: np.ndarray) -> np.ndarray:
    q = probs.reshape(-1).clip(0, 1)
    return np.column_stack([1 - q, q])


def _log(probs: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probs, FLOOR, dtype=np.float64))


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
