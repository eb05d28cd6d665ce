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
        stacking = Stacking.fit([probs], labels, weights, least=1e-3)
        return cls(stacking.slopes[0], stacking.intercepts)


@dataclass(frozen=True)
class Stacking:
    """softmax(Σ_m slope_m · ln p_m + intercepts), which stacks an ensemble and calibrates it."""

    slopes: Sequence[float]
    intercepts: Sequence[float]

    def __call__(self, members: Sequence[np.ndarray]) -> np.ndarray:
        logs = (slope * _log(probs) for slope, probs in zip(self.slopes, members, strict=True))
        return softmax(sum(logs) + np.asarray(self.intercepts))

    @classmethod
    def fit(
        cls,
        members: Sequence[np.ndarray],
        labels: np.ndarray,
        weights: np.ndarray | None,
        least: float = 0,
        prior: tuple[float, float] | None = None,
    ) -> Self:
        """The most likely stacking of M sets of N×K probabilities, with no slope under `least`.

        `labels` are N classes or, where the class is hidden, the N×K likelihoods of what was seen.
        `prior` is the slope to expect, and that prior's precision.
        """
        from scipy.optimize import minimize

        logs = np.stack(list(map(_log, members)))
        (m, n, k), rows = logs.shape, np.arange(len(labels))
        weights = np.ones(n) if weights is None else weights / weights.mean()
        slope, precision = prior or (1 / m, _PRIOR)
        neutral = np.append(np.full(m, slope), np.zeros(k))

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            errors = softmax((x[:m, None, None] * logs).sum(0) + x[m:])
            seen = likelihoods_of(errors, labels) + 1e-300
            if labels.ndim == 1:
                errors[rows, labels] -= 1
            else:
                errors *= 1 - labels / seen[:, None]
            errors *= weights[:, None]
            gradient = np.append([(errors * each).sum() for each in logs], errors.sum(0))
            loss, pull = -weights @ np.log(seen), x - neutral
            return (loss + precision / 2 * pull @ pull) / n, (gradient + precision * pull) / n

        bounds = [(least, None)] * m + [(None, None)] * k
        x = minimize(objective, neutral, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10).x
        return cls(x[:m].tolist(), x[m:].tolist())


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


def likelihoods_of(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """N, the probability of each label, which may be hidden as in `Stacking.fit`."""
    if labels.ndim == 1:
        return probs[np.arange(len(labels)), labels]
    return np.einsum("nk,nk->n", probs, labels)


def _two_classes(probs: np.ndarray) -> np.ndarray:
    q = probs.reshape(-1).clip(0, 1)
    return np.column_stack([1 - q, q])


def _log(probs: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probs, FLOOR, dtype=np.float64))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
