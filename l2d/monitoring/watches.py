"""What is watched: events in a log, each beside the same event in the run's own cases."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from l2d.core.errors import InputError
from l2d.data.cases import Cases
from l2d.data.feedback import NO_DECISION
from l2d.data.heldout import HeldOut
from l2d.models.drift import Profile, values_of
from l2d.models.features import Feature
from l2d.monitoring.evidence import Trials, dispersion, offset_belief
from l2d.policy.policy import Policy
from l2d.policy.spending import bids_of

Kind = Literal["reviewer", "model", "deferred", "load", "column"]

# In log-odds. A reviewer now gets other cases than those that they were measured on.
_SLACK = 0.1
_REVIEWERS_SLACK = 0.2
_RECENT_ANSWERS = 70  # What a record is worth at least, where old answers count for less.
_MOST_EVENTS = 11


@dataclass(frozen=True, eq=False)
class Event:
    """A watched event. `belief` is what the run's own cases say of its forecast's offset."""

    words: str
    trials: Trials
    belief: np.ndarray


@dataclass(frozen=True, eq=False)
class Watch:
    """One check. A column has several events, and anything else has one."""

    kind: Kind
    name: str
    events: list[Event]

    def until(self, stop: int) -> "Watch":
        """As it was when the log had so many cases."""
        events = [replace(event, trials=event.trials.between(0, stop)) for event in self.events]
        return replace(self, events=events)


class Sample:
    """Cases in their order, as the run sees each one on its own."""

    def __init__(self, policy: Policy, held: HeldOut) -> None:
        self.held = held = held.with_team(policy.task.n_experts)
        self._rule, self._routed = policy.rule, policy.route(held.cases, held.estimates)
        self._queue, self._labels = self._routed.queue, held.feedback.labels
        self._together = _cases_per_id(held.cases)

    @cached_property
    def wanted(self) -> np.ndarray:
        """Whom the rule would ask first if no capacity, budget or exploring stood in the way."""
        queue = self._queue
        try:
            bids = bids_of(self._rule, queue)[0] - (0 if queue.charges is None else queue.charges)
        except InputError:  # The rule does not bid.
            return self._routed.decisions.expert
        best = bids.max(1)
        return np.where(best >= 0 if queue.keeps else np.isfinite(best), bids.argmax(1), -1)

    def shares(self, hit: np.ndarray, forecast: float) -> Trials:
        weights = self._queue.weights
        worth = weights / weights.max() / self._together
        return Trials(np.arange(len(hit)), hit, np.full(len(hit), forecast), worth)

    def model(self) -> Trials:
        rows, probs = np.flatnonzero(self._labels >= 0), self._queue.class_probs
        said = self._routed.decisions.prediction[rows]
        forecast = np.full(len(rows), 0.5) if probs is None else probs[rows, said]
        return self._with_truths(rows, said == self._labels[rows], forecast)

    def reviewer(self, expert: int) -> Trials:
        """Their decisions, each with the run's probability of a right one given the true class."""
        queue, feedback = self._queue, self.held.feedback
        answers = feedback.answers
        usable = (answers.expert == expert) & (answers.said != NO_DECISION)
        usable &= self._labels[answers.case] >= 0
        if self._rule.most > 1 and not feedback.asked.all():
            # A later answer is asked for because of an earlier one, which marks a hard case.
            usable &= self.wanted[answers.case] == expert
        theirs = np.flatnonzero(usable)
        answers = answers.where(theirs[np.argsort(answers.case[theirs], kind="stable")])
        rows = answers.case
        if queue.by_outcome:
            forecast = queue.expert_probs[rows, expert]
        else:
            probs = queue.answer_probs(expert, self._labels.clip(0))[rows]
            forecast = probs[np.arange(len(rows)), self._labels[rows]] / probs[:, :-1].sum(1)
        return self._with_truths(rows, answers.right(self._labels), forecast)

    def _with_truths(self, rows: np.ndarray, hit: np.ndarray, forecast: np.ndarray) -> Trials:
        """Weighted by audit propensities, and so that no case counts for more than one."""
        weights = self.held.feedback.weights(self._queue.weights)
        assert weights is not None
        worth = weights[rows] / weights[rows].max(initial=1e-300) / self._together
        return Trials(rows, hit.astype(float), forecast.astype(float), worth)


def routing_watches(policy: Policy, own: Sequence[Sample], log: Sample) -> Iterator[Watch]:
    """Of each reviewer, the model, and where cases go. `own` are the run's held-out cases."""
    task, evidence = policy.task, policy.evidence
    known = [j for j in range(task.n_experts) if evidence.counts[j].any()]
    for j in known:
        reference = Trials.joined([_record(policy, j), *(each.reviewer(j) for each in own)])
        belief = offset_belief(reference, _REVIEWERS_SLACK)
        yield Watch("reviewer", task.experts[j], [Event("right", log.reviewer(j), belief)])
    if task.has_model:
        reference, trials = Trials.joined([each.model() for each in own]), log.model()
        if log.held.estimates.class_probs is None:
            usual = reference.mean(reference.hit)
            reference = replace(reference, forecast=np.full(len(reference), usual))
            trials = replace(trials, forecast=np.full(len(trials), usual))
        noise = dispersion(reference)
        reference, trials = (replace(x, weight=x.weight / noise) for x in (reference, trials))
        belief = offset_belief(reference, _SLACK)
        yield Watch("model", "the model", [Event("right", trials, belief)])
        yield Watch("deferred", "all experts", [_share_wanted(own, log, range(task.n_experts))])
    for j in known if len(known) > 1 else ():
        yield Watch("load", task.experts[j], [_share_wanted(own, log, [j])])


def column_watches(
    features: Sequence[Feature], profiles: Mapping[str, Profile], cases: Cases
) -> Iterator[Watch]:
    """A watch for each feature: its missing values, and the commonest events of its profile."""
    position, worth = np.arange(len(cases)), 1 / _cases_per_id(cases)
    for feature in features:
        profile, values, events = profiles[feature.name], values_of(feature, cases), []
        found = itertools.islice(profile.events(feature, values), _MOST_EVENTS)
        filled = [(words, hit, (1 - profile.empty) * share) for words, hit, share in found]
        for words, hit, share in [("empty", np.isnan(values), profile.empty), *filled]:
            reference = Trials.counted(share, profile.rows)
            forecast, weight = (np.broadcast_to(x, len(cases)) for x in (reference.forecast, worth))
            trials = Trials(position, hit, forecast, weight)
            events.append(Event(words, trials, offset_belief(reference, _SLACK)))
        yield Watch("column", feature.name, events)


def _share_wanted(own: Sequence[Sample], log: Sample, experts: Sequence[int]) -> Event:
    seen = Trials.joined([each.shares(np.isin(each.wanted, experts), 0.5) for each in own])
    share = seen.mean(seen.hit) or 0.0
    belief = offset_belief(replace(seen, forecast=np.full(len(seen), share)), _SLACK)
    return Event("wanted", log.shares(np.isin(log.wanted, experts), share), belief)


def _record(policy: Policy, expert: int) -> Trials:
    """The training answers. The forecast was fitted to them, so they show it no offset."""
    counts = policy.evidence.counts[expert, :, :-1]
    count, share = counts.sum(), (np.trace(counts) + 1) / (counts.sum() + 2)
    if (policy.evidence.account.get("behaviour") or {}).get("half_life"):
        count = min(count, _RECENT_ANSWERS)
    return Trials.counted(share, count)


def _cases_per_id(cases: Cases) -> float:
    """The cases of one id may all go the same way, and then count as one."""
    sizes = np.bincount(cases.units)
    return float(sizes @ sizes / len(cases))
