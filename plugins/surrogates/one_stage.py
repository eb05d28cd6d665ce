"""One ranking of labels and experts, for a panel of any size."""

from torch import Tensor
from torch.nn import functional

import l2d

from .terms import prices_of, targets


class OneStage(l2d.Surrogate):
    """−Σ_j (Σ_{i≠j} μ_i) ln p_j over all labels and experts, with p the softmax over all scores.

    One-stage top-k deferral (Montreuil et al., 2025). μ_i is 1 if choice i is wrong and 0 if not,
    plus its price. The scores rank all choices by expected cost, so one run serves `open_panel` of
    every size.
    """

    uses_step = True

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor, step: l2d.Step) -> Tensor:
        prices = functional.pad(prices_of(step, scores), (step.task.n_classes, 0))
        costs = prices + ~targets(scores, labels, answers)
        others = costs.sum(1, keepdim=True) - costs
        return -(others * scores.log_softmax(1)).sum(1)
