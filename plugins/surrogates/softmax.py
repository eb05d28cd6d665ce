"""Cross-entropy over classes and experts together."""

import torch
from torch import Tensor

import l2d

from .terms import correct, pick, present, split


class Softmax(l2d.Surrogate):
    """−ln p_y − Σ_j c_j ln p_{K+j}, where p is the softmax over all scores.

    Mozannar & Sontag (2020). Its estimate of q can exceed 1.

    alpha: for one expert, the weight of −ln p_y where the expert is right. At any value but 1
        the loss gives no probabilities.
    """

    takes_missing_answers = True

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        if not alpha >= 0:
            raise ValueError(f"alpha must be 0 or more, not {alpha:g}.")
        self.alpha = alpha
        self.gives_class_probs = self.gives_expert_probs = alpha == 1

    def validate(self, task: l2d.Task) -> None:
        if self.alpha != 1 and task.n_experts != 1:
            raise l2d.InputError(
                f"The alpha of softmax is defined for one expert, and there are {task.n_experts}. "
                "Leave it at 1, or use lova."
            )

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        total = scores.where(present(scores, answers), -torch.inf).logsumexp(1, keepdim=True)
        classes, experts = split(total - scores, answers)
        c = correct(labels, answers).to(scores.dtype)
        return (1 + (self.alpha - 1) * c.sum(1)) * pick(classes, labels) + (c * experts).sum(1)

    def class_probs(self, scores: Tensor, task: l2d.Task) -> Tensor:
        return scores[:, : task.n_classes].softmax(1)

    def expert_probs(self, scores: Tensor, task: l2d.Task) -> Tensor:
        g, d = scores[:, : task.n_classes], scores[:, task.n_classes :]
        return (d - g.logsumexp(1, keepdim=True)).clamp(max=80).exp()
