"""A loss, or the difference of two, case by case, and its 95% interval over any of the cases.

A sample that missed the rare, heavy errors shows both a low mean and a low variance. So the
variance is taken to be at least what the model expects of errors, at the rate that was seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from l2d.evaluation.intervals import interval

_LEAST_DOUBT = 0.05  # Of the mean doubt, for any case.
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


class Guess(NamedTuple):
    """Each case's estimate as its answers and inputs foretell it, and how far off that may be."""

    value: np.ndarray
    doubt: np.ndarray


@dataclass(frozen=True, eq=False)
class Contrast:
    """For each of N cases: an unbiased `estimate`, which needs a truth, and a part that is `known`.

    weights, truth_weights: how many cases each one stands for, of all and of those with a truth.
    below, above: how far the estimate may be off where the log cannot test it.
    kind: an error rate gets Wilson's allowance too, and an unseen error can only raise a cost.
    guess: where there is one, the truths only correct it.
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
    guess: Guess | None = None

    def mean(self, rows: np.ndarray | None = None) -> Measured:
        """Over these cases, of which at least one has a truth, or over all."""
        rows = np.arange(len(self.weights)) if rows is None else rows
        shares = self.weights[rows] / self.weights[rows].sum()
        told = rows[self.truth_weights[rows] > 0]
        weights = self.truth_weights[told] / self.truth_weights[told].sum()
        least = sum(each.least_variance(rows, shares) for each in self.errors)
        jump, floors = float(self.kind == "rate"), (0 if self.kind == "cost" else least, least)
        if self.guess is None:
            value = float(weights @ self.estimate[told] + shares @ self.known[rows])
            values = (self.estimate + self.known)[told]
            spread_over = weights
            units = self.units[told]
        else:
            values = self._corrected(rows, shares, weights)
            spread_over = shares
            units = self.units[rows]
            value = float(shares @ values)
        centred = values - spread_over @ values
        ends = interval(centred, spread_over, units, jump, jump, least=floors)
        if ends is None:
            return Measured(value, None, None)
        low, high = value + ends[0], value + ends[1]
        unknown = float(weights @ self.below[told]), float(weights @ self.above[told])
        return Measured(value, [low, high], [low - unknown[0], high + unknown[1]])

    def _corrected(self, rows: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each case's part in the guess as the truths correct it, which is a ratio estimate.

        The correction is spread as the guesses are in doubt, so a case on which nothing turns adds
        no noise, however many it stands for.
        """
        assert self.guess is not None
        guess = self.guess.value[rows]
        doubt = self.guess.doubt[rows]
        told = self.truth_weights[rows] > 0
        doubt = doubt + (_LEAST_DOUBT * shares @ doubt or 1)
        errors, audited = self.estimate[rows[told]] - guess[told], weights @ doubt[told]
        slope = weights @ errors / audited
        values = guess + self.known[rows] + slope * doubt
        scale = np.clip(shares @ doubt / audited, 1, 2)  # An audit that missed the doubt says less.
        values[told] += scale * weights / shares[told] * (errors - slope * doubt[told])
        return values
