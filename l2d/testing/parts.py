"""The checks of experts, backbones, rules, learners and data sets."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from l2d.core.digests import digest
from l2d.core.parts.queue import Queue
from l2d.core.parts.task import Task
from l2d.data.feedback import Answers, Feedback
from l2d.policy.checks import check_decisions
from l2d.testing.trials import CASES, as_fault, labelled, reloaded, require
from l2d.training import classifiers
from l2d.training.datasets import check_data
from l2d.training.team import ask
from l2d.training.threads import fitting


def check_expert(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    inputs, labels = rng.random((CASES, *task.input_shape)), labelled(task, rng)[0]
    before = digest(inputs, labels)
    feedback = Feedback(labels, Answers.from_dense(np.empty((CASES, 0))))
    expert = make()
    with as_fault():
        first, second = (ask([expert], inputs, feedback, task, seed=0).dense() for _ in range(2))
    require(np.array_equal(first, second), "one seed gives two sets of answers; draw from rng")
    require(digest(inputs, labels) == before, "answer changes the inputs or the labels")


def check_backbone(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    def built(seed: int) -> torch.nn.Module:
        torch.manual_seed(seed)
        return make().build(task)

    network, twin, inputs = built(0), built(0).eval(), torch.randn(4, *task.input_shape)
    require(torch.equal(network.eval()(inputs), twin(inputs)), "one seed gives two networks")
    scores = network.train()(inputs)
    require(scores.shape == (4, task.n_scores), "the network must give task.n_scores outputs")
    scores.square().sum().backward()
    gradients = [each.grad for each in network.parameters() if each.grad is not None]
    finite = gradients and all(each.isfinite().all() for each in gradients)
    require(finite, "its gradients are not finite")
    same = torch.equal(reloaded(network, built(1))(inputs), network.eval()(inputs))
    require(same, "it differs once saved and loaded; keep all state in parameters and buffers")


def check_rule(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    labels, answers = labelled(task, rng)
    eta, q = rng.dirichlet(np.ones(task.n_classes), CASES), rng.random(answers.shape)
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
            with as_fault():
                check_decisions(chosen[-1], queue)
        require(np.array_equal(chosen[0].expert, chosen[1].expert), "one queue gets two decisions")


def check_learner(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    if make().trains_network or len(task.input_shape) > 1:
        return
    labels = labelled(task, rng)[0]
    inputs = rng.normal(size=(CASES, *task.input_shape)).astype(np.float32)
    families = make().candidates(task, CASES)
    require(families and all(families.values()), "candidates must name a classifier in each family")
    for name, family in families.items():
        with fitting(inputs.size, None):
            model = classifiers.fitted(family[0], inputs, labels, rng.random(CASES) + 0.5, seed=0)
        with as_fault():
            classifiers.as_member(name, model, inputs, task.n_classes)


def check_dataset(dataset: Any) -> None:
    first, second = dataset.load(), dataset.load()
    with as_fault():
        check_data(first, type(dataset).__name__)
    same = digest(first.inputs, first.labels) == digest(second.inputs, second.labels)
    require(same, "two loads give different cases")
