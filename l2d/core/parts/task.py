"""What a part may know of the problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a part may know of the problem.

    classes, experts: their names. With no classes there is no model, and every case is deferred.
    input_shape: that of one input.
    missing_answers: some expert did not answer some case.
    weighted: the cases have unequal weights.
    team_accuracy: for each class, the mean share of right answers to its training cases, where a
        case with no answer counts as 0. LOvA needs it to remove its leverage.
    prices: the mean price of asking each expert, the roster's and the rule's together.
    n_cases: the cases of all splits.
    given_classifier: the class scores are fixed, and only the experts' are learned.
    by_outcome: the log says only how right each answer was.
    by_agreement: the log has no truth, and a case's label is the team's one answer.
    ranks_experts: the run's scores put all experts in order, and not only the best on top.

    >>> l2d.Task(classes=["cat", "dog"], experts=["vet"]).n_scores
    3
    """

    classes: Sequence[str]
    experts: Sequence[str] = ()
    input_shape: Sequence[int] = ()
    missing_answers: bool = False
    weighted: bool = False
    team_accuracy: Sequence[float] | None = None
    prices: Sequence[float] = ()
    n_cases: int = 0
    given_classifier: bool = False
    by_outcome: bool = False
    by_agreement: bool = False
    ranks_experts: bool = True

    def __post_init__(self) -> None:
        free = (0.0,) * (self.n_experts - len(self.prices))
        object.__setattr__(self, "prices", (*self.prices, *free))

    @property
    def n_classes(self) -> int:
        """K."""
        return len(self.classes)

    @property
    def has_model(self) -> bool:
        """False for a run on outcomes alone, whose every case needs an expert."""
        return bool(self.classes)

    @property
    def n_answers(self) -> int:
        """How many answers can be told apart: the classes, or else a wrong one and a right one."""
        return self.n_classes or 2

    @property
    def n_experts(self) -> int:
        """J."""
        return len(self.experts)

    @property
    def n_scores(self) -> int:
        """K + J: a score for each class, then one for each expert."""
        return self.n_answers + self.n_experts

    @classmethod
    def from_answers(cls, n_classes: int, labels: ArrayLike, answers: ArrayLike) -> Self:
        """The task of N training labels and N×J answers (−1: no answer), for your own loop."""
        labels, answers = np.asarray(labels), np.asarray(answers)
        right = (answers == labels[:, None]).sum(1) / np.maximum((answers >= 0).sum(1), 1)
        return cls(
            classes=tuple(map(str, range(n_classes))),
            experts=tuple(map(str, range(answers.shape[1]))),
            missing_answers=bool((answers < 0).any()),
            n_cases=len(labels),
            team_accuracy=class_means(right, labels, n_classes),
        )


def class_means(
    values: np.ndarray, labels: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> tuple[float, ...]:
    """The mean of `values` in each class; the overall mean for a class with no cases."""
    weights = np.ones(len(labels)) if weights is None else weights
    total = np.bincount(labels, weights, n_classes)
    means = np.full(n_classes, np.average(values, weights=weights))
    np.divide(np.bincount(labels, weights * values, n_classes), total, out=means, where=total > 0)
    return tuple(means.tolist())
