"""What a loss may know of a batch besides its scores, labels and answers."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from l2d.core.parts.task import Task


@dataclass(frozen=True, kw_only=True, eq=False)
class Step:
    """What a loss with `uses_step` is told of a batch of N cases, in training or in validation.

    features: N×D, what goes into the last linear layer, with its gradient. Where the backbone has
        no such layer, the scores stand in.
    index: N, each case's position among the `task.n_cases` that were loaded, in every epoch.
    task: the classes, the experts and their prices.
    epoch, epochs: the current one, counted from 1, and how many the run has.

    >>> import torch
    >>> l2d.Step.alone(torch.zeros(4, 3), n_experts=1).task.n_classes
    2
    """

    features: Tensor
    index: Tensor
    task: Task
    epoch: int = 1
    epochs: int = 1

    @classmethod
    def alone(cls, scores: Tensor, n_experts: int, task: Task | None = None) -> Self:
        """A batch with no run around it: the only one of the only epoch, and asking is free."""
        names = tuple(map(str, range(scores.shape[1])))
        k = len(names) - n_experts
        task = task or Task(classes=names[:k], experts=names[:n_experts], n_cases=len(scores))
        index = torch.arange(len(scores), device=scores.device)
        return cls(features=scores, index=index, task=task)
