"""Finding out whether a case's loss depends on anything besides that case."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from l2d.core.parts.step import Step

_LARGE_BATCH, _SINGLES = 4096, 24
_EPOCHS = [(epoch, 10) for epoch in range(1, 11)] + [(1, 1000), (50, 1000), (1000, 1000)]


def with_gradient(losses: Callable[[Tensor], Tensor], scores: Tensor) -> Tensor:
    """For each case its loss, then the gradient that a batch's total gives to its scores."""
    scores = scores.detach().clone().requires_grad_()
    with torch.enable_grad():
        values = losses(scores.clone())
        gradient = torch.zeros_like(scores)
        if values.requires_grad:
            (gradient,) = torch.autograd.grad(values.sum(), scores, materialize_grads=True)
    return torch.cat([values.detach()[:, None], gradient], 1)


def other_batches(labels: Tensor, answers: Tensor) -> Iterator[Tensor]:
    """Rows that put the same cases in other company, in another order and in other numbers.

    Single cases come last, since a loss that reads its batch may fail on them.
    """
    rng, count = np.random.default_rng(0), len(labels)
    for size in (2, 3, 17, count, _LARGE_BATCH):
        yield torch.from_numpy(rng.integers(count, size=size))
    right = (answers == labels[:, None]).any(1)
    for alike in (labels == labels[0], labels != labels[0], right, ~right):
        if alike.any():
            yield alike.nonzero()[:, 0]
    yield from torch.from_numpy(rng.permutation(count)[:_SINGLES]).split(1)


def other_steps(step: Step) -> Iterator[tuple[str, Step]]:
    """The same batch with one thing changed, and the name of that thing."""
    rng, task = np.random.default_rng(0), step.task
    features = torch.from_numpy(rng.normal(size=step.features.shape))
    for scale in (0.1, 1, 10):
        yield "step.features", replace(step, features=scale * features)
    yield "step.index", replace(step, index=torch.arange(len(step.index)) % task.n_cases)
    for epoch, epochs in _EPOCHS:
        yield "the epoch", replace(step, epoch=epoch, epochs=epochs)
    team = replace(task, team_accuracy=rng.random(task.n_classes).tolist())
    yield "step.task.team_accuracy", replace(step, task=team)
