"""A vote of as many experts as it takes to include those who are right."""

import numpy as np

import l2d

from .voting import merits, poll, ranks


class Conformal(l2d.DeferralRule):
    """Put each case that `argmax` defers to the vote of a conformal set of experts.

    Verma, Barrejón & Nalisnick (2023). Experts join in order of q while their sum of q stays within
    a threshold, and the first always does. The threshold comes from the deferred calibration cases,
    so that the set holds every expert who is right with probability 1 − `alpha` or more. That is a
    mean over deferred cases and calibration sets, and no promise that the vote is right.

    alpha: the probability that the set leaves out an expert who is right.
    """

    needs_probs = True
    combines = True
    fit_on = "calibration"

    def __init__(self, alpha: float = 0.1) -> None:
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1, as in conformal:0.1, not {alpha:g}.")
        self.alpha = alpha
        self.threshold: float | None = None
        self._cases, self._partial, self._limited = 0, False, False

    def validate(self, task: l2d.Task) -> None:
        self.most = max(task.n_experts, 1)

    def fit(self, queue: l2d.Queue, labels: np.ndarray, answers: np.ndarray) -> None:
        entry = _entry_levels(queue)
        deferred = np.isfinite(entry).any(1)
        right = (np.asarray(answers) == np.asarray(labels)[:, None]) & np.isfinite(entry)
        needed = entry.max(1, where=right, initial=0)[deferred]
        order, weights = needed.argsort(), queue.weights[deferred]
        # A new case counts as one more, of the largest weight, that needs every expert.
        wanted = (1 - self.alpha) * (weights.sum() + weights.max(initial=0))
        enough = np.searchsorted(weights[order].cumsum(), wanted * (1 - 1e-12))
        self.threshold = float(np.append(needed[order], np.inf)[enough])
        self._cases, self._partial = len(needed), not np.isfinite(entry[deferred]).all()

    def members(self, queue: l2d.Queue) -> np.ndarray:
        """N×J, who is in each case's set. A case that the model keeps has nobody."""
        if self.threshold is None:
            raise l2d.InputError("Fit this rule on calibration cases first.")
        entry = _entry_levels(queue)
        return np.isfinite(entry) & (entry <= self.threshold)

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        self._limited = bool(np.isfinite(queue.capacities).any())
        seated = np.pad(self.members(queue), ((0, 0), (1, 0)))
        rank = ranks(np.pad(queue.expert_probs, ((0, 0), (1, 0))))
        return poll(queue, queue.top_class[:, None], seated, rank)

    def notes(self) -> list[str]:
        cases = f"The {self._cases:,} deferred calibration cases"
        promise = f"sets that hold every right expert {100 * (1 - self.alpha):g}% of the time"
        notes = [f"{cases} support {promise}."]
        if self.threshold == np.inf:
            notes = [
                f"{cases} are too few for {promise}, so every expert is asked. Raise alpha, or set "
                "more cases aside."
            ]
        elif self._partial:
            notes.append(
                "Not every expert answered those cases, so this holds only where as few are "
                "available. Have the whole team answer the calibration cases."
            )
        if self._limited:
            notes.append("An expert with no place left is not asked, even if in the set.")
        return notes


def _entry_levels(queue: l2d.Queue) -> np.ndarray:
    """N×J, the least threshold at which each expert is in the set, or ∞ if at none."""
    merit = merits(queue, queue.values)
    candidate = (merit[:, 1:] > -np.inf) & (ranks(merit)[:, :1] > 0)
    order = np.where(candidate, -queue.expert_probs, np.inf).argsort(1, kind="stable")
    total = np.take_along_axis(queue.expert_probs.clip(0, 1), order, 1).cumsum(1, dtype=float)
    total[:, :1] = 0
    return np.where(candidate, np.take_along_axis(total, order.argsort(1), 1), np.inf)
