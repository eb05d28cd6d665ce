"""What each expert is likely to say, given the case and its true class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from l2d.parts import skill


@dataclass(frozen=True, eq=False)
class Behaviour:
    """Of J experts, on K classes.

    accuracy: J×K, the chance that a decision is right.
    spread: J×K×K, how a wrong one spreads over the other classes.
    passes: J×K, the chance of no decision.
    """

    accuracy: np.ndarray
    spread: np.ndarray
    passes: np.ndarray

    @classmethod
    def from_counts(cls, counts: np.ndarray) -> Self:
        """From J×K×(K+1) answers by true class and answer, of which the last is no decision."""
        confusion, passes = counts[:, :, :-1], counts[:, :, -1]
        return cls(
            skill.class_accuracy(confusion),
            skill.error_spread(confusion),
            skill.pass_rates(confusion, passes),
        )

    def right(self, expert: int, posterior: np.ndarray, shift: np.ndarray | float) -> np.ndarray:
        """N×K, the chance that a decision is right. `shift` moves each case's log-odds."""
        logits = logit(self.accuracy[expert]) + np.reshape(shift, (-1, 1))
        return np.broadcast_to(sigmoid(logits), posterior.shape)


def logit(probs: np.ndarray) -> np.ndarray:
    probs = np.clip(probs, 1e-6, 1 - 1e-6)
    return np.log(probs / (1 - probs))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 * (1 + np.tanh(logits / 2))
