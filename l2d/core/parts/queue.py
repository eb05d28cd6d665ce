"""The batch of cases that a rule decides, with what each choice is expected to cost."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.core.parts import skill
from l2d.core.parts.annotators import AnnotatorModel, logit, sigmoid
from l2d.core.parts.arrays import as_array, constant, filled, mean_case
from l2d.core.parts.matching import best_assignment, timed_assignment
from l2d.core.parts.periods import Periods


@dataclass(frozen=True, eq=False)
class Decisions:
    """What a rule decided for N cases.

    expert: who gets each case, or −1 where the model keeps it.
    prediction: the model's own label for each.

    >>> l2d.Decisions(np.array([0, -1]), np.array([1, 1])).expert >= 0
    array([ True, False])
    """

    expert: np.ndarray
    prediction: np.ndarray


class Queue:
    """N cases, K classes and J experts, as NumPy arrays. It holds no labels.

    values: N×(K+J), what `argmax` compares.
    n_classes: K, where there are no `class_probs` to show it.
    class_probs, expert_probs: N×K and N×J estimates, or None where the surrogate gives none.
    available: N×J, who may be asked. By default everyone.
    prices: J or N×J, the cost of asking, where an error costs 1 unless `costs` says otherwise.
    capacities: J, the most cases that each expert takes. By default no limit.
    costs: K×K or N×K×K, the cost of saying the column's class when the row's is true.
    confusion: J×K×K, the experts' training answers counted by true and said class.
    own_labels: N, a given model's labels, which stand unless `costs` is given.
    weights: N, how many cases each one stands for.
    units: N, a number that the cases of one id share.
    taken: the weight of the cases that are deferred already, which counts against a budget.
    booked: J, the capacity that each expert has used already. `capacities` is net of them.
    annotators: the policy's model of the experts. By default it comes from `confusion`.
    shifts: N×J, what the inputs add to the log-odds of that model.
    answers: N×J, those that are in already, with −1 for none and −2 for no decision.
    answer_confidences: N×J, how sure each said to be of them, or NaN.
    bills: J or N×J, what asking costs in money. By default `prices`, which a spend sets to 0.
    billed_later: J, whose bills are only predicted.
    spend: the most that a case may cost in bills, on average. The policy sees to that.
    total: the weight that a budget is a share of. By default that of these cases.
    keeps: whether there is a model. Without one, `assign` gives every case to someone.
    by_outcome: an answer names no class, so answers cannot be combined. One of them stands.
    periods: those that a log's cases fall in. `assign` shares the capacities out among them.
    minutes: J or N×J, how long each review takes, if that is known.
    time: J, the minutes that each expert has left, if any is limited so. It needs `minutes`.

    The attributes `prices` and `costs` are J and K×K, the means over the cases. `case_prices` and
    `case_costs` are N×J and N×K×K.

    >>> queue = l2d.Queue(class_probs=[[0.9, 0.1], [0.6, 0.4]], expert_probs=[[0.8], [0.8]])
    >>> queue.assign(queue.gains)
    array([-1,  0])
    """

    def __init__(
        self,
        *,
        values: Any = None,
        n_classes: int | None = None,
        class_probs: Any = None,
        expert_probs: Any = None,
        available: Any = None,
        prices: Any = None,
        capacities: Any = None,
        costs: Any = None,
        confusion: Any = None,
        own_labels: Any = None,
        weights: Any = None,
        units: Any = None,
        taken: float = 0.0,
        booked: Any = None,
        annotators: AnnotatorModel | None = None,
        shifts: Any = None,
        answers: Any = None,
        answer_confidences: Any = None,
        bills: Any = None,
        billed_later: Any = None,
        spend: float | None = None,
        total: float | None = None,
        keeps: bool = True,
        by_outcome: bool = False,
        periods: Periods | None = None,
        minutes: Any = None,
        time: Any = None,
    ) -> None:
        self.class_probs: Any = as_array(class_probs)
        self.expert_probs: Any = as_array(expert_probs)
        if class_probs is None and (values is None or n_classes is None):
            raise InputError("A queue needs class_probs, or values together with n_classes.")
        if class_probs is not None and not abs(self.class_probs - 0.5).max(initial=0) <= 0.5001:
            raise InputError("class_probs must lie between 0 and 1. Convert scores first.")
        if values is None and expert_probs is None:
            raise InputError("A queue needs expert_probs or values, which cover the experts.")
        if values is None:
            values = np.hstack([self.class_probs, self.expert_probs])
        self.values: np.ndarray = as_array(values)
        self.n_classes: int = n_classes or self.class_probs.shape[1]
        self.n_experts: int = self.values.shape[1] - self.n_classes
        n, k, j = len(self.values), self.n_classes, self.n_experts
        self.available: np.ndarray = filled(available, True, (n, j), bool)
        self.case_prices: np.ndarray = filled(prices, 0, (n, j), float)
        self.prices: np.ndarray = filled(mean_case(prices, 1), 0, (j,), float)
        self.capacities: np.ndarray = filled(capacities, np.inf, (j,), float)
        self.confusion: np.ndarray = filled(confusion, 0, (j, k, k), float)
        self.weights: np.ndarray = filled(weights, 1, (n,), float)
        self.units: np.ndarray = np.arange(n) if units is None else filled(units, 0, (n,), int)
        self.taken, self.booked = taken, filled(booked, 0, (j,), float)
        self.costs: Any = mean_case(costs, 2)
        self._costs: Any = 1 - np.eye(k) if costs is None else as_array(costs)
        self.case_costs: np.ndarray = filled(self._costs, 0, (n, k, k), float)
        self._annotators, self._shifts = annotators, filled(shifts, 0, (n, j), float)
        self.answers: np.ndarray = filled(answers, -1, (n, j), int)
        self._stated = constant(math.nan, (n, j), float)
        if answer_confidences is not None:
            self._stated = np.broadcast_to(as_array(answer_confidences), (n, j))
        self._own_labels = as_array(own_labels)
        self.bills = self.case_prices if bills is None else filled(bills, 0, (n, j), float)
        self.billed_later, self.spend = filled(billed_later, False, (j,), bool), spend
        self.total: float = self.weights.sum() if total is None else total
        self.keeps, self.by_outcome, self.periods = keeps, by_outcome, periods
        self.minutes: Any = None if minutes is None else filled(minutes, 0, (n, j), float)
        self.time: Any = None if time is None or minutes is None else filled(time, 0, (j,), float)
        # For the policy: `assign` records its gains as `bids`, and takes N×J `charges` off them.
        self.charges: np.ndarray | None = None
        self.bids: list[tuple[np.ndarray, int | None]] | None = None

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def top_class(self) -> np.ndarray:
        """The class with the largest value; under error costs, the same as `prediction`."""
        if self._own_labels is not None or self._priced:
            return self.prediction
        return self.values[:, : self.n_classes].argmax(1)

    @cached_property
    def prediction(self) -> np.ndarray:
        """The label that is expected to cost least."""
        if self._priced:
            return self.expected_costs(self._posterior).argmin(1)
        if self._own_labels is not None:
            return self._own_labels
        return self._class_evidence.argmax(1)

    @cached_property
    def confidence(self) -> np.ndarray:
        """1 − the expected cost of `prediction`: its probability when every error costs 1.

        Without probabilities it is the class's score, which still ranks the cases.
        """
        rows = np.arange(len(self))
        if self._priced:
            return 1 - self.expected_costs(self._posterior)[rows, self.prediction]
        return self._class_evidence[rows, self.prediction]

    @cached_property
    def gains(self) -> np.ndarray:
        """N×J, the expected cost saved by asking each expert, the price included."""
        cost = 1 - np.minimum(np.maximum(self.expert_probs, 0), 1)
        if self._priced:
            cost = cost * self._cost_per_error()
        saved = (1 - self.confidence)[:, None] - cost
        if self._annotators is not None and self._annotators.ever_passes:
            saved = saved * (1 - self._posterior @ self._annotators.passes.T)
        return saved - self.case_prices

    @cached_property
    def records(self) -> np.ndarray:
        """J, 1 − each expert's price and cost per training case, shrunk toward the team's."""
        return 1 - self.prices - skill.expected_cost(self.confusion, self.costs)

    @cached_property
    def case_records(self) -> np.ndarray:
        """N×J, the records at each case's own prices and costs."""
        return 1 - self.case_prices - skill.expected_cost(self.confusion, self._costs)

    @cached_property
    def belief(self) -> np.ndarray:
        """N×K, each class's probability once the `answers` are weighed with the model's opinion."""
        belief, counts = self._posterior.astype(float), (self.answers != -1).sum(1)
        for expert in np.flatnonzero((self.answers >= 0).any(0)).tolist():
            rows = np.flatnonzero(self.answers[:, expert] >= 0)
            replies = self.answers[rows, expert], self._stated[rows, expert], counts[rows]
            likelihood = self._experts.evidence(expert, self._right(expert, rows), *replies)
            belief[rows] = skill.normalised(belief[rows] * likelihood)
        return belief

    @cached_property
    def combined(self) -> np.ndarray:
        """The label of least expected cost under `belief`; with no answer in, `prediction`."""
        answered = (self.answers >= 0).any(1)
        return np.where(answered, self.expected_costs(self.belief).argmin(1), self.prediction)

    @property
    def has_confidences(self) -> bool:
        """Whether the experts say how sure they are."""
        return bool(self._experts.edges.size)

    @cached_property
    def trusted(self) -> np.ndarray:
        """N, the expert whose answer is likeliest to be right, or −1 where that is the model's."""
        return self._standing.argmax(1) - 1

    def gains_over_trusted(self, independent: bool = False) -> np.ndarray:
        """N×J, what asking adds to the probability of being right, if the likelier answer stands.

        A sure second expert shows the case to be easy, and so the first to be likely right too.
        """
        now, hints = self._standing.max(1), self._experts.hints
        if not self.by_outcome:
            now = np.maximum(now, self.belief[np.arange(len(self)), self.combined])
        now = now[:, None, None]
        if hints is not None and not independent:
            told = hints.transpose(2, 0, 1)[self.trusted] * (1 - self._experts.overlap)
            now = np.where(self.trusted[:, None, None] >= 0, sigmoid(logit(now) + told), now)
        level_probs, right = self._experts.by_level(np.clip(self.expert_probs, 0, 1))
        return (level_probs * np.maximum(right - now, 0)).sum(2)

    def likelihoods(self, expert: int, rows: np.ndarray) -> np.ndarray:
        """For these cases and each true class, the probability of each reply of an expert's."""
        return self._experts.likelihoods(expert, self._right(expert, rows))

    def expected_costs(self, belief: np.ndarray) -> np.ndarray:
        """N×K, the cost of saying each class, for N×K probabilities of the true one."""
        if self._costs.ndim == 2:
            return belief @ self._costs
        return np.einsum("nk,nkl->nl", belief, self._costs)

    def error_costs(self, labels: np.ndarray, said: np.ndarray) -> np.ndarray:
        """N, what it costs to say these classes where those are true."""
        return self.case_costs[np.arange(len(self)), labels, said]

    def answer_probs(
        self, expert: int, labels: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """N×(K+1), what an expert says if these classes are true. The last is no decision.

        With `rows`, it is for those cases alone.
        """
        rows, annotators = np.arange(len(self)) if rows is None else rows, self._experts
        places, labels = np.arange(len(rows)), labels[rows]
        right = self._right(expert, rows)[places, labels]
        probs = annotators.spread[expert, labels] * (1 - right)[:, None]
        probs[places, labels] = right
        passes = annotators.passes[expert, labels][:, None]
        return np.hstack([probs * (1 - passes), passes])

    def assign(self, gains: np.ndarray, limit: int | None = None) -> np.ndarray:
        """The expert for each case (−1: none) that gives the largest total of N×J `gains`.

        It honours availability, capacities and time, defers at most `limit` cases, and never defers
        at a negative gain. A gain of exactly 0 defers.
        """
        gains = np.where(self.available, gains, -np.inf)
        if self.bids is not None:
            self.bids.append((gains, limit))
        if self.charges is not None:
            gains = gains - self.charges
        if not self.keeps:
            lift = 1 - 2 * gains[np.isfinite(gains)].min(initial=0)
            gains = gains + lift * (self.answers == -1).all(1, keepdims=True)
        if self.time is None and (
            self.periods is None or np.isinf(self.capacities[self.capacities > 0]).all()
        ):
            return best_assignment(gains, self.capacities, limit)
        if self.periods is None:
            return timed_assignment(gains, self.capacities, limit, self.minutes, self.time)
        expert = np.empty(len(self), np.int64)
        for rows, share, capacities, most in self.periods.split(self.capacities, limit):
            if self.time is None:
                expert[rows] = best_assignment(gains[rows], capacities, most)
            else:
                timed = self.minutes[rows], share * self.time
                expert[rows] = timed_assignment(gains[rows], capacities, most, *timed)
        return expert

    def share_taken(self, asks: np.ndarray) -> np.ndarray:
        """J, how much of N×J probabilities of being asked each expert has room for."""
        share = np.minimum(self.capacities / np.maximum(asks.sum(0), 1e-12), 1)
        if self.time is None:
            return share
        return np.minimum(self.time / np.maximum((asks * self.minutes).sum(0), 1e-12), share)

    @cached_property
    def _standing(self) -> np.ndarray:
        """N×(1+J), the probability that the model is right, and each answer that is in."""
        right, level = np.clip(self.expert_probs, 0, 1), self._experts.level_of(self._stated)
        at_level = np.take_along_axis(self._experts.by_level(right)[1], level[:, :, None], 2)
        right = np.where(level >= 0, at_level[:, :, 0], right) + 1e-12
        return np.column_stack([self.confidence, np.where(self.answers != -1, right, 0)])

    @cached_property
    def _experts(self) -> AnnotatorModel:
        no_passes = (0, 0), (0, 0), (0, 1)
        return self._annotators or AnnotatorModel.from_counts(np.pad(self.confusion, no_passes))

    def _right(self, expert: int, rows: np.ndarray) -> np.ndarray:
        """The probability of a right decision if each class is true, moved to agree with q."""
        posterior, shift = self._posterior[rows], self._shifts[rows, expert]
        usual = self._experts.right(expert, posterior, shift)
        if self.expert_probs is None or self.class_probs is None:
            return usual
        shift = shift + logit(self.expert_probs[rows, expert]) - logit((posterior * usual).sum(1))
        return self._experts.right(expert, posterior, shift)

    def _cost_per_error(self) -> np.ndarray:
        """N×J, what an expert's answer is expected to cost given that it is wrong."""
        costs = np.empty((len(self), self.n_experts))
        for some, right in self._experts.right_in_blocks(self._posterior, self._shifts):
            wrong = self._posterior[:, None] * (1 - right)
            each = np.einsum("jkl,...kl->...jk", self._experts.spread[some], self._costs)
            costs[:, some] = (wrong * each).sum(2) / (wrong.sum(2) + 1e-300)
        return costs

    @property
    def _priced(self) -> bool:
        return self.costs is not None and self.class_probs is not None

    @property
    def _class_evidence(self) -> np.ndarray:
        return self.values[:, : self.n_classes] if self.class_probs is None else self.class_probs

    @cached_property
    def _posterior(self) -> np.ndarray:
        if self.class_probs is None:
            return np.full((len(self), self.n_classes), 1 / self.n_classes)
        return skill.normalised(self.class_probs)
