"""Watches of experts that need no truth: what they answer, and whether they answer at all."""

from collections.abc import Sequence

import numpy as np

from l2d.monitoring.evidence import Trials, offset_belief, or_offset_of
from l2d.monitoring.sample import Sample
from l2d.monitoring.watches import MOST_EVENTS, SLACK, Event, Watch, record_of
from l2d.policy.policy import Policy

# In log-odds. η may be well calibrated on all cases, and off on the few that one expert gets.
_ANSWERS_SLACK = 0.35
# A run's forecast takes every case that is sent to be answered. A few never are.
_USUALLY_UNANSWERED = Trials.counted(0.02, 200)
_WAITING_ANSWERS, _WAITING_TIMES = 0.2, 3


def answers_watch(policy: Policy, own: Sequence[Sample], log: Sample, expert: int) -> Watch:
    """How often an expert gives each answer, beside the forecast for the cases that they got.

    The run's own log may have picked its reviews by something that the columns lack, which offsets
    the forecast there. The later log may be picked in that way or not, so both offsets are allowed.
    """
    rows, said, probs = log.answer_mix(expert)
    held_out = [(each, *each.answer_mix(expert)) for each in own]
    counts = policy.evidence.counts[expert].sum(0)
    words = [*(f"answers {label}" for label in policy.task.classes), "gives no decision"]
    surprise = abs(np.bincount(said, minlength=len(words)) - probs.sum(0))
    events = []
    for k in np.sort(np.argsort(-surprise)[:MOST_EVENTS]).tolist():
        belief = offset_belief(record_of(policy, counts[k], counts.sum()), _ANSWERS_SLACK)
        seen = Trials.joined([each.trials(r, s == k, p[:, k]) for each, r, s, p in held_out])
        trials = log.trials(rows, said == k, probs[:, k])
        events.append(Event(words[k], trials, or_offset_of(seen, belief)))
    return Watch("answers", policy.task.experts[expert], events, untested=len(words) - len(events))


def unanswered_watch(name: str, log: Sample, sent: np.ndarray) -> Watch:
    """How many of the cases `sent` to an expert got no answer from anyone."""
    rows = np.flatnonzero(sent)
    trials = log.trials(rows, ~log.held.feedback.reviewed[rows], _USUALLY_UNANSWERED.forecast[0])
    event = Event("leaves a case unanswered", trials, offset_belief(_USUALLY_UNANSWERED, SLACK))
    return Watch("unanswered", name, [event])


def cases_due(times: np.ndarray | None, sent: np.ndarray, answered: np.ndarray) -> int:
    """How many of a log's first cases should have their answer. The others may still be waiting.

    Those wait that came with or after the last fifth of the answered ones, up to half of the
    cases `sent`, and always those of the last three `times`.
    """
    if not answered.any():
        return 0
    frontier = np.quantile(np.flatnonzero(answered), 1 - _WAITING_ANSWERS)
    due = int(max(frontier, np.median(np.flatnonzero(sent))))
    if times is None:
        return due
    return int(np.searchsorted(times, min(times[due], np.unique(times)[-_WAITING_TIMES:][0])))
