"""The contract of a deferral rule."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from l2d.core.parts.base import Part
from l2d.core.parts.queue import Decisions, Queue


@dataclass(frozen=True)
class Promise:
    """A bound on the model's error rate on the cases that a fitted rule lets it keep.

    error: the largest share of those cases that is wrong.
    threshold: the bound is for the kept cases whose confidence reaches this.
    label: if set, it is only for those that the model gives this class.

    >>> l2d.Promise(error=0.05, threshold=0.9)
    Promise(error=0.05, threshold=0.9, label=None)
    """

    error: float
    threshold: float
    label: int | None = None


class DeferralRule(Part):
    """The base of parts that decide who gets each case of a queue.

    End `decide` with `queue.assign`, which honours the roster.

    needs_probs: the rule reads `class_probs`, `expert_probs` or `gains`.
    fit_on: the held-out split that `fit` is called with before any decision.
    price: what the rule charges for each deferred case, on top of the roster's prices.
    combines: an answer is not final. `decide` is called again with it in `queue.answers`, to give
        the label and whom to ask next, until nobody is asked.
    most: the most answers that such a rule combines for one case.
    cascades: such a rule asks on by expected gain, so the policy may favour a first expert whose
        confidence will tell it much.
    promise: what a fitted rule promises. The summary holds the test cases against it.

    >>> class Cautious(l2d.DeferralRule):
    ...     needs_probs = True
    ...     def decide(self, queue):
    ...         return l2d.Decisions(queue.assign(queue.gains - 0.1), queue.prediction)
    >>> test = l2d.evaluate(run, rule=Cautious())["test"]
    """

    kind = "rule"
    needs_probs: bool = False
    fit_on: Literal["validation", "calibration"] | None = None
    price: float = 0.0
    combines: bool = False
    most: int = 1
    cascades: bool = False
    promise: Promise | None = None

    def fit(self, queue: Queue, labels: np.ndarray, answers: np.ndarray) -> None:
        """Learn from held-out cases with N labels and N×J answers. They are never decided later."""

    def decide(self, queue: Queue) -> Decisions:
        """Who gets each case."""
        raise NotImplementedError(f"{type(self).__name__} must define decide")

    def room(self, queue: Queue) -> tuple[np.ndarray, float]:
        """The capacity that each expert has left, and the weight that may still be deferred.

        A rule with limits of its own states them here, so that exploring keeps to them too.
        """
        return queue.capacities, np.inf

    def worth_of_asking(self, queue: Queue) -> np.ndarray:
        """N×J, the expected cost that asking saves under this rule, for `predict --explain`."""
        return queue.gains - self.price

    def notes(self) -> list[str]:
        """Sentences for the summary about the last `fit` and `decide`."""
        return []
