"""Feedback: what was learned of cases after they arrived. It is never an input to a decision."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Answers:
    """Answer i is `said[i]`, given by `expert[i]` to `case[i]`. Real logs are sparse."""

    case: np.ndarray
    expert: np.ndarray
    said: np.ndarray
    n_cases: int
    n_experts: int

    @classmethod
    def from_dense(cls, said: np.ndarray) -> Self:
        """From cases × experts, with −1 for no answer."""
        expert, case = np.nonzero(said.T != -1)
        case, expert = case.astype(np.int32), expert.astype(np.int32)
        return cls(case, expert, said[case, expert].astype(np.int32), *said.shape)

    def __len__(self) -> int:
        return len(self.case)

    def where(self, keep: np.ndarray) -> "Answers":
        """Some of the answers, by a mask or by position."""
        return replace(self, case=self.case[keep], expert=self.expert[keep], said=self.said[keep])

    def of(self, rows: np.ndarray) -> "Answers":
        """The answers to the cases `rows`, which are renumbered in that order."""
        position = np.full(self.n_cases, -1, np.int32)
        position[rows] = np.arange(len(rows))
        kept = self.where(position[self.case] >= 0)
        return replace(kept, case=position[kept.case], n_cases=len(rows))

    def beside(self, other: "Answers") -> "Answers":
        """With the answers of more experts to the same cases."""
        return Answers(
            np.concatenate([self.case, other.case]),
            np.concatenate([self.expert, other.expert + self.n_experts]),
            np.concatenate([self.said, other.said]),
            self.n_cases,
            self.n_experts + other.n_experts,
        )

    def at_most(self, count: int, rng: np.random.Generator) -> "Answers":
        """A random `count` of each case's answers."""
        return self.where(self.ranks(rng.random(len(self))) < count)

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


@dataclass(frozen=True, eq=False)
class Feedback:
    """The labels of N cases, and the answers that they got."""

    labels: np.ndarray
    answers: Answers

    @cached_property
    def said(self) -> np.ndarray:
        """The answers as cases × experts, with −1 for none."""
        return self.answers.dense()

    def take(self, rows: np.ndarray) -> "Feedback":
        return Feedback(self.labels[rows].astype(np.int64), self.answers.of(rows))
