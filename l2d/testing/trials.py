"""What the checks share: made-up cases, and the way that a fault is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.torch
import torch

from l2d.core.errors import InputError
from l2d.core.parts.task import Task
from l2d.models.network_model import serialised

CASES = 64


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(f"The part breaks its contract: {fault}.")


@contextmanager
def without_error(doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        fault = f"{doing} raised {type(error).__name__}: {error}"
        raise AssertionError(f"The part breaks its contract: {fault}.") from error


@contextmanager
def as_fault() -> Iterator[None]:
    """What the framework would refuse in a run is a failed check here."""
    try:
        yield
    except InputError as error:
        raise AssertionError(str(error)) from error


def labelled(task: Task, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and answers of which about half are right."""
    labels = rng.integers(task.n_classes, size=CASES)
    guesses = rng.integers(task.n_classes, size=(CASES, task.n_experts))
    return labels, np.where(rng.random(guesses.shape) < 0.5, labels[:, None], guesses)


def reloaded(module: torch.nn.Module, blank: torch.nn.Module) -> torch.nn.Module:
    blank.load_state_dict(safetensors.torch.load(serialised(module.state_dict())))
    return blank.eval()
