"""Pieces that several losses share."""

from functools import lru_cache

import torch
from torch import Tensor

import l2d


def split(scores: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    """The class scores g and the expert scores d."""
    g, d = scores.split([scores.shape[1] - answers.shape[1], answers.shape[1]], dim=1)
    return g, d


def correct(labels: Tensor, answers: Tensor) -> Tensor:
    """N×J: c_j, whether expert j gave the label. False where there is no answer."""
    return answers == labels[:, None]


def pick(values: Tensor, labels: Tensor) -> Tensor:
    """Each row's value at its label."""
    return values.gather(1, labels[:, None]).squeeze(1)


def targets(scores: Tensor, labels: Tensor, answers: Tensor) -> Tensor:
    """N×(K+J): the choices that would be right, which are the label and each correct expert."""
    classes = torch.arange(scores.shape[1] - answers.shape[1], device=scores.device)
    return torch.cat([classes.expand(len(scores), -1), answers], 1) == labels[:, None]


def present(scores: Tensor, answers: Tensor) -> Tensor:
    """N×(K+J): the scores that take part, which are all but those of experts with no answer."""
    n_classes = scores.shape[1] - answers.shape[1]
    return torch.nn.functional.pad(answers >= 0, (n_classes, 0), value=True)


def prices_of(step: l2d.Step, scores: Tensor) -> Tensor:
    """J prices, on the scores' device. They are copied there once, since a copy makes it wait."""
    return _constant(tuple(step.task.prices), scores.dtype, scores.device)


@lru_cache(maxsize=8)
def _constant(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=dtype, device=device)
