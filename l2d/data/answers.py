"""Who said what about which case. Real logs are sparse, so only given answers are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from l2d.base import seeding
from l2d.base.errors import InputError
from l2d.parts.dataset import Data
from l2d.parts.expert import Expert
from l2d.parts.task import Task


@dataclass(frozen=True, eq=False)
class Answers:
    """Answer i is `said[i]`, given by `expert[i]` to `case[i]`."""

    case: np.ndarray
    expert: np.ndarray
    said: np.ndarray
    n_cases: int
    n_experts: int

    @classmethod
    def ask(
        cls, experts: Sequence[Expert], data: Data, task: Task, seed: int, epoch: int = 0
    ) -> Self:
        """Put every case to every expert, each with a random stream of its own."""
        columns = [np.empty((3, 0), np.int32)]
        for j, expert in enumerate(experts):
            rng = seeding.generator(seed, f"expert {j}", epoch)
            said = np.asarray(expert.answer(data.inputs, data.labels, task, rng))
            whole = said.shape == data.labels.shape and said.dtype.kind in "iu"
            if not whole or said.min() < -1 or said.max() >= task.n_classes:
                raise InputError(
                    f"The expert {task.experts[j]} must return {len(data.labels):,} integers "
                    f"from -1 to {task.n_classes - 1}, one for each case. Mend its answer method."
                )
            cases = np.flatnonzero(said >= 0)
            columns.append(np.array([cases, np.full(len(cases), j), said[cases]], np.int32))
        case, who, what = np.concatenate(columns, 1)
        return cls(case, who, what, len(data.labels), len(experts))

    def of(self, rows: np.ndarray) -> "Answers":
        """The answers to the cases `rows`, which are renumbered in that order."""
        position = np.full(self.n_cases, -1, np.int32)
        position[rows] = np.arange(len(rows))
        case = position[self.case]
        keep = case >= 0
        return Answers(case[keep], self.expert[keep], self.said[keep], len(rows), self.n_experts)

    def at_most(self, count: int, rng: np.random.Generator) -> "Answers":
        """A random `count` of each case's answers."""
        keep = self.ranks(rng.random(len(self.case))) < count
        return Answers(
            self.case[keep], self.expert[keep], self.said[keep], self.n_cases, self.n_experts
        )

    def ranks(self, key: np.ndarray) -> np.ndarray:
        """Each answer's place among those of its case, ordered by `key`."""
        order = np.lexsort((key, self.case))
        cases, ranks = self.case[order], np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order)) - np.searchsorted(cases, cases)
        return ranks

    def dense(self) -> np.ndarray:
        """Cases × experts, with −1 for no answer."""
        table = np.full((self.n_cases, self.n_experts), -1, np.int16)
        table[self.case, self.expert] = self.said
        return table

    def confusion(self, labels: np.ndarray, k: int, weights: np.ndarray | None) -> np.ndarray:
        """J×K×K counts by expert, true class and answer. Each expert's weights average 1."""
        cell = (self.expert.astype(np.int64) * k + labels[self.case]) * k + self.said
        weight = np.ones(len(cell)) if weights is None else weights[self.case]
        counts = np.bincount(cell, weight, self.n_experts * k * k).reshape(-1, k, k)
        asked = np.bincount(self.expert, minlength=self.n_experts)
        return counts * (asked / np.maximum(counts.sum((1, 2)), 1e-300))[:, None, None]

    def share_right(self, labels: np.ndarray) -> np.ndarray:
        """c̄: the share of each case's answers that are right, and 0 where it has none."""
        right = np.bincount(self.case, self.said == labels[self.case], self.n_cases)
        return right / np.maximum(np.bincount(self.case, minlength=self.n_cases), 1)
