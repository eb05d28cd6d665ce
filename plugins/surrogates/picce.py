"""Pick the confident and correct expert."""

import torch
from torch import Tensor
from torch.nn import functional

import l2d

from .terms import correct, pick, split


class PiCCE(l2d.Surrogate):
    """−ln p_y − ln p_{K+j}, where j has the highest score among the experts who are right.

    Liu, Cao, Feng, An & Ong (2026). p is the softmax over all scores, and the second term goes if
    nobody is right. So a team weighs on the classifier no more than one expert does. A score
    stands for the probability that its expert is the first who is right, which is not q.

    base: softmax, or ova for logistic one-vs-all with the same two targets.
    """

    gives_class_probs = True
    ranks_experts = False

    def __init__(self, base: str = "softmax") -> None:
        super().__init__()
        if base not in ("softmax", "ova"):
            raise ValueError(f"base must be softmax or ova, not {base!r}.")
        self.base = base

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        g, d = split(scores, answers)
        c = correct(labels, answers)
        anyone = c.any(1)
        # The padding gives a team of none something to take the maximum of.
        best = functional.pad(d.where(c, -torch.inf), (0, 1), value=-torch.inf).amax(1)
        chosen = pick(g, labels) + best.where(anyone, 0)
        if self.base == "ova":
            return functional.softplus(scores).sum(1) - chosen  # since φ(v) − φ(−v) = −v
        return (1 + anyone) * scores.logsumexp(1) - chosen

    def class_probs(self, scores: Tensor, task: l2d.Task) -> Tensor:
        g = scores[:, : task.n_classes]
        return g.sigmoid() if self.base == "ova" else g.softmax(1)

    def class_scores(self, probs: Tensor, task: l2d.Task) -> Tensor:
        return probs.logit(1e-7) if self.base == "ova" else probs.log()
