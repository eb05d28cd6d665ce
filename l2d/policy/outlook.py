"""A cascade's first step: what asking an expert opens up, beyond the answer itself."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from l2d.core.parts.annotators import AnnotatorModel, logit, sigmoid
from l2d.core.parts.queue import Queue


@dataclass(frozen=True, eq=False)
class Outlook:
    """One step ahead, for N cases, J experts and B levels of confidence.

    level_probs: N×J×B, that a first expert reports each level, or 0 where an answer is in already.
    gains: N×J×B×J, what going on to a second expert then saves, after prices.
    """

    level_probs: np.ndarray
    gains: np.ndarray

    @classmethod
    def of(cls, queue: Queue, annotators: AnnotatorModel, price: float) -> Self:
        """It takes a second answer to replace the first. Weighing the two can only do better."""
        assert annotators.hints is not None
        right = np.clip(queue.expert_probs, 0, 1)
        level_probs, first = annotators.by_level(right)
        second = sigmoid(logit(right)[:, None, None] + annotators.hints).astype(np.float32)
        k, stake = queue.n_classes, queue.case_costs.sum((1, 2))[:, None, None]
        stake = stake / (k * (k - 1))  # The mean cost of an error.
        errs = np.minimum((1 - first) * stake, (1 - queue.confidence)[:, None, None])
        gains = errs[..., None] - (1 - second) * stake[..., None]
        gains -= (queue.case_prices + price)[:, None, None]
        another = ~np.eye(queue.n_experts, dtype=bool)
        may = (queue.available & (queue.capacities >= 1))[:, None] & another
        unasked = (queue.answers == -1).all(1)[:, None, None]
        gains = np.where(may[:, :, None], gains, -np.inf).astype(np.float32)
        return cls(level_probs * unasked, gains)

    def ahead(self, charges: np.ndarray, bills: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """N×J twice: what the step after each first expert is expected to gain, and to cost."""
        net = self.gains - charges[:, None, None].astype(np.float32)
        second = net.argmax(3)
        gain = np.take_along_axis(net, second[..., None], 3)[..., 0].clip(0)
        bill = bills[np.arange(len(bills))[:, None, None], second] * (gain > 0)
        return (self.level_probs * gain).sum(2), (self.level_probs * bill).sum(2)
