"""The binary losses φ that multiclass surrogates are built from."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from l2d.errors import unknown

Function = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class BinaryLoss:
    """A margin loss φ(v). A proper one also maps scores to probabilities, and back by `link`."""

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


_NAMED = {
    "logistic": BinaryLoss(lambda v: -functional.logsigmoid(v), torch.sigmoid, torch.logit),
    "exponential": BinaryLoss(
        lambda v: torch.exp(-v), lambda v: torch.sigmoid(2 * v), lambda p: torch.logit(p) / 2
    ),
    "square": BinaryLoss(
        lambda v: (1 - v) ** 2, lambda v: ((v + 1) / 2).clamp(0, 1), lambda p: 2 * p - 1
    ),
    "hinge": BinaryLoss(lambda v: torch.relu(1 - v)),
}
