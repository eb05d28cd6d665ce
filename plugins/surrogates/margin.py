"""Multiclass margin losses ψ, reduced to deferral as ψ(y, u) + Σ_j c_j ψ(K + j, u)."""

from collections.abc import Callable

import torch
from torch import Tensor

import l2d

from .terms import correct, pick, present, split, targets


class _Reduction(l2d.Surrogate):
    def __init__(self, phi: str | Callable[[Tensor], Tensor] = "hinge") -> None:
        super().__init__()
        self.phi = l2d.BinaryLoss.of(phi)
        self.takes_missing_answers = self._can_drop(phi)
        self.ranks_experts = self._keeps_order(phi)

    def _can_drop(self, phi: object) -> bool:
        """Whether leaving out an expert who did not answer keeps the optimum where it is."""
        return False

    def _keeps_order(self, phi: object) -> bool:
        """Whether the optimum orders all scores as their probabilities. The hinge ties some."""
        return phi != "hinge"


class WestonWatkins(_Reduction):
    """ψ(t, u) = Σ_{i≠t} φ(u_t − u_i), summed over the label and every expert who is right.

    Weston & Watkins (1999).

    phi: hinge, logistic, exponential or square. Logistic and exponential take missing answers.
    """

    def _can_drop(self, phi: object) -> bool:
        return phi in ("logistic", "exponential")

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        g, d = split(scores, answers)
        # One row of margins for the label and one for each expert, against every score.
        leaders = torch.cat([pick(g, labels)[:, None], d], 1)
        right = torch.nn.functional.pad(correct(labels, answers), (1, 0), value=True)
        pairs = right[:, :, None] & present(scores, answers)[:, None, :]
        margins = (leaders[:, :, None] - scores[:, None, :]) * pairs
        own = right.sum(1) * self.phi(scores.new_zeros(()))
        return (self.phi(margins) * pairs).sum((1, 2)) - own


class CrammerSinger(_Reduction):
    """ψ(t, u) = φ(u_t − max_{i≠t} u_i), summed over the label and every expert who is right.

    Crammer & Singer (2001).

    phi: hinge, logistic, exponential or square.
    """

    def _keeps_order(self, phi: object) -> bool:
        return False

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        top, where = scores.topk(2, dim=1)
        rival = top[:, :1].expand_as(scores).scatter(1, where[:, :1], top[:, 1:])
        right = targets(scores, labels, answers)
        return (self.phi((scores - rival) * right) * right).sum(1)


class LeeLinWahba(_Reduction):
    """ψ(t, u) = Σ_{i≠t} φ(−u_i) on centred scores, summed over the label and every right expert.

    Lee, Lin & Wahba (2004).

    phi: hinge, logistic, exponential or square.
    """

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        right = targets(scores, labels, answers).to(scores.dtype)
        times_rival = right.sum(1, keepdim=True) - right
        return (self.phi(scores.mean(1, keepdim=True) - scores) * times_rival).sum(1)
