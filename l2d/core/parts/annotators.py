"""What each expert is likely to say, given the case and its true class."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from l2d.core.parts import skill

_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class AnnotatorModel:
    """A model of how J experts answer cases of K classes.

    accuracy: J×K, the probability that a decision is right.
    spread: J×K×K, how a wrong one spreads over the other classes.
    passes: J×K, the probability of no decision.
    hardness: 2, how the log-odds of being right follow the model's η of the true class.
    softening: the powers τ that temper an answer as evidence, since people err together: for a
        case with one answer, with two, and so on.
    edges: J×(B−1), which cut each expert's reported confidence into B levels.
    levels: J×2×B, the probability of each level with a wrong answer, and with a right one.
    hints: J×B×J, what one expert's level adds to the log-odds that each other one is right.
    overlap: 1, the share of a hint that the other's own level, once it is in, says as well.
    """

    accuracy: np.ndarray
    spread: np.ndarray
    passes: np.ndarray
    hardness: np.ndarray
    softening: np.ndarray
    edges: np.ndarray
    levels: np.ndarray
    hints: np.ndarray | None = None
    overlap: np.ndarray = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def from_counts(cls, counts: np.ndarray) -> Self:
        """From J×K×(K+1) answers by true class and answer, of which the last is no decision."""
        confusion, passes = counts[:, :, :-1], counts[:, :, -1]
        return cls(
            skill.class_accuracy(confusion),
            skill.error_spread(confusion),
            skill.pass_rates(confusion, passes),
            hardness=np.zeros(2),
            softening=np.ones(1),
            edges=np.empty((len(counts), 0)),
            levels=np.ones((len(counts), 2, 1)),
        )

    def joined_by(self, team: "AnnotatorModel", known: np.ndarray) -> "AnnotatorModel":
        """This model for a larger team. Experts who are not `known` here are taken from `team`."""
        own, merged = np.flatnonzero(known), {}
        for name in ("accuracy", "spread", "passes"):
            merged[name] = getattr(team, name).copy()
            merged[name][own] = getattr(self, name)[own]
        # Counts are averages over easy and hard cases, and the hardness is added to them again.
        others, usual = ~known, self.accuracy.mean(0)
        offset = logit(usual) - logit(team.accuracy[: len(self.accuracy)].mean(0))
        merged["accuracy"][others] = sigmoid(logit(team.accuracy[others]) + offset)
        newcomers = (0, len(known) - len(self.accuracy))
        edges = np.pad(self.edges, (newcomers, (0, 0)))
        uniform = 1 / self.levels.shape[2]
        levels = np.pad(self.levels, (newcomers, (0, 0), (0, 0)), constant_values=uniform)
        hints = None if self.hints is None else np.pad(self.hints, (newcomers, (0, 0), newcomers))
        return replace(self, **merged, edges=edges, levels=levels, hints=hints)

    def combining(self, answers: int) -> "AnnotatorModel":
        """This model with only the softening that suits so many answers to a case."""
        return replace(self, softening=self.softening[:answers][-1:])

    def right(self, expert: int, posterior: np.ndarray, shift: np.ndarray | float) -> np.ndarray:
        """N×K, the probability that a decision is right. `shift` moves each case's log-odds."""
        logits = self._log_odds[expert] + np.reshape(shift, (-1, 1))
        if self._by_hardness:
            logits = logits + self._eased(posterior)
        return np.broadcast_to(sigmoid(logits), posterior.shape)

    def expert_probs(self, posterior: np.ndarray, shifts: np.ndarray | None) -> np.ndarray:
        """N×J, q_j(x) = Σ_k η_k(x) P(j is right | x, k)."""
        if shifts is None and not self._by_hardness:
            return posterior @ self.accuracy.T
        probs = np.empty((len(posterior), len(self.accuracy)))
        for some, right in self.right_in_blocks(posterior, shifts):
            probs[:, some] = (posterior[:, None] * right).sum(2)
        return probs

    def right_in_blocks(
        self, posterior: np.ndarray, shifts: np.ndarray | None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """`right` as N×J×K, for as many experts at once as fit in little memory."""
        eased = self._eased(posterior) if self._by_hardness else 0 * posterior
        step = 1 + _CELLS_AT_ONCE // max(posterior.size, 1)
        for start in range(0, len(self.accuracy), step):
            some = slice(start, start + step)
            logits = self._log_odds[some] + eased[:, None]
            yield some, sigmoid(logits if shifts is None else logits + shifts[:, some, None])

    def _eased(self, posterior: np.ndarray) -> np.ndarray:
        first, second = _measures(posterior)
        return first * self.hardness[0] + second * self.hardness[1]

    @cached_property
    def ever_passes(self) -> bool:
        return bool(self.passes.any())

    @cached_property
    def _by_hardness(self) -> bool:
        return bool(self.hardness.any())

    @cached_property
    def _log_odds(self) -> np.ndarray:
        return logit(self.accuracy)

    def level_of(self, confidences: np.ndarray) -> np.ndarray:
        """N×J levels of N×J reported confidences, with −1 for NaN."""
        return np.where(np.isnan(confidences), -1, (confidences[:, :, None] > self.edges).sum(2))

    def by_level(self, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Twice N×J×B, from N×J `right`: the probability of each level, and the accuracy at it."""
        hits = right[:, :, None] * self.levels[:, 1]
        level_probs = hits + (1 - right[:, :, None]) * self.levels[:, 0]
        return level_probs, hits / np.maximum(level_probs, 1e-300)

    def hinted(self, confidences: np.ndarray) -> np.ndarray:
        """N×J, what the confidences that are in add to each other expert's log-odds.

        They are averaged, since all of them tell of one thing: how hard the case is.
        """
        level = self.level_of(confidences)
        if self.hints is None:
            return np.zeros(level.shape)
        reported = level[:, :, None] == np.arange(self.hints.shape[1])
        total = np.tensordot(reported, self.hints, 2) * (1 - self.overlap * (level >= 0))
        return total / np.maximum((level >= 0).sum(1, keepdims=True) - (level >= 0), 1)

    def likelihoods(self, expert: int, right: np.ndarray, answers: Any = 1) -> np.ndarray:
        """N×K×(B·K+1), the softened probability of each reply if each class is true.

        Reply b·K + l is the class l at the level b. The last is no decision. `answers` is how
        many each case has.
        """
        k, passes = right.shape[1], self.passes[expert][:, None]
        wrong = (1 - right)[:, :, None] * self.spread[expert]
        correct = right[:, :, None] * np.eye(k)
        level_probs = self.levels[expert].T
        levels = [wrong * if_wrong + correct * if_right for if_wrong, if_right in level_probs]
        replies = np.concatenate(levels, 2) * (1 - passes)
        replies = np.concatenate([replies, np.broadcast_to(passes, (*right.shape, 1))], 2)
        replies **= self.softening[np.minimum(answers, len(self.softening)) - 1].reshape(-1, 1, 1)
        return replies / replies.sum(2, keepdims=True)

    def evidence(
        self,
        expert: int,
        right: np.ndarray,
        said: np.ndarray,
        confidence: np.ndarray,
        answers: Any = 1,
    ) -> np.ndarray:
        """N×K, the likelihood of replies that were given. A confidence of NaN is any level."""
        (n, k), replies = right.shape, self.likelihoods(expert, right, answers)
        rows, named, unstated = np.arange(n), said.clip(0), np.isnan(confidence)
        by_level = replies[:, :, :-1].reshape(n, k, -1, k)[rows, :, :, named]
        level = np.searchsorted(self.edges[expert], confidence)
        given = np.where(unstated[:, None], by_level.sum(2), by_level[rows, :, level])
        if self.edges.size:  # At the least confidence an answer is a guess, and no sign against.
            given[rows, named] = np.where(unstated, given[rows, named], given.max(1))
        return np.where(said[:, None] >= 0, given, 1)  # No decision leaves the belief as it was.


def ease(eta: np.ndarray) -> np.ndarray:
    """Two measures, on a last axis, of how readily the model finds a class."""
    return np.stack(_measures(eta), -1)


def _measures(eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bounded = np.minimum(np.maximum(eta, 0.01), 0.99)
    return 2 * eta - 1, np.log(bounded / (1 - bounded)) / 4


def logit(probs: np.ndarray) -> np.ndarray:
    probs = np.minimum(np.maximum(probs, 1e-6), 1 - 1e-6)
    return np.log(probs / (1 - probs))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 * (1 + np.tanh(logits / 2))
