"""Watches of how often the model and each expert are right, and of what their errors cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from l2d.data.feedback import NO_DECISION
from l2d.monitoring.evidence import Trials, dispersion, offset_belief
from l2d.monitoring.sample import Sample
from l2d.monitoring.watches import SLACK, Event, Watch, record_of
from l2d.policy.policy import Policy

# In log-odds. A reviewer now gets other cases than those that they were measured on.
_REVIEWERS_SLACK = 0.2


@dataclass(frozen=True, eq=False)
class _Labels:
    """The labels that the model or one expert gave to cases with a truth.

    right, costs: whether each was right and what it cost, beside the run's forecasts.
    truth, said: the true class, and the one given.
    matrices: N×K×K, the error costs of all the sample's cases.
    """

    right: Trials
    costs: Trials
    truth: np.ndarray
    said: np.ndarray
    matrices: np.ndarray

    def of_class(self, label: int) -> tuple[Trials, float]:
        """`_scored` for the cases of one true class."""
        return self._scored(self.truth == label, self.matrices[..., label, :].max(-1))

    def of_label(self, label: int) -> tuple[Trials, float]:
        """`_scored` for the cases that were given one label."""
        return self._scored(self.said == label, self.matrices[..., label].max(-1))

    def _scored(self, among: np.ndarray, worst: np.ndarray) -> tuple[Trials, float]:
        """Some cases, scored from 0 at their `worst` cost to 1 at none, and their `Event.stake`."""
        worst = worst[self.costs.position]
        among = among & (worst > 0)
        some, stake = self.costs.where(among), self.costs.mean(worst * among) or 0.0
        hit, forecast = (1 - cost / worst[among] for cost in (some.hit, some.forecast))
        return replace(some, hit=hit, forecast=forecast), stake


def reviewer_watch(policy: Policy, own: Sequence[Sample], log: Sample, expert: int) -> Watch:
    """Under error costs each true class is an event, so that a rare one is not drowned."""
    now, then = _of_expert(log, expert), [_of_expert(each, expert) for each in own]
    counts, name = policy.evidence.counts[expert, :, :-1], policy.task.experts[expert]

    def belief(right: float, count: float, held_out: list[Trials]) -> np.ndarray:
        reference = Trials.joined([record_of(policy, right, count), *held_out])
        return offset_belief(reference, _REVIEWERS_SLACK)

    overall = belief(np.trace(counts), counts.sum(), [each.right for each in then])
    events = [Event("right", now.right, overall)]
    if not _has_costs(log):
        return Watch("reviewer", name, events)
    for k, label in enumerate(policy.task.classes):
        trials, stake = now.of_class(k)
        before = belief(counts[k, k], counts[k].sum(), [each.of_class(k)[0] for each in then])
        events.append(Event(f"where the truth is {label}", trials, before, stake))
    return Watch("reviewer", name, events, now.costs)


def model_watch(policy: Policy, own: Sequence[Sample], log: Sample) -> Watch:
    """Under error costs each label that the model gives is an event, and each true class."""
    now, then = _of_model(log), list(map(_of_model, own))

    def event(words: str, trials: Trials, held_out: list[Trials], by_rate: bool) -> Event:
        """`by_rate` forecasts the held-out rate in place of the model's own confidence."""
        reference = Trials.joined(held_out)
        if by_rate:
            usual = (reference.weight @ reference.hit + 0.5) / (reference.weight.sum() + 1)
            reference, trials = (x.expecting(usual) for x in (reference, trials))
        noise = dispersion(reference)
        reference, trials = (replace(x, weight=x.weight / noise) for x in (reference, trials))
        return Event(words, trials, offset_belief(reference, SLACK))

    has_probs = log.queue.class_probs is not None
    events = [event("right", now.right, [each.right for each in then], not has_probs)]
    if not _has_costs(log):
        return Watch("model", "the model", events)
    parts = {"it says": _Labels.of_label, "the truth is": _Labels.of_class}
    for k, label in enumerate(policy.task.classes):
        for words, part in parts.items():
            (trials, stake), held_out = part(now, k), [part(each, k)[0] for each in then]
            found = event(f"where {words} {label}", trials, held_out, part is _Labels.of_class)
            events.append(replace(found, stake=stake))
    return Watch("model", "the model", events, now.costs)


def _has_costs(sample: Sample) -> bool:
    queue = sample.queue
    return queue.costs is not None and queue.class_probs is not None and not queue.by_outcome


def _of_model(sample: Sample) -> _Labels:
    queue, rows = sample.queue, np.flatnonzero(sample.labels >= 0)
    truth, said = sample.labels[rows], sample.prediction[rows]
    sure = expected = np.full(len(rows), 0.5)
    if (probs := queue.class_probs) is not None:
        sure, expected = probs[rows, said], queue.expected_costs(probs)[rows, said]
    right = sample.audited(rows, said == truth, sure)
    costs = replace(right, hit=queue.case_costs[rows, truth, said], forecast=expected)
    return _Labels(right, costs, truth, said, queue.case_costs)


def _of_expert(sample: Sample, expert: int) -> _Labels:
    """Their decisions, each with the run's forecast given the true class."""
    queue, labels, answers = sample.queue, sample.labels, sample.answers_of(expert)
    answers = answers.where((answers.said != NO_DECISION) & (labels[answers.case] >= 0))
    rows, truth = answers.case, labels[answers.case]
    if queue.by_outcome:
        sure = queue.expert_probs[rows, expert]
        expected = 1 - sure
    else:
        probs = queue.answer_probs(expert, labels, rows)[:, :-1]
        probs /= probs.sum(1, keepdims=True)
        sure = probs[np.arange(len(rows)), truth]
        expected = (probs * queue.case_costs[rows, truth]).sum(1)
    right = sample.audited(rows, answers.right(labels), sure)
    costs = replace(right, hit=queue.case_costs[rows, truth, answers.said], forecast=expected)
    return _Labels(right, costs, truth, answers.said, queue.case_costs)
