"""Conformance checks for plugin authors: `l2d.testing.check_part("surrogate", "mine")`."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.torch
import torch

from l2d.base.digests import digest
from l2d.base.errors import InputError
from l2d.data.feedback import Answers, Feedback
from l2d.models.network_model import serialised
from l2d.parts import factory, registry
from l2d.parts.queue import Queue
from l2d.parts.task import Task
from l2d.routing.checks import check_decisions
from l2d.training import classifiers
from l2d.training.datasets import check_data
from l2d.training.team import ask

__all__ = ["check_part"]

_CASES = 64


def check_part(kind: str, spec: Any, *, task: Task | None = None) -> None:
    """Raise AssertionError, with what is wrong, unless a part keeps the contract of its kind.

    It tries one and three experts, six and ten classes, and vectors and images, wherever the part's
    `validate` allows. A part that takes none of those needs a `task` of its own.
    """
    kind = registry.valid_kind(kind)
    part = factory.create(kind, spec)
    stored = factory.describe(part)
    if ".py:" not in stored and "<" not in stored:
        again = factory.describe(factory.recreate(kind, stored))
        _require(again == stored, f"a stored run would make {again} from {stored}")
    if kind == "dataset":
        _check_dataset(part)
        return
    tasks = [each for each in ([task] if task else _tasks()) if _accepts(part, each)]
    _require(bool(tasks), "it refuses every task that was tried; pass one that it takes as task=")
    for each in tasks:
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            _CHECKS[kind](lambda: copy.deepcopy(part), each, np.random.default_rng(0))


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(f"The part breaks its contract: {fault}.")


def _tasks() -> list[Task]:
    return [
        Task(
            classes=tuple(map(str, range(classes))),
            experts=tuple("abc"[:experts]),
            input_shape=shape,
            team_accuracy=(0.5,) * classes,
        )
        for classes, experts, shape in ((10, 1, (5,)), (6, 3, (5,)), (10, 1, (3, 12, 9)))
    ]


def _accepts(part: Any, task: Task) -> bool:
    try:
        part.validate(task)
    except InputError:
        return False
    return True


def _labelled(task: Task, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and answers of which about half are right."""
    labels = rng.integers(task.n_classes, size=_CASES)
    guesses = rng.integers(task.n_classes, size=(_CASES, task.n_experts))
    return labels, np.where(rng.random(guesses.shape) < 0.5, labels[:, None], guesses)


def _reloaded(module: torch.nn.Module, blank: torch.nn.Module) -> torch.nn.Module:
    blank.load_state_dict(safetensors.torch.load(serialised(module.state_dict())))
    return blank.eval()


def _check_surrogate(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    loss, k = make().eval(), task.n_classes
    labels, answers = map(torch.from_numpy, _labelled(task, rng))
    for scale in (0, 10, 1):
        scores = (scale * torch.randn(_CASES, task.n_scores).clamp(-2, 2)).requires_grad_()
        losses = loss(scores, labels, answers)
        _require(losses.shape == (_CASES,), "forward must return one loss for each case")
        _require(losses.requires_grad, "the loss must have a gradient in the scores")
        (gradient,) = torch.autograd.grad(losses.sum(), scores)
        finite = losses.isfinite().all() and gradient.isfinite().all()
        _require(finite, f"the loss or its gradient is not finite at scores of size {scale}")
    some = loss(scores[:3], labels[:3], answers[:3])
    _require(torch.allclose(some, losses[:3], atol=1e-5), "a case's loss depends on other cases")
    same = torch.equal(_reloaded(loss, make())(scores, labels, answers), losses)
    _require(same, "the loss differs once it is saved and loaded")
    with torch.no_grad():
        _require(
            loss.decision_values(scores, task).shape == scores.shape,
            "decision_values is not N×(K+J)",
        )
        for name, width in (("class_probs", k), ("expert_probs", task.n_experts)):
            if getattr(loss, f"gives_{name}"):
                try:
                    probs = getattr(loss, name)(scores, task)
                except NotImplementedError:
                    probs = torch.empty(0)
                _require(
                    probs.shape == (_CASES, width), f"{name} is declared, and is not N×{width}"
                )
                _require(
                    (probs.isfinite() & (probs >= 0)).all(), f"{name} is negative or not finite"
                )
        valid = not loss.gives_class_probs or (loss.class_probs(scores, task) <= 1 + 1e-6).all()
        _require(valid, "class_probs exceeds 1")
    if loss.takes_missing_answers and task.n_experts:
        answers[:, -1] = -1
        dropped = loss(scores[:, :-1], labels, answers[:, :-1])
        same = torch.allclose(loss(scores, labels, answers), dropped, atol=1e-5)
        _require(same, "takes_missing_answers is declared, but an answer of -1 still counts")


def _check_expert(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    inputs, labels = rng.random((_CASES, *task.input_shape)), _labelled(task, rng)[0]
    before = digest(inputs, labels)
    feedback = Feedback(labels, Answers.from_dense(np.empty((_CASES, 0))))
    expert = make()
    try:
        first, second = (ask([expert], inputs, feedback, task, seed=0).dense() for _ in range(2))
    except InputError as error:
        raise AssertionError(str(error)) from error
    _require(np.array_equal(first, second), "one seed gives two sets of answers; draw from rng")
    _require(digest(inputs, labels) == before, "answer changes the inputs or the labels")


def _check_backbone(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    def built(seed: int) -> torch.nn.Module:
        torch.manual_seed(seed)
        return make().build(task)

    network, twin, inputs = built(0), built(0).eval(), torch.randn(4, *task.input_shape)
    _require(torch.equal(network.eval()(inputs), twin(inputs)), "one seed gives two networks")
    scores = network.train()(inputs)
    _require(scores.shape == (4, task.n_scores), "the network must give task.n_scores outputs")
    scores.square().sum().backward()
    gradients = [each.grad for each in network.parameters() if each.grad is not None]
    _require(
        gradients and all(g.isfinite().all() for g in gradients), "its gradients are not finite"
    )
    same = torch.equal(_reloaded(network, built(1))(inputs), network.eval()(inputs))
    _require(same, "it differs once saved and loaded; keep all state in parameters and buffers")


def _check_rule(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    labels, answers = _labelled(task, rng)
    eta, q = rng.dirichlet(np.ones(task.n_classes), _CASES), rng.random(answers.shape)
    estimates: dict[str, Any] = {"values": np.hstack([eta, q]), "n_classes": task.n_classes}
    if make().needs_probs:
        estimates |= {"class_probs": eta, "expert_probs": q}
    limits: list[dict[str, Any]] = [{}, {"available": rng.random(q.shape) < 0.5}]
    for limit in [*limits, {"available": False}, {"capacities": 2}]:
        chosen = []
        for rule in (make(), make()):
            if rule.fit_on:
                rule.fit(Queue(**estimates), labels, answers)
            chosen.append(rule.decide(queue := Queue(**estimates, **limit)))
            try:
                check_decisions(chosen[-1], queue)
            except InputError as error:
                raise AssertionError(str(error)) from error
        _require(np.array_equal(chosen[0].expert, chosen[1].expert), "one queue gets two decisions")


def _check_learner(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    if make().trains_network or len(task.input_shape) > 1:
        return
    labels, inputs = (
        _labelled(task, rng)[0],
        rng.normal(size=(_CASES, *task.input_shape)).astype(np.float32),
    )
    families = make().candidates(task, _CASES)
    _require(
        families and all(families.values()), "candidates must name a classifier in each family"
    )
    for name, family in families.items():
        model = classifiers.fitted(family[0], inputs, labels, rng.random(_CASES) + 0.5, seed=0)
        try:
            classifiers.as_graph(name, model, inputs, task.n_classes)
        except InputError as error:
            raise AssertionError(str(error)) from error


def _check_dataset(dataset: Any) -> None:
    first, second = dataset.load(), dataset.load()
    try:
        check_data(first, type(dataset).__name__)
    except InputError as error:
        raise AssertionError(str(error)) from error
    same = digest(first.inputs, first.labels) == digest(second.inputs, second.labels)
    _require(same, "two loads give different cases")


_CHECKS = {
    "surrogate": _check_surrogate,
    "expert": _check_expert,
    "backbone": _check_backbone,
    "rule": _check_rule,
    "learner": _check_learner,
}
