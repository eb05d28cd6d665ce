"""Whether the truths that are in can stand for all cases, or those of some classes came first."""

from dataclasses import dataclass

import numpy as np

from l2d.monitoring.sample import Sample

_LEAST_SKEW = 0.15  # In log-odds.
_MISSED_OTHERS = 3
_FEWEST_CASES = 30


def cases_settled(log: Sample, timed: bool) -> int:
    """How many of a log's first cases have truths that accuracy can be judged by.

    The later ones are left out a tenth at a time, since their truths may still be coming in. Where
    that would take over half of the log, none are settled.
    """
    feedback, n = log.held.feedback, len(log.labels)
    if (log.labels >= 0).all():
        return n
    weights = feedback.weights((log.labels >= 0).astype(float))
    assert weights is not None
    truths = _Truths(log.labels, weights, log.posterior(), feedback.reviewed)
    if not timed:
        return 0 if truths.skewed(slice(n)) else n
    for stop in (n * tenths // 10 for tenths in range(10, 4, -1)):
        lengths = [stop, *(stop >> i for i in range(1, 6) if stop >> i >= _FEWEST_CASES)]
        if not any(truths.skewed(slice(stop - length, stop)) for length in lengths):
            return stop
    return 0


@dataclass(frozen=True, eq=False)
class _Truths:
    """`weights` is 1 / the recorded audit propensity, or 1, and 0 for a case with no truth."""

    labels: np.ndarray
    weights: np.ndarray
    posterior: np.ndarray
    reviewed: np.ndarray

    def skewed(self, rows: slice) -> bool:
        """Whether the class of these cases bears on their having a truth.

        Two signs must agree. A class is commoner among the truths than their inputs and answers
        imply, which an audit that goes by those does not cause. And the cases that look like that
        class have a truth more often, which a real change does not cause.
        """
        labels, weights, posterior = self.labels[rows], self.weights[rows], self.posterior[rows]
        known = labels >= 0
        if known.all() or not known.any():
            return False
        first, *others = np.unique(labels[known])
        if not others and (1 - posterior[known, first]).sum() >= _MISSED_OTHERS:
            return True
        residuals = (labels[:, None] == np.arange(posterior.shape[1])) - posterior
        excess = weights @ residuals
        noise = np.maximum(*(weights**2 @ x for x in (residuals**2, posterior * (1 - posterior))))
        skew = _LEAST_SKEW * weights @ (posterior * (1 - posterior))
        is_off = abs(excess) > np.maximum(2 * np.sqrt(noise), skew)
        return bool((is_off & (np.sign(excess) * self._preference(rows) > 3)).any())

    def _preference(self, rows: slice) -> np.ndarray:
        """K, z-scores of how having a truth goes with each class's probability.

        Reviewed cases often get a truth more readily, so they are compared among themselves.
        """
        covariance, variance = np.zeros((2, self.posterior.shape[1]))
        for group in (self.reviewed[rows], ~self.reviewed[rows]):
            if group.any():
                weights, probs = self.weights[rows][group], self.posterior[rows][group]
                terms = (weights - weights.mean())[:, None] * (probs - probs.mean(0))
                covariance += terms.sum(0)
                variance += (terms**2).sum(0)
        return covariance / np.sqrt(variance + 1e-12)
