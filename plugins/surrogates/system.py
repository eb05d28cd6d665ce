"""The likelihood that the whole system is right. Neither loss is consistent."""

import torch
from torch import Tensor
from torch.nn import functional

import l2d

from .terms import correct, pick, split, targets


class Realizable(l2d.Surrogate):
    """−α ln(p_y + c · p_{K+1}) − (1 − α) ln π_y, for one expert.

    Mozannar et al. (2023). p is the softmax over all scores and π that over the class scores.

    alpha: the weight of the system's term, above 0 and at most 1.
    """

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        if not 0 < alpha <= 1:
            raise ValueError(f"alpha must be above 0 and at most 1, not {alpha:g}.")
        self.alpha = alpha

    def validate(self, task: l2d.Task) -> None:
        if task.n_experts != 1:
            raise l2d.InputError(
                f"realizable takes exactly one expert, and there are {task.n_experts}. "
                "Use lova or separate."
            )

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        right = scores.where(targets(scores, labels, answers), -torch.inf)
        system = scores.logsumexp(1) - right.logsumexp(1)
        classifier = functional.cross_entropy(split(scores, answers)[0], labels, reduction="none")
        return self.alpha * system + (1 - self.alpha) * classifier


class Mixture(l2d.Surrogate):
    """−ln(w_0 π_y + Σ_j w_j c_j), with the gate w = softmax(0, d).

    After Hemmer et al. (2022). `argmax` compares g_k − max g with d_j.
    """

    ranks_experts = False

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        g, d = split(scores, answers)
        model = pick(g.log_softmax(1), labels)[:, None]
        right = torch.cat([model, d.where(correct(labels, answers), -torch.inf)], 1)
        return functional.pad(d, (1, 0)).logsumexp(1) - right.logsumexp(1)

    def decision_values(self, scores: Tensor, task: l2d.Task) -> Tensor:
        g, d = scores[:, : task.n_classes], scores[:, task.n_classes :]
        return torch.cat([g - g.amax(1, keepdim=True), d], 1)
