"""The team's record: a row for each decision on a case whose truth is known."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

_LEAST_HALF_LIFE = 25  # In answers of the same expert.


@dataclass(frozen=True, eq=False)
class Record:
    """The annotator model's training data: a row for each of A answers, sorted by expert.

    right: true or false, or a score from 0 to 1.
    ease: A×2, how readily the model finds the true class, or zeros where that is not known.
    weights: at most about 1, so that they add up to the number of answers that they are worth.
    ages: how long before the last one each was given.
    """

    features: np.ndarray
    case: np.ndarray
    expert: np.ndarray
    label: np.ndarray
    right: np.ndarray
    ease: np.ndarray
    weights: np.ndarray
    ages: np.ndarray
    fold: np.ndarray
    n_experts: int
    n_classes: int

    def __len__(self) -> int:
        return len(self.case)

    def where(self, keep: np.ndarray) -> "Record":
        arrays: dict[str, Any] = {n: v for n, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: values[keep] for name, values in arrays.items()})

    def decayed(self, half_life: float) -> "Record":
        return replace(self, weights=self.weights * fading(self.ages, self.later(), half_life))

    def later(self) -> np.ndarray:
        """For each decision, how many its expert has given since."""
        order, later = np.lexsort((self.ages, self.expert)), np.empty(len(self))
        later[order] = np.arange(len(self)) - np.searchsorted(self.expert, self.expert)
        return later

    @cached_property
    def sparse_features(self) -> csr_array:
        return csr_array(self.features)

    @cached_property
    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Each expert's right decisions and all of them. Faded ones count by Kish's sample size."""
        right, asked, squares = (
            np.bincount(self.expert, self.weights * each, self.n_experts)
            for each in (self.right, 1, self.weights)
        )
        scale = np.maximum(asked / np.maximum(squares, 1e-12), 1)
        return right * scale, asked * scale

    @property
    def spans(self) -> list[slice]:
        """Each expert's rows."""
        starts = np.searchsorted(self.expert, np.arange(self.n_experts + 1)).tolist()
        return [slice(start, end) for start, end in itertools.pairwise(starts)]

    def losses(self, logits: np.ndarray) -> np.ndarray:
        """Each decision's weighted log loss."""
        return self.weights * (np.logaddexp(0, logits) - self.right * logits)


def fading(ages: np.ndarray, later: np.ndarray, half_life: float) -> np.ndarray:
    """Each answer's weight, which halves with time, but no faster than newer answers come in."""
    return 0.5 ** np.minimum(ages / half_life, later / _LEAST_HALF_LIFE)
