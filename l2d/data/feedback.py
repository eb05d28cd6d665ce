"""Feedback: what was learned of cases after they arrived. It is never an input to a decision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from l2d.data.cases import take

# In place of a class: the expert was not asked, or was asked and left the case with the model.
NOT_ASKED, NO_DECISION = -1, -2
# Where there are no classes, an answer is one of these outcomes, and is held against the second.
WRONG, RIGHT = 0, 1
TruthSource = Literal["given", "inferred", "agreement"]


@dataclass(frozen=True, eq=False)
class Answers:
    """Answer i is `said[i]`, given by `expert[i]` to `case[i]`. Real logs are sparse.

    propensity: the recorded probability that this expert was asked about this case, or NaN.
    confidence: how sure the expert said to be, on any scale that rises, or NaN.
    score: how right an answer was that names no class, or NaN. `said` only stands in for that one.
    price, minutes: what the answer cost, and how long it took, or NaN.
    """

    case: np.ndarray
    expert: np.ndarray
    said: np.ndarray
    n_cases: int
    n_experts: int
    propensity: np.ndarray | None = None
    confidence: np.ndarray | None = None
    score: np.ndarray | None = None
    price: np.ndarray | None = None
    minutes: np.ndarray | None = None

    @classmethod
    def from_dense(cls, said: np.ndarray, confidence: np.ndarray | None = None) -> Self:
        """From tables of cases × experts."""
        expert, case = (each.astype(np.int32) for each in np.nonzero(said.T != NOT_ASKED))
        stated = None if confidence is None else confidence[case, expert]
        given = said[case, expert].astype(np.int32)
        return cls(case, expert, given, len(said), said.shape[1], confidence=stated)

    def __len__(self) -> int:
        return len(self.case)

    def where(self, keep: np.ndarray) -> "Answers":
        """Some of the answers, by a mask or by position."""
        kept: dict[str, Any] = {name: values[keep] for name, values in self.arrays().items()}
        return replace(self, **kept)

    def arrays(self) -> dict[str, Any]:
        """The fields that have a value for each answer."""
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}

    def decided(self) -> "Answers":
        """The answers that name a class, or stand in for one."""
        return self.where(self.said >= 0)

    def naming(self) -> "Answers":
        """The answers that really name a class."""
        return self.where((self.said >= 0) & (True if self.score is None else np.isnan(self.score)))

    def per_case(self) -> np.ndarray:
        """How many answers to each case name a class."""
        return np.bincount(self.naming().case, minlength=self.n_cases)

    def of(self, rows: np.ndarray) -> "Answers":
        """The answers to the cases `rows`, which are renumbered in that order."""
        position = np.full(self.n_cases, -1, np.int32)
        position[rows] = np.arange(len(rows))
        kept = self.where(position[self.case] >= 0)
        return replace(kept, case=position[kept.case], n_cases=len(rows))

    def within(self, positions: np.ndarray, n_experts: int) -> "Answers":
        """With the experts numbered by their `positions` in a team of this size."""
        return replace(self, expert=positions[self.expert], n_experts=n_experts)

    def beside(self, other: "Answers") -> "Answers":
        """With the answers of more experts to the same cases."""
        ours, theirs = self.arrays(), other.arrays() | {"expert": other.expert + self.n_experts}
        unknown = np.full(len(other), np.nan)
        joined: dict[str, Any]
        joined = {name: np.concatenate([ours[name], theirs.get(name, unknown)]) for name in ours}
        return replace(self, n_experts=self.n_experts + other.n_experts, **joined)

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

    def dense_confidence(self) -> np.ndarray | None:
        """Cases × experts, with NaN where none was reported."""
        return None if self.confidence is None else self.laid_out(self.confidence)

    def laid_out(self, values: np.ndarray | None) -> np.ndarray:
        """A number for each answer as cases × experts, with NaN where there is none."""
        shape = self.n_cases, self.n_experts
        if values is None:
            return np.broadcast_to(np.nan, shape)
        table = np.full(shape, np.nan)
        table[self.case, self.expert] = values
        return table

    def right(self, labels: np.ndarray) -> np.ndarray:
        """How right each answer is: true or false, or else its score."""
        right = self.said == labels[self.case]
        return right if self.score is None else np.where(np.isnan(self.score), right, self.score)

    def counts(self, labels: np.ndarray, k: int, weights: np.ndarray) -> np.ndarray:
        """J×K×(K+1) counts by expert, true class and answer; the last is no decision.

        `weights` has one for each answer. An expert's counts add up to their effective number.
        """
        said = np.where(self.said == NO_DECISION, k, self.said)
        cell = (self.expert.astype(np.int64) * k + labels[self.case]) * (k + 1) + said
        counts = np.bincount(cell, weights, self.n_experts * k * (k + 1)).reshape(-1, k, k + 1)
        total = np.bincount(self.expert, weights, self.n_experts)
        squares = np.bincount(self.expert, weights**2, self.n_experts)
        return counts * (total / np.maximum(squares, 1e-300))[:, None, None]

    def share_right(self, labels: np.ndarray) -> np.ndarray:
        """c̄: the share of each case's answers that are right, and 0 where it has none."""
        right = np.bincount(self.case, self.said == labels[self.case], self.n_cases)
        return right / np.maximum(np.bincount(self.case, minlength=self.n_cases), 1)


@dataclass(frozen=True, eq=False)
class Propensities:
    """How likely N cases were to be seen as they were. 0 stands for too unlikely to test.

    asked: N×J, that each expert was asked. None where everyone always was.
    audited: N, that the truth was found. None where it always was.
    notes: where they came from, in words.
    recorded: the log's own propensities of being asked could be used.
    """

    asked: np.ndarray | None = None
    audited: np.ndarray | None = None
    notes: Sequence[str] = ()
    recorded: bool = False

    def take(self, rows: np.ndarray) -> "Propensities":
        return replace(self, asked=take(self.asked, rows), audited=take(self.audited, rows))


@dataclass(frozen=True, eq=False)
class Feedback:
    """The labels of N cases, with −1 where the truth is not known, and their answers.

    audit_probs: the recorded propensity of each case's truth to be found, or NaN.
    propensities: those that metrics are weighted by, once they are settled.
    source: whether the labels are truths, inferred, or just the team's answers.
    beliefs: N×K, what the answers and the inputs say of each case's class, if that was inferred.
    """

    labels: np.ndarray
    answers: Answers
    audit_probs: np.ndarray | None = None
    propensities: Propensities | None = None
    source: TruthSource = "given"
    beliefs: np.ndarray | None = None

    @cached_property
    def said(self) -> np.ndarray:
        """The answers as cases × experts."""
        return self.answers.dense()

    @cached_property
    def stated(self) -> np.ndarray:
        """The confidences as cases × experts, with NaN where none was reported."""
        return self.answers.laid_out(self.answers.confidence)

    @cached_property
    def paid(self) -> np.ndarray:
        """The logged prices as cases × experts, with NaN where there is none."""
        return self.answers.laid_out(self.answers.price)

    @cached_property
    def rounding(self) -> np.ndarray | None:
        """Cases × experts, by how much each score exceeds its stand-in's, if any does."""
        answers = self.answers
        excess = answers.right(self.labels) * 1.0 - (answers.said == self.labels[answers.case])
        return np.nan_to_num(answers.laid_out(excess)) if excess.any() else None

    @cached_property
    def legible(self) -> np.ndarray:
        """`said` as a rule would have heard it, with no decision in place of a stand-in."""
        if self.answers.score is None:
            return self.said
        return np.where(np.isnan(self.answers.laid_out(self.answers.score)), self.said, NO_DECISION)

    @cached_property
    def asked(self) -> np.ndarray:
        return self.said != NOT_ASKED

    @property
    def reviewed(self) -> np.ndarray:
        """Whether anyone was asked about each case."""
        return np.bincount(self.answers.case, minlength=len(self.labels)) > 0

    def take(self, rows: np.ndarray) -> "Feedback":
        labels, audit_probs = self.labels[rows].astype(np.int64), take(self.audit_probs, rows)
        propensities = self.propensities and self.propensities.take(rows)
        answers, beliefs = self.answers.of(rows), take(self.beliefs, rows)
        return Feedback(labels, answers, audit_probs, propensities, self.source, beliefs)

    def weights(self, own: np.ndarray | None) -> np.ndarray | None:
        """How many cases each one stands for, given its `own` weight: 0 if it has no truth."""
        if self.propensities is None or (audited := self.propensities.audited) is None:
            return own
        weights = (self.labels >= 0) / np.where(audited > 0, audited, 1)
        return weights if own is None else weights * own
