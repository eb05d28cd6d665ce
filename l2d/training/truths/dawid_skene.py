"""What a case's answers say of its class, by each expert's confusion (Dawid & Skene, 1979).

The confusions are counted on the beliefs about the cases, shrunk as skill estimates are. Each case
is weighed by counts that leave it out, so an answer never vouches for itself.
"""

import numpy as np
from scipy.sparse import csr_array

from l2d.core.parts import skill
from l2d.core.parts.skill import PSEUDO_COUNTS, normalised
from l2d.data.feedback import Answers
from l2d.models.scaling import softmax

_CELLS_AT_ONCE = 2_000_000


class DawidSkene:
    """The answers, each of which names one of K classes, to N cases."""

    def __init__(self, answers: Answers, n_classes: int) -> None:
        self._answers = answers = answers.where(np.argsort(answers.case, kind="stable"))
        self._cell = answers.expert.astype(np.int64) * n_classes + answers.said
        shape = answers.n_experts * n_classes, answers.n_cases
        ones = np.ones(len(answers), np.float32)
        self._said = csr_array((ones, (self._cell, answers.case)), shape)

    def counts(self, beliefs: np.ndarray) -> np.ndarray:
        """J×K×K, each expert's answers by true class and answer, with the prior's among them."""
        k = beliefs.shape[1]
        counts = (self._said @ beliefs).reshape(-1, k, k).transpose(0, 2, 1).astype(float)
        return counts + PSEUDO_COUNTS * _expected_confusion(counts)

    def one_coin(self, beliefs: np.ndarray) -> np.ndarray:
        """As `likelihoods`, if each expert had one accuracy for all classes and erred evenly."""
        k = beliefs.shape[1]
        counts = (self._said @ beliefs.astype(np.float32)).reshape(-1, k, k)
        right, asked = np.einsum("jkk->j", counts), counts.sum((1, 2))
        team = (right.sum() + 1) / (asked.sum() + 2)
        accuracy = (right + PSEUDO_COUNTS * team) / (asked + PSEUDO_COUNTS)
        weights = np.log(accuracy * (k - 1) / (1 - accuracy))[:, None, None] * np.eye(k)
        return softmax(self._said.T @ weights.reshape(-1, k).astype(np.float32))

    def likelihoods(self, beliefs: np.ndarray) -> np.ndarray:
        """N×K, in proportion how likely each case's answers are if each class is true.

        `beliefs` are N×K, with zeros for a case that is not to be counted.
        """
        (n, k), beliefs = beliefs.shape, beliefs.astype(np.float32)
        shrunk = self.counts(beliefs)
        by_cell = shrunk.transpose(0, 2, 1).reshape(-1, k).astype(np.float32)
        totals, logs = shrunk.sum(2).astype(np.float32), np.zeros((n, k))
        for start in range(0, len(self._cell), step := 1 + _CELLS_AT_ONCE // k):
            some = slice(start, start + step)
            case = self._answers.case[some]
            own, firsts = beliefs[case], np.flatnonzero(np.diff(case, prepend=-1))
            said = np.maximum(by_cell[self._cell[some]] - own, 1e-6)
            each = np.log(said / (totals[self._answers.expert[some]] - own))
            logs[case[firsts]] += np.add.reduceat(each, firsts)
        return softmax(logs)


def _expected_confusion(counts: np.ndarray) -> np.ndarray:
    """J×K×K. An expert errs as the team does, and toward the classes that they overuse."""
    same = np.eye(counts.shape[1])
    right, asked = np.einsum("jkk->jk", counts), counts.sum(2)
    accuracy = skill.shrunk_accuracy(right, asked, pseudo=1e12)[:, :, None]
    errors = counts * (1 - same)
    team = normalised(errors.sum(0) + 1 - same)
    overuse = (errors.sum(1) + 1) / (errors.sum(2) @ team + 1)
    return accuracy * same + (1 - accuracy) * normalised(team * overuse[:, None])
