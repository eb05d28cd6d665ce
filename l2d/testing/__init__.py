"""Conformance checks for plugin authors: `l2d.testing.check_part("surrogate", "mine")`."""

import copy
from typing import Any

import numpy as np
import torch

from l2d.core.errors import InputError
from l2d.core.parts import factory, registry
from l2d.core.parts.task import Task
from l2d.testing import callbacks, losses, metrics, parts
from l2d.testing.trials import require

__all__ = ["check_part"]

# Classes, experts, the shape of an input, and whether a classifier is given.
_SETTINGS = [
    (10, 1, (5,), False),
    (6, 3, (5,), False),
    (10, 1, (3, 12, 9), False),
    (6, 3, (5,), True),
]
_CHECKS = {
    "surrogate": losses.check_surrogate,
    "expert": parts.check_expert,
    "backbone": parts.check_backbone,
    "rule": parts.check_rule,
    "learner": parts.check_learner,
    "metric": metrics.check_metric,
}
_CHECKED_ONCE = {"dataset": parts.check_dataset, "callback": callbacks.check_callback}


def check_part(kind: str, spec: Any, *, task: Task | None = None) -> None:
    """Check that a part keeps the contract of its kind.

    It tries one and three experts, six and ten classes, vectors and images, and a given classifier,
    wherever the part's `validate` allows. A callback is told of three tiny runs in earnest, so
    point one that records them at a scratch store.

    kind: "surrogate", "rule" or another that `l2d list` shows.
    spec: a spec, a mapping or an instance.
    task: one to try in place of those, for a part that takes none of them.
    Returns nothing. A fault raises AssertionError, which says what is wrong.

    >>> from l2d.testing import check_part
    >>> check_part("surrogate", "lova:alpha=1")
    """
    kind = registry.valid_kind(kind)
    part = factory.create(kind, spec)
    stored = factory.describe(part)
    if ".py:" not in stored and "<" not in stored:
        again = factory.describe(factory.recreate(kind, stored))
        require(again == stored, f"a stored run would make {again} from {stored}")
    if kind in _CHECKED_ONCE:
        _CHECKED_ONCE[kind](part)
        return
    tasks = [each for each in ([task] if task else _tasks()) if _accepts(part, each)]
    require(bool(tasks), "it refuses every task that was tried; pass one that it takes as task=")
    for each in tasks:
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            _CHECKS[kind](lambda: copy.deepcopy(part), each, np.random.default_rng(0))


def _tasks() -> list[Task]:
    return [
        Task(
            classes=tuple(map(str, range(classes))),
            experts=tuple("abc"[:experts]),
            input_shape=shape,
            team_accuracy=(0.5,) * classes,
            given_classifier=given,
        )
        for classes, experts, shape, given in _SETTINGS
    ]


def _accepts(part: Any, task: Task) -> bool:
    try:
        part.validate(task)
    except InputError:
        return False
    return True
