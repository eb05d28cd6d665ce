import torch
from torch import Tensor

import l2d


class Brier(l2d.Surrogate):
    """The squared distance from each score's sigmoid to whether that choice is right."""

    def forward(self, scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
        classes = torch.nn.functional.one_hot(labels, scores.shape[1] - answers.shape[1])
        right = torch.cat([classes, answers == labels[:, None]], 1)
        return (scores.sigmoid() - right).square().sum(1)
