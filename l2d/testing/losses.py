"""The check of a surrogate."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from l2d.core.parts.step import Step
from l2d.core.parts.task import Task
from l2d.testing.trials import CASES, labelled, reloaded, require, without_error

_FEATURES, _LOADED, _EPOCHS = 7, 1000, 10


def check_surrogate(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    task = replace(task, n_cases=max(task.n_cases, _LOADED))

    def prepared() -> Any:
        loss = make()
        if loss.uses_step or loss.reads_records:
            with without_error("prepare"):
                loss.prepare(task, _FEATURES)
        return loss.eval()

    loss = prepared()
    labels, answers = map(torch.from_numpy, labelled(task, rng))
    index = torch.from_numpy(rng.choice(task.n_cases, CASES, replace=False))
    step = Step(features=torch.randn(CASES, _FEATURES), index=index, task=task)
    for scale in (0, 10, 1):
        scores = scale * torch.randn(CASES, task.n_scores).clamp(-2, 2)
        _check_losses(loss, scores, labels, answers, step, f"at scores of size {scale}")
    if loss.uses_step:
        _check_in_training(loss, scores, labels, answers, step)
    losses = loss.eval()(scores, labels, answers, step)
    few = replace(step, features=step.features[:3], index=index[:3])
    some = loss(scores[:3], labels[:3], answers[:3], few)
    require(torch.allclose(some, losses[:3], atol=1e-5), "a case's loss depends on other cases")
    same = torch.equal(reloaded(loss, prepared())(scores, labels, answers, step), losses)
    require(same, "the loss differs once it is saved and loaded; keep its state in buffers")
    _check_estimates(loss, scores, task)
    if loss.takes_missing_answers and task.n_experts:
        _check_missing(loss, scores, labels, answers, step)
    if loss.reads_records:
        _check_rescore(loss, scores, step)


def _check_losses(
    loss: Any, scores: Tensor, labels: Tensor, answers: Tensor, step: Step, when: str
) -> None:
    scores = scores.clone().requires_grad_()
    with without_error(f"{when}, forward"):
        losses = loss(scores, labels, answers, step)
    shaped = isinstance(losses, Tensor) and losses.shape == (CASES,)
    require(shaped, "forward must return one loss for each case")
    require(losses.requires_grad, "the loss must have a gradient in the scores")
    (gradient,) = torch.autograd.grad(losses.sum(), scores, materialize_grads=True)
    finite = losses.isfinite().all() and gradient.isfinite().all()
    require(finite, f"the loss or its gradient is not finite {when}")


def _check_in_training(
    loss: Any, scores: Tensor, labels: Tensor, answers: Tensor, step: Step
) -> None:
    """A short run's first and last epochs, with prices. Any state that it keeps moves on."""
    prices = np.linspace(0.1, 0.4, step.task.n_experts).tolist()
    step = replace(step, task=replace(step.task, prices=prices))
    for epoch, epochs in ((1, 1), (1, _EPOCHS), (_EPOCHS, _EPOCHS)):
        features = step.features.clone().requires_grad_()
        now = replace(step, features=features, epoch=epoch, epochs=epochs)
        _check_losses(loss.train(), scores, labels, answers, now, f"in epoch {epoch} of {epochs}")


@torch.no_grad()
def _check_estimates(loss: Any, scores: Tensor, task: Task) -> None:
    values = loss.decision_values(scores, task)
    require(values.shape == scores.shape, "decision_values is not N×(K+J)")
    for name, width in (("class_probs", task.n_classes), ("expert_probs", task.n_experts)):
        if getattr(loss, f"gives_{name}"):
            try:
                probs = getattr(loss, name)(scores, task)
            except NotImplementedError:
                probs = torch.empty(0)
            require(probs.shape == (CASES, width), f"{name} is declared, and is not N×{width}")
            require((probs.isfinite() & (probs >= 0)).all(), f"{name} is negative or not finite")
    valid = not loss.gives_class_probs or (loss.class_probs(scores, task) <= 1 + 1e-6).all()
    require(valid, "class_probs exceeds 1")


def _check_missing(loss: Any, scores: Tensor, labels: Tensor, answers: Tensor, step: Step) -> None:
    answers = answers.clone()
    answers[:, -1] = -1
    if loss.uses_step:
        # Its parameters may be sized for the team, so the absent expert's score is moved instead.
        moved = torch.cat([scores[:, :-1], scores[:, -1:] + 3], 1)
        without = loss(moved, labels, answers, step)
    else:
        without = loss(scores[:, :-1], labels, answers[:, :-1])
    same = torch.allclose(loss(scores, labels, answers, step), without, atol=1e-5)
    require(same, "takes_missing_answers is declared, but an answer of -1 still counts")


@torch.no_grad()
def _check_rescore(loss: Any, scores: Tensor, step: Step) -> None:
    """The team, a newcomer with a record, and one with none."""
    k, team = step.task.n_classes, step.task.n_experts + 2
    records = torch.randint(9, (team, k, k)).float()
    records[-1] = 0
    for training in (True, False):
        with without_error("rescore"):
            rescored = loss.train(training).rescore(scores, step.features, records)
        require(rescored.shape == (CASES, k + team), "rescore must score each expert with a record")
        require(rescored.isfinite().all(), "rescore is not finite, perhaps for an empty record")
