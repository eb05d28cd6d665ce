"""The check of a metric."""

import copy
from collections.abc import Callable, Iterator
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from l2d.core.digests import digest
from l2d.core.parts.queue import Decisions, Queue
from l2d.core.parts.task import Task
from l2d.testing.trials import CASES, labelled, require, without_error


def check_metric(make: Callable[[], Any], task: Task, rng: np.random.Generator) -> None:
    metric = make()
    require(isinstance(metric.name, str | None), "name must be text")
    for when, outcome in _outcomes(task, rng):
        before = _fingerprint(outcome)
        with without_error(f"where {when}, measure"):
            first = metric.measure(outcome)
        require(_fingerprint(outcome) == before, "measure changes the outcome; work on a copy")
        single = isinstance(first, Real | None) or getattr(first, "shape", None) == ()
        require(single, "measure must return one number, or None")
        results = [first, metric.measure(outcome), make().measure(copy.deepcopy(outcome))]
        values = np.array([np.nan if each is None else float(each) for each in results])
        require(len(np.unique(values)) == 1, "one outcome gets two values")


def _outcomes(task: Task, rng: np.random.Generator) -> Iterator[tuple[str, SimpleNamespace]]:
    labels, answers = labelled(task, rng)
    eta, q = rng.dirichlet(np.ones(task.n_classes), CASES), rng.random(answers.shape)
    weights, rows = rng.random(CASES) + 0.5, np.arange(CASES)
    queue = Queue(class_probs=eta, expert_probs=q, weights=weights)
    bare = Queue(values=np.log(queue.values), n_classes=task.n_classes, weights=weights)
    mixed = rng.integers(-1, task.n_experts, CASES)
    missing = (rng.random(q.shape) < 0.5) & (mixed[:, None] != np.arange(task.n_experts))

    def outcome(queue: Queue, expert: np.ndarray, answers: np.ndarray) -> SimpleNamespace:
        """What `l2d.Outcome` promises, and nothing more."""
        said = np.column_stack([answers, queue.prediction])[rows, expert]
        return SimpleNamespace(
            queue=queue,
            decisions=Decisions(expert, queue.prediction),
            labels=labels,
            answers=answers,
            said=said,
            right=said == labels,
            model_right=queue.prediction == labels,
            cost=queue.error_costs(labels, said),
            weights=weights,
        )

    yield "some cases are deferred", outcome(queue, mixed, answers)
    yield "no case is deferred", outcome(queue, np.full(CASES, -1), answers)
    yield "every case is deferred", outcome(queue, np.full(CASES, task.n_experts - 1), answers)
    yield "some answers are missing", outcome(queue, mixed, np.where(missing, -1, answers))
    yield "the loss gives no probabilities", outcome(bare, mixed, answers)


def _fingerprint(outcome: SimpleNamespace) -> str:
    queue = outcome.queue
    held = [*vars(outcome).values(), *vars(outcome.decisions).values()]
    held += [queue.values, queue.class_probs, queue.expert_probs, queue.confidence]
    return digest(*(each for each in held if isinstance(each, np.ndarray)))
