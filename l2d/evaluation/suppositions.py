"""Prediction-powered inference (Angelopoulos et al., 2023), for a log with a few truths.

A case's loss is worked out for each of its likeliest classes, and the beliefs foretell it from
those. The truths then only correct the mean of that, so it has no bias however wrong they are.
"""

from dataclasses import replace

import numpy as np

from l2d.core.parts.skill import normalised
from l2d.data.truths import drawn
from l2d.evaluation.contrast import Contrast, Errors, Guess

_MOST = 3
_DOUBT = 0.1  # The part of a belief that is taken for a guess, since people err together.


class Suppositions:
    """`labels` are L×N: each case's likeliest class, its second and so on.

    `likely` has each case's truth, or else a draw from its belief.
    """

    def __init__(self, beliefs: np.ndarray, truths: np.ndarray, audited: np.ndarray) -> None:
        likeliest = np.argsort(-beliefs, 1, kind="stable")[:, :_MOST]
        self.labels, self._known, self._audited = likeliest.T, truths >= 0, audited
        self.likely = np.where(self._known, truths, drawn(beliefs, np.random.default_rng(0)))
        self._beliefs = normalised(np.take_along_axis(beliefs, likeliest, 1).astype(float))
        self._doubted = (1 - _DOUBT) * self._beliefs + _DOUBT / len(self.labels)

    def powered(self, contrast: Contrast, supposed: np.ndarray) -> Contrast:
        """With what N×L `supposed` values foretell, and the errors that the audit may miss."""
        squares = (supposed - supposed[:, :1]) ** 2
        rate = (self._doubted * (squares > 1e-12)).sum(1)
        variance = (self._doubted * squares).sum(1) * (self._audited > 0)
        size = variance / np.maximum(rate, 1e-30) * self._unaudited_for_each(variance)
        erred = np.where(self._known, np.abs(contrast.estimate - supposed[:, 0]) > 1e-6, np.nan)
        missed = Errors.of(*(each[:, None] for each in (rate, size, np.ones(len(rate)), erred)))
        missed = replace(missed, expected=missed.expected * self._known[:, None])
        errors = [*contrast.errors, missed.times(np.ones((len(rate), 1)))]
        guess = Guess((self._beliefs * supposed).sum(1), self.deviations(supposed))
        return replace(contrast, guess=guess, errors=errors)

    def _unaudited_for_each(self, variance: np.ndarray) -> float:
        """How many cases an audited one stands for besides itself, among those that matter.

        Only the audited cases' own propensities are sure to be known.
        """
        possible = self._audited > 0
        told = self._known & possible & (variance > 0)
        rows = told if told.any() else possible
        stands_for = 1 / self._audited[rows]
        weights = variance[rows] * stands_for if told.any() else None
        return max(float(np.average(stands_for, weights=weights)) - 1, 0) if rows.any() else 0

    def deviations(self, supposed: np.ndarray) -> np.ndarray:
        """N, by how much the truth is expected to correct what N×L values foretell."""
        errors = supposed - (self._beliefs * supposed).sum(1, keepdims=True)
        return np.sqrt((self._doubted * errors**2).sum(1))
