"""One binary problem for each class and each expert."""

from collections.abc import Callable

import torch
from torch import Tensor

import l2d

from .terms import present, targets


class OvA(l2d.Surrogate):
    """φ(g_y) + Σ_{k≠y} φ(−g_k) + Σ_j [c_j φ(d_j) + (1 − c_j) φ(−d_j)].

    Verma & Nalisnick (2022), and Verma et al. (2023) for several experts.

    phi: logistic, exponential, square or hinge. The hinge gives no probabilities.
    """

    takes_missing_answers = True
    alpha = 0.0

    def __init__(self, phi: str | Callable[[Tensor], Tensor] = "logistic") -> None:
        super().__init__()
        self.phi = l2d.BinaryLoss.of(phi)
        self.gives_class_probs = self.gives_expert_probs = self.phi.inverse_link is not None
        self.ranks_experts = self.gives_expert_probs

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        signs = targets(scores, labels, answers).to(scores.dtype) * 2 - 1
        counted = present(scores, answers).to(scores.dtype)
        # An absent score is zeroed first, so that even an overflowing φ leaves no trace of it.
        terms = self.phi(scores * (signs * counted))
        return (terms * self._weights(counted, labels, answers)).sum(1)

    def _weights(self, counted: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        return counted

    def class_probs(self, scores: Tensor, task: l2d.Task) -> Tensor:
        """η_k = Q_k / (Q_k + (1 − Q_k)(1 + α a_k)), where Q_k is the inverse link of g_k."""
        leveraged = self._probs(scores[:, : task.n_classes])
        return leveraged / (leveraged + (1 - leveraged) * self._leverage(scores, task))

    def expert_probs(self, scores: Tensor, task: l2d.Task) -> Tensor:
        return self._probs(scores[:, task.n_classes :])

    def class_scores(self, probs: Tensor, task: l2d.Task) -> Tensor:
        raised = probs * self._leverage(probs, task)
        leveraged = (raised / (raised + 1 - probs)).clamp(max=1 - 1e-7)
        return self.phi.link(leveraged) if self.phi.link else 2 * leveraged - 1

    def _probs(self, scores: Tensor) -> Tensor:
        if self.phi.inverse_link is None:
            raise l2d.InputError("This phi gives no probabilities. Use phi=logistic.")
        return self.phi.inverse_link(scores)

    def _leverage(self, like: Tensor, task: l2d.Task) -> Tensor | float:
        """1 + α a_k, the factor by which the optimum overstates the odds of class k (theorem 1)."""
        if not (self.alpha and task.n_experts):
            return 1.0
        if task.team_accuracy is None:
            raise l2d.InputError(
                "Removing the leverage needs the experts' accuracy on each class. "
                "Make the task with l2d.Task.from_answers(n_classes, labels, answers)."
            )
        return 1 + self.alpha * like.new_tensor(task.team_accuracy)


class LOvA(OvA):
    """`ova` + α · c̄ · φ(g_y), where c̄ is the share of the case's answers that are right.

    Ter Steege (2023), equation 7, which has one expert; c̄ extends it to teams. Its class
    probabilities have the leverage removed.

    alpha: the leverage, 0 or more. At 0 this is `ova`.
    phi: logistic, exponential, square or hinge. The hinge gives no probabilities.
    """

    def __init__(
        self, alpha: float = 1.0, *, phi: str | Callable[[Tensor], Tensor] = "logistic"
    ) -> None:
        super().__init__(phi)
        if not alpha >= 0:
            raise ValueError(f"alpha must be 0 or more, not {alpha:g}.")
        self.alpha = alpha

    def _weights(self, counted: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        right = (answers == labels[:, None]).sum(1, keepdim=True, dtype=counted.dtype)
        share = right / (answers >= 0).sum(1, keepdim=True).clamp(min=1)
        return torch.scatter_add(counted, 1, labels[:, None], self.alpha * share)
