"""Held-out cases with all that was estimated of them, so that a new rule never retrains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from l2d.core.clock import moved
from l2d.core.parts.annotators import AnnotatorModel
from l2d.core.parts.task import Task
from l2d.data.cases import Cases, periods_of
from l2d.data.estimates import Estimates
from l2d.data.feedback import Feedback
from l2d.data.names import key
from l2d.data.terms import Terms


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Cases that the model did not learn from, what it says of them, and what then happened."""

    cases: Cases
    estimates: Estimates
    feedback: Feedback

    @classmethod
    def of(cls, cases: Cases, estimates: Estimates, feedback: Feedback, terms: Terms) -> Self:
        """Keeps of the cases what metrics and terms need, which is not free text or images."""
        periods = None if cases.times is None else periods_of(cases.times)
        limited = {limit.heading for limit in terms.limits}
        texts = {name: column for name, column in cases.texts.items() if name in limited}
        kept = replace(cases, inputs=None, texts=texts, periods=periods)
        return cls(kept, estimates, feedback)

    def within(self, log: Cases) -> "HeldOut":
        """With the times of the log that these are the test cases of."""
        times = None if log.times is None else np.sort(log.times)
        return replace(self, cases=replace(self.cases, log_times=times))

    def in_zone(self, source: str, target: str) -> "HeldOut":
        """With the times on another zone's clock."""
        if source == target or self.cases.times is None or self.cases.log_times is None:
            return self
        times, log = (
            moved(each, source, target) for each in (self.cases.times, self.cases.log_times)
        )
        cases = replace(self.cases, times=times, log_times=np.sort(log), periods=periods_of(times))
        return replace(self, cases=cases)

    def take(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(self.cases.take(rows), self.estimates.take(rows), self.feedback.take(rows))

    def labelled(self) -> "HeldOut":
        """The cases with a truth, weighted to stand for all."""
        known = self.feedback.labels >= 0
        cases = replace(self.cases, weights=self.feedback.weights(self.cases.weights))
        propensities = self.feedback.propensities
        if propensities is not None:
            propensities = replace(propensities, audited=None)
        held = HeldOut(cases, self.estimates, replace(self.feedback, propensities=propensities))
        return held if known.all() else held.take(np.flatnonzero(known))

    def with_team(self, n_experts: int) -> "HeldOut":
        """These cases for a team that has grown to this size. The newcomers were never asked."""
        feedback, propensities = self.feedback, self.feedback.propensities
        if not (newcomers := n_experts - feedback.answers.n_experts):
            return self
        if propensities is not None:
            asked = propensities.asked
            asked = np.ones(feedback.said.shape) if asked is None else asked
            propensities = replace(propensities, asked=np.pad(asked, ((0, 0), (0, newcomers))))
        answers = replace(feedback.answers, n_experts=n_experts)
        return replace(self, feedback=replace(feedback, answers=answers, propensities=propensities))


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a policy may be fitted on. The test cases are no part of it.

    counts: J×K×(K+1), the experts' training answers by true class and by answer, of which the
        last is no decision.
    annotators: the annotator model that was fitted with the inputs, if one was.
    account: what was fitted, in words and metrics, for the summary.
    recounted: the experts whose counts have grown since `annotators` was fitted.
    """

    task: Task
    counts: np.ndarray
    validation: HeldOut
    calibration: HeldOut | None = None
    annotators: AnnotatorModel | None = None
    account: Mapping[str, Any] = field(default_factory=dict)
    recounted: Sequence[int] = ()

    def joined_by(self, names: Sequence[str]) -> "Evidence":
        """This evidence with any of `names` who are new to the team. Nothing is known of them."""
        known = set(map(key, self.task.experts))
        team = (*self.task.experts, *(name for name in names if key(name) not in known))
        newcomers = (0, len(team) - self.task.n_experts)
        return replace(
            self,
            task=replace(self.task, experts=team),
            counts=np.pad(self.counts, (newcomers, (0, 0), (0, 0))),
            validation=self.validation.with_team(len(team)),
            calibration=self.calibration and self.calibration.with_team(len(team)),
        )

    def positions(self, names: Sequence[str]) -> np.ndarray:
        """The place of each of these experts in the team."""
        position = {key(name): j for j, name in enumerate(self.task.experts)}
        return np.array([position[key(name)] for name in names], np.int64)
