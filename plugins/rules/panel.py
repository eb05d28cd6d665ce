"""A vote of a fixed number."""

import numpy as np

import l2d

from .voting import merits, poll, ranks


class Panel(l2d.DeferralRule):
    """The best-scored of the model and the experts vote, and the best voter breaks a tie.

    Two-stage top-k deferral (Montreuil, Carlier, Ng & Ooi, 2025). The model has one seat, at its
    top class's score. It compares scores, so `panel:1` is `argmax`, and prices count only through
    the loss. Where scores single out only the best, as `picce`'s do, η and q fill the other seats.

    size: how many vote.
    """

    combines = True
    _scores_rank, _by_chance = True, False

    def __init__(self, size: int = 3) -> None:
        if size < 1:
            raise ValueError(f"size must be 1 or more, such as 3, not {size}.")
        self.size = self.most = size

    def validate(self, task: l2d.Task) -> None:
        self._scores_rank = task.ranks_experts or self.size == 1

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        values = queue.values
        self._by_chance = not self._scores_rank and queue.class_probs is None
        if not self._scores_rank and queue.class_probs is not None:
            is_best = values == values.max(1, keepdims=True)
            values = np.where(is_best, np.inf, np.hstack([queue.class_probs, queue.expert_probs]))
        labels = self._labels(queue, values[:, : queue.n_classes])
        merit = merits(queue, values, own=labels.shape[1])
        rank = ranks(merit, own=labels.shape[1])
        return poll(queue, labels, (rank < self.size) & (merit > -np.inf), rank)

    def notes(self) -> list[str]:
        note = (
            "This loss singles out only the best choice, so the panel's other seats are filled "
            "almost by chance. Train with one that ranks them all, such as ova or one_stage."
        )
        return [note] if self._by_chance else []

    def _labels(self, queue: l2d.Queue, classes: np.ndarray) -> np.ndarray:
        """The labels that compete for a seat, best first."""
        return queue.top_class[:, None]


class OpenPanel(Panel):
    """The best-scored of all labels and experts vote, and the best voter breaks a tie.

    One-stage top-k deferral (Montreuil et al., 2025). A label with a seat votes for itself and
    costs nothing, so a likely second label keeps a weak expert out. It is otherwise `panel`.

    size: how many vote.
    """

    def _labels(self, queue: l2d.Queue, classes: np.ndarray) -> np.ndarray:
        is_top = np.arange(queue.n_classes) == queue.top_class[:, None]
        return np.where(is_top, -np.inf, -classes).argsort(1, kind="stable")[:, : self.size]
