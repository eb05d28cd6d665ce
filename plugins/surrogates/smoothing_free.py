"""Prices in the loss, without the label smoothing that they usually bring."""

from torch import Tensor
from torch.nn import functional

import l2d

from .terms import correct, pick, prices_of, split


class SmoothingFree(l2d.Surrogate):
    """ψ_y + (m − 1) min_k ψ_k + Σ_j (m − cost_j) ψ_{K+j}, where ψ is −ln softmax over all scores.

    Liu, Cao, Zhang, Feng & An (2024), who have one expert. cost_j = price_j + 1 − c_j, and m is the
    largest of these and 1. The cost-sensitive `softmax` has Σ_k ψ_k in place of the minimum, which
    smooths the labels. Prices come from the roster. With none, this is `softmax`.
    """

    uses_step = True

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor, step: l2d.Step) -> Tensor:
        classes, experts = split(-scores.log_softmax(1), answers)
        costs = prices_of(step, scores) + ~correct(labels, answers)
        most = functional.pad(costs, (1, 0), value=1).amax(1)
        saved = most[:, None] - costs
        return pick(classes, labels) + (most - 1) * classes.amin(1) + (saved * experts).sum(1)
