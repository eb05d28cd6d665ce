"""Calibration: rescaling probabilities that cannot be believed as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from l2d.data.cases import take
from l2d.data.heldout import HeldOut

FLOOR = 1e-6
# A Gaussian prior of this precision holds the fit near "no change" where cases are few.
_PRIOR = 0.25


@dataclass(frozen=True)
class ClassScaling:
    """softmax(slope · ln p + intercepts): a temperature, and a shift for each class."""

    slope: float
    intercepts: Sequence[float]

    def __call__(self, probs: np.ndarray) -> np.ndarray:
        return softmax(self.slope * _log(probs) + self.intercepts)

    @classmethod
    def fit(cls, probs: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> Self:
        """The most likely scaling of N×K probabilities."""
        from scipy.optimize import minimize

        logs, (n, k) = _log(probs), probs.shape
        weights = np.ones(n) if weights is None else weights / weights.mean()
        rows, neutral = np.arange(n), np.append(1.0, np.zeros(k))

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            errors = softmax(x[0] * logs + x[1:])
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
    def fit(cls, probs: np.ndarray, held: HeldOut) -> Self:
        """From the answers of the experts whom N×J `probs` covers."""
        said = held.feedback.said[:, : probs.shape[1]]
        case, expert = np.nonzero(said >= 0)
        if not len(case):
            return cls(ClassScaling(1.0, [0.0, 0.0]))
        right = (said[case, expert] == held.feedback.labels[case]).astype(np.int64)
        weights = take(held.cases.weights, case)
        return cls(ClassScaling.fit(_two_classes(probs[case, expert]), right, weights))


def _two_classes(probs: np.ndarray) -> np.ndarray:
    q = probs.reshape(-1).clip(0, 1)
    return np.column_stack([1 - q, q])


def _log(probs: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probs, FLOOR, dtype=np.float64))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
