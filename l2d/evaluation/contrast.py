"""A loss, or the difference of two, case by case, and its 95% interval over any of the cases.

A sample that missed the rare, heavy errors shows both a low mean and a low variance. So the
variance is taken to be at least what the model expects of errors, at the rate that was seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from l2d.evaluation.intervals import interval

_UNSEEN = 3  # Errors that are added to those that were seen, as in Agresti and Coull's interval.


@dataclass(frozen=True)
class Measured:
    """An estimate. `sampling` covers sampling error, and `interval` unsupported cases too."""

    value: float
    sampling: list[float] | None
    interval: list[float] | None


@dataclass(frozen=True, eq=False)
class Errors:
    """One source of errors, the model's or the experts', for each case.

    expected, seen: the squared surprises that the model expects the log to show, and that it does.
    variance: what these errors add to the variance of the case's estimate, by the model.
    most: the same if each were as likely as not.
    """

    expected: np.ndarray
    seen: np.ndarray
    variance: np.ndarray
    most: np.ndarray

    @classmethod
    def of(
        cls, rate: np.ndarray, size: np.ndarray, propensity: np.ndarray, erred: np.ndarray
    ) -> "Errors":
        """From N×J each: an error's probability and squared cost, the propensity that the log
        shows it, and whether it happened, or NaN."""
        spread, counts = rate * (1 - rate), (size > 0) & (propensity > 0)
        weighted = np.where(counts, size / np.where(counts, propensity, 1), 0)
        expected, seen = spread * propensity * counts, np.nan_to_num(erred - rate) ** 2 * counts
        parts = expected, seen, weighted * spread, weighted / 4
        return cls(*(part.astype(np.float32) for part in parts))

    def times(self, shares: np.ndarray) -> "Errors":
        """From N×J to N: those of a loss in which each of the J has this share."""
        counts, squares = (shares != 0).astype(np.float32), np.square(shares, dtype=np.float32)
        pairs = zip(vars(self).values(), (counts, counts, squares, squares), strict=True)
        return Errors(*(np.einsum("nj,nj->n", *pair).astype(float) for pair in pairs))

    def least_variance(self, rows: np.ndarray, shares: np.ndarray) -> float:
        factor = (self.seen[rows].sum() + _UNSEEN) / max(self.expected[rows].sum(), 1e-12)
        return float(shares**2 @ np.minimum(factor * self.variance[rows], self.most[rows]))


@dataclass(frozen=True, eq=False)
class Contrast:
    """For each of N cases: an unbiased `estimate`, which needs a truth, and a part that is `known`.

    weights, truth_weights: how many cases each one stands for, of all and of those with a truth.
    below, above: how far the estimate may be off where the log cannot test it.
    kind: an error rate gets Wilson's allowance too, and an unseen error can only raise a cost.
    guess: for every case, the estimate as its answers and inputs foretell it.
    """

    estimate: np.ndarray
    known: np.ndarray
    weights: np.ndarray
    truth_weights: np.ndarray
    units: np.ndarray
    below: np.ndarray
    above: np.ndarray
    errors: Sequence[Errors]
    kind: Literal["rate", "cost", "gain"] = "gain"
    guess: np.ndarray | None = None

    def mean(self, rows: np.ndarray | None = None) -> Measured:
        """Over these cases, of which at least one has a truth, or over all."""
        rows = np.arange(len(self.weights)) if rows is None else rows
        shares, told = (
            self.weights[rows] / self.weights[rows].sum(),
            rows[self.truth_weights[rows] > 0],
        )
        weights = self.truth_weights[told] / self.truth_weights[told].sum()
        least = sum(each.least_variance(rows, shares) for each in self.errors)
        jump, floors = float(self.kind == "rate"), (0 if self.kind == "cost" else least, least)
        if self.guess is None:
            value = float(weights @ self.estimate[told] + shares @ self.known[rows])
            values = (self.estimate + self.known)[told]
            ends = interval(
                values - weights @ values, weights, self.units[told], jump, jump, 1, floors
            )
        else:
            values, errors = (self.guess + self.known)[rows], (self.estimate - self.guess)[told]
            value = float(shares @ values + weights @ errors)
            corrected = self.truth_weights[rows] > 0
            values[corrected] += weights / shares[corrected] * (errors - weights @ errors)
            ends = interval(
                values - shares @ values, shares, self.units[rows], jump, jump, 1, (least, least)
            )
        if ends is None:
            return Measured(value, None, None)
        low, high = value + ends[0], value + ends[1]
        unknown = float(weights @ self.below[told]), float(weights @ self.above[told])
        return Measured(value, [low, high], [low - unknown[0], high + unknown[1]])
