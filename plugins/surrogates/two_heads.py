"""Cross-entropy for the classes, and a binary cross-entropy for each expert."""

import torch
from torch import Tensor
from torch.nn import functional

import l2d

from .terms import correct, split


class _TwoHeads(l2d.Surrogate):
    gives_class_probs = gives_expert_probs = takes_missing_answers = True

    def _logits(self, g: Tensor, d: Tensor) -> Tensor:
        """The log-odds that each expert is right."""
        raise NotImplementedError

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        g, d = split(scores, answers)
        c = correct(labels, answers).to(scores.dtype)
        experts = functional.binary_cross_entropy_with_logits(
            self._logits(g, d), c, reduction="none"
        )
        classes = functional.cross_entropy(g, labels, reduction="none")
        return classes + (experts * (answers >= 0)).sum(1)

    def class_probs(self, scores: Tensor, task: l2d.Task) -> Tensor:
        return scores[:, : task.n_classes].softmax(1)

    def expert_probs(self, scores: Tensor, task: l2d.Task) -> Tensor:
        return self._logits(scores[:, : task.n_classes], scores[:, task.n_classes :]).sigmoid()


class Separate(_TwoHeads):
    """−ln π_y + Σ_j BCE(σ(d_j), c_j), where π is the softmax over the class scores.

    Raghu et al. (2019). The two kinds of score share no scale, so `argmax` compares η and q.
    """

    def _logits(self, g: Tensor, d: Tensor) -> Tensor:
        return d

    def decision_values(self, scores: Tensor, task: l2d.Task) -> Tensor:
        return torch.cat([self.class_probs(scores, task), self.expert_probs(scores, task)], 1)


class AsymmetricSoftmax(_TwoHeads):
    """−ln π_y + Σ_j BCE(σ(z_j), c_j), with z_j = d_j − ln Σ_{k≠argmax g} exp g_k.

    Cao et al. (2023). The scores keep one scale, and q stays within [0, 1].
    """

    def _logits(self, g: Tensor, d: Tensor) -> Tensor:
        rivals = g.scatter(1, g.argmax(1, keepdim=True), -torch.inf)
        return d - rivals.logsumexp(1, keepdim=True)
