"""The binary losses φ that multiclass surrogates are built from."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from l2d.core.errors import unknown

Function = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class BinaryLoss:
    """A binary margin loss φ(v), of the kind that multiclass surrogates are built from.

    loss: φ, on a tensor of margins.
    inverse_link, link: for a proper loss, the maps from scores to probabilities, and back.

    >>> import torch
    >>> l2d.BinaryLoss.of("hinge")(torch.tensor([-1.0, 2.0]))
    tensor([2., 0.])
    """

    loss: Function
    inverse_link: Function | None = None
    link: Function | None = None

    def __call__(self, margins: Tensor) -> Tensor:
        return self.loss(margins)

    @staticmethod
    def of(phi: str | Function) -> "BinaryLoss":
        """The loss of this name, or your own function, which then gives no probabilities."""
        if not isinstance(phi, str):
            return phi if isinstance(phi, BinaryLoss) else BinaryLoss(phi)
        if phi not in _NAMED:
            raise unknown("phi", phi, _NAMED)
        return _NAMED[phi]


# These are named functions, so that a loss can be pickled.
def _logistic(v: Tensor) -> Tensor:
    return -functional.logsigmoid(v)


def _exponential(v: Tensor) -> Tensor:
    return torch.exp(-v)


def _exponential_probs(v: Tensor) -> Tensor:
    return torch.sigmoid(2 * v)


def _exponential_scores(p: Tensor) -> Tensor:
    return torch.logit(p) / 2


def _square(v: Tensor) -> Tensor:
    return (1 - v) ** 2


def _square_probs(v: Tensor) -> Tensor:
    return ((v + 1) / 2).clamp(0, 1)


def _square_scores(p: Tensor) -> Tensor:
    return 2 * p - 1


def _hinge(v: Tensor) -> Tensor:
    return torch.relu(1 - v)


_NAMED = {
    "logistic": BinaryLoss(_logistic, torch.sigmoid, torch.logit),
    "exponential": BinaryLoss(_exponential, _exponential_probs, _exponential_scores),
    "square": BinaryLoss(_square, _square_probs, _square_scores),
    "hinge": BinaryLoss(_hinge),
}
