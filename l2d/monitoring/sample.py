"""Cases beside what a run forecasts for each: the route, the class and the experts' answers."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from l2d.core.errors import InputError
from l2d.core.parts.skill import normalised
from l2d.data.cases import Cases
from l2d.data.feedback import NO_DECISION, Answers, Feedback
from l2d.data.heldout import HeldOut
from l2d.monitoring.evidence import Trials
from l2d.policy.policy import Policy
from l2d.policy.spending import bids_of


class Sample:
    """Cases in their order, as the run sees each one on its own."""

    def __init__(self, policy: Policy, held: HeldOut) -> None:
        self.held = held = held.with_team(policy.task.n_experts)
        self._policy, self._routed = policy, policy.route(held.cases, held.estimates)
        self.queue, self.labels = self._routed.queue, held.feedback.labels
        self.prediction = self._routed.decisions.prediction
        self._shifts = policy.beliefs.shifts(held.estimates)
        self._together = cases_per_id(held.cases)

    def given(self, feedback: Feedback) -> "Sample":
        """The same cases with other truths and audit propensities."""
        other = copy.copy(self)
        other.held, other.labels = replace(self.held, feedback=feedback), feedback.labels
        return other

    @cached_property
    def wanted(self) -> np.ndarray:
        """Whom the rule would ask first if no capacity, budget or exploring stood in the way."""
        queue, rule = self.queue, self._policy.rule
        try:
            bids = bids_of(rule, queue)[0] - (0 if queue.charges is None else queue.charges)
        except InputError:  # The rule does not bid.
            return self._routed.decisions.expert
        best = bids.max(1)
        return np.where(best >= 0 if queue.keeps else np.isfinite(best), bids.argmax(1), -1)

    def trials(self, rows: np.ndarray, hit: np.ndarray, forecast: np.ndarray | float) -> Trials:
        """Trials that need no truth, weighted so that no case counts for more than one."""
        return self._weighted(rows, hit, forecast, self.queue.weights)

    def audited(self, rows: np.ndarray, hit: np.ndarray, forecast: np.ndarray | float) -> Trials:
        """Trials of cases with a truth, weighted by their audit propensities too."""
        weights = self.held.feedback.weights(self.queue.weights)
        assert weights is not None
        return self._weighted(rows, hit, forecast, weights)

    def answers_of(self, expert: int) -> Answers:
        """An expert's answers in the order of the cases, as far as the run can forecast them."""
        feedback = self.held.feedback
        usable = feedback.answers.expert == expert
        if self._policy.rule.most > 1 and not feedback.asked.all():
            # A later answer is asked for because of an earlier one, which marks a hard case.
            usable &= self.wanted[feedback.answers.case] == expert
        theirs = np.flatnonzero(usable)
        return feedback.answers.where(theirs[np.argsort(feedback.answers.case[theirs])])

    def answer_mix(self, expert: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An expert's cases, their answers, and N×(K+1) Σ_k η_k P(answer | case, class k).

        The last answer is no decision.
        """
        annotators, answers = self._policy.beliefs.annotators, _named(self.answers_of(expert))
        eta, right = self._eta[answers.case], self._right(expert, answers.case)
        decides = eta * (1 - annotators.passes[expert])
        probs = decides * right + (decides * (1 - right)) @ annotators.spread[expert]
        said = np.where(answers.said == NO_DECISION, eta.shape[1], answers.said)
        return answers.case, said, np.column_stack([probs, eta @ annotators.passes[expert]])

    def posterior(self) -> np.ndarray:
        """N×K, each class's probability given the case and its answers."""
        posterior, answers = self._eta.copy(), _named(self.held.feedback.answers).decided()
        spread = self._policy.beliefs.annotators.spread
        for expert in np.unique(answers.expert).tolist():
            theirs = answers.where(answers.expert == expert)
            right = self._right(expert, theirs.case)
            agrees = theirs.said[:, None] == np.arange(right.shape[1])
            likelihood = np.where(agrees, right, (1 - right) * spread[expert].T[theirs.said])
            posterior[theirs.case] = normalised(posterior[theirs.case] * likelihood)
        return posterior

    @cached_property
    def _eta(self) -> np.ndarray:
        """The class probabilities, or the classes' shares in training where the model has none."""
        probs = self.queue.class_probs
        if probs is None:
            probs = np.tile(self.queue.confusion.sum((0, 2)) + 1, (len(self.queue), 1))
        return normalised(probs.astype(float))

    def _right(self, expert: int, rows: np.ndarray) -> np.ndarray:
        shift = 0 if self._shifts is None else self._shifts[rows, expert]
        return self._policy.beliefs.annotators.right(expert, self._eta[rows], shift)

    def _weighted(
        self, rows: np.ndarray, hit: np.ndarray, forecast: np.ndarray | float, weights: np.ndarray
    ) -> Trials:
        worth = weights[rows] / weights[rows].max(initial=1e-300) / self._together
        return Trials(rows, hit.astype(float), np.full(len(rows), forecast, float), worth)


def cases_per_id(cases: Cases) -> float:
    """The cases of one id may all go the same way, and then count as one."""
    sizes = np.bincount(cases.units)
    return float(sizes @ sizes / len(cases))


def _named(answers: Answers) -> Answers:
    """Without the answers of which only a score is known."""
    return answers if answers.score is None else answers.where(np.isnan(answers.score))
