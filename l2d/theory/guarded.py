"""Calling anyone's surrogate in float64, with a clear message where it breaks the contract."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from l2d.core.errors import InputError
from l2d.core.parts.step import Step
from l2d.core.parts.surrogate import Surrogate
from l2d.core.parts.task import Task

_FEATURES = 8


class _FloatIsDouble(TorchFunctionMode):
    """Makes `.float()` give float64, since losses often use it to turn a mask into numbers."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (Tensor.double if func is Tensor.float else func)(*args, **kwargs or {})


class Guarded:
    """A float64 copy of a surrogate. The caller's instance is left as it was.

    Its loss is taken in training mode, since that is the one that training minimises.
    """

    def __init__(self, surrogate: Surrogate) -> None:
        self.name = type(surrogate).__name__
        with self.blamed("copying"):
            self.surrogate = copy.deepcopy(surrogate).cpu().double().requires_grad_(False)

    @contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        """Turn whatever the surrogate's own code raises into one message."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise self.fault(
                f"failed in {doing} ({type(error).__name__}: {error}). Mend it; the check passes "
                "float64 scores on the CPU."
            ) from error

    def fault(self, text: str) -> InputError:
        return InputError(f"The surrogate {self.name} {text}")

    def validate(self, task: Task) -> None:
        with self.blamed("validate"):
            self.surrogate.validate(task)

    def prepare(self, task: Task) -> None:
        """Make its parameters, as a run would. They keep their first values."""
        if self.surrogate.uses_step or self.surrogate.reads_records:
            with self.blamed("prepare"), torch.random.fork_rng([]):
                torch.manual_seed(0)
                self.surrogate.prepare(task, _FEATURES)
            self.surrogate.double().requires_grad_(False)

    @staticmethod
    def step(cases: int, task: Task) -> Step:
        """A step that tells no case from another."""
        features = torch.linspace(-1, 2, _FEATURES, dtype=torch.float64).expand(cases, -1)
        return Step(features=features, index=torch.zeros(cases, dtype=torch.int64), task=task)

    def losses(self, scores: Tensor, labels: Tensor, answers: Tensor, step: Step) -> Tensor:
        with self.blamed("forward"), _FloatIsDouble():
            result = self.surrogate.train()(scores, labels, answers, step)
        return self._shaped("forward", result, (len(scores),), "one loss for each case")

    def ask(self, method: str, scores: Tensor, task: Task) -> Tensor:
        """The result of `decision_values`, `class_probs`, `expert_probs` or `class_scores`."""
        width, what = {
            "decision_values": (task.n_scores, "class and expert"),
            "class_probs": (task.n_classes, "class"),
            "class_scores": (task.n_classes, "class"),
            "expert_probs": (task.n_experts, "expert"),
        }[method]
        with self.blamed(method), _FloatIsDouble():
            result = getattr(self.surrogate.eval(), method)(scores, task)
        return self._shaped(method, result, (len(scores), width), f"a column for each {what}")

    def require_finite(self, what: str, result: Tensor, scores: Tensor) -> None:
        """Raise if a row of `result` holds NaN or an infinity, naming that row of `scores`."""
        bad = ~result.reshape(len(scores), -1).isfinite().all(1)
        if bad.any():
            at = ", ".join(f"{score:.2f}" for score in scores[bad][0].tolist())
            raise self.fault(
                f"gave NaN or infinity in {what} at the scores {at}. Look for a logarithm, a root "
                "or a division that needs a guard."
            )

    def _shaped(self, method: str, result: Any, shape: tuple[int, ...], meaning: str) -> Tensor:
        if not isinstance(result, Tensor):
            got = f"a {type(result).__name__}"
        elif result.shape != shape:
            got = f"the shape {tuple(result.shape)}"
        else:
            return result
        raise self.fault(f"returned {got} from {method}. Return a tensor of {shape}: {meaning}.")
