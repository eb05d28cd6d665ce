"""Learning whom to ask, over a classifier that is fixed."""

import math

import torch
from torch import Tensor
from torch.nn import functional

import l2d

from .terms import correct, prices_of, split


class TwoStage(l2d.Surrogate):
    """Σ_i w_i Ψ(p_i) over the model and the experts, with p = softmax(max g, d).

    Mao, Mohri, Mohri & Zhong (2023), in its score-based form. w_i is 1 if choice i is right and 0
    if not, less its price. It needs a classifier that is given.

    A priced expert who is wrong has a negative weight, which would let the loss fall without bound.
    So in that term alone, p counts as at least a hundredth of an even share.

    q: picks the comp-sum loss Ψ(p) = (1 − p^q) / q. At 0 that is −ln p, the logistic loss, and at 1
        the absolute error, which takes no missing answers.
    """

    uses_step = True

    def __init__(self, q: float = 0.0) -> None:
        super().__init__()
        if not 0 <= q <= 1:
            raise ValueError(f"q must be between 0 and 1, not {q:g}.")
        self.q, self.takes_missing_answers = q, q < 1
        self.ranks_experts = q < 1

    def validate(self, task: l2d.Task) -> None:
        if not task.given_classifier:
            raise l2d.InputError(
                "two_stage learns only whom to ask, so it needs a classifier. Train one and give "
                "its run with --frozen, or give its probabilities with --model-probs."
            )

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor, step: l2d.Step) -> Tensor:
        g, d = split(scores, answers)
        top, said = g.max(1, keepdim=True)
        replies = torch.cat([said, answers], 1)
        prices = functional.pad(prices_of(step, scores), (1, 0))
        weights = (correct(labels, replies).to(g.dtype) - prices) * (replies >= 0)
        choices = torch.cat([top, d], 1)
        total = choices.where(replies >= 0, -torch.inf).logsumexp(1, keepdim=True)
        log_p = (choices - total).where(replies >= 0, 0)
        log_p = log_p.where(weights >= 0, log_p.clamp(min=math.log(0.01 / choices.shape[1])))
        psi = -(self.q * log_p).expm1() / self.q if self.q else -log_p
        return (weights * psi).sum(1)
