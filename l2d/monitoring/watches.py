"""What is watched: events in a log, each beside the same event in the run's own cases."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from l2d.data.cases import Cases
from l2d.models.drift import Profile, values_of
from l2d.models.features import Feature
from l2d.monitoring.evidence import Trials, offset_belief
from l2d.monitoring.sample import Sample, cases_per_id
from l2d.policy.policy import Policy

Kind = Literal["reviewer", "answers", "unanswered", "model", "deferred", "load", "column"]

SLACK = 0.1  # In log-odds.
MOST_EVENTS = 11
_RECENT_ANSWERS = 70  # What a record is worth at least, where old answers count for less.


@dataclass(frozen=True, eq=False)
class Event:
    """A watched event.

    belief: what the run's own cases say of its forecast's offset.
    stake: under error costs, what the mean case would cost more if its rate fell from 1 to 0.
    """

    words: str
    trials: Trials
    belief: np.ndarray
    stake: float = 0.0


@dataclass(frozen=True, eq=False)
class Watch:
    """One check, of one or several events.

    costs: what each label cost, beside the forecast, for a check that goes by error costs. Its
        first event is then plain accuracy, which is only shown.
    untested: the number of further events, which lay too near their forecast to be worth a test.
    """

    kind: Kind
    name: str
    events: list[Event]
    costs: Trials | None = None
    untested: int = 0

    def until(self, stop: int) -> "Watch":
        """As it was when the log had so many cases."""
        events = [replace(event, trials=event.trials.between(0, stop)) for event in self.events]
        costs = None if self.costs is None else self.costs.between(0, stop)
        return replace(self, events=events, costs=costs)


def known_experts(policy: Policy) -> list[int]:
    """Those who gave answers in training."""
    return np.flatnonzero(policy.evidence.counts.any((1, 2))).tolist()


def record_of(policy: Policy, hits: float, count: float) -> Trials:
    """Training answers. The forecast was fitted to them, so they show it no offset."""
    share = (hits + 1) / (count + 2)
    if (policy.evidence.account.get("behaviour") or {}).get("half_life"):
        count = min(count, _RECENT_ANSWERS)
    return Trials.counted(share, count)


def routing_watches(policy: Policy, own: Sequence[Sample], log: Sample) -> Iterator[Watch]:
    """Of where cases go. `own` are the run's held-out cases."""
    task, known = policy.task, known_experts(policy)
    if task.has_model:
        yield Watch("deferred", "all experts", [_share_wanted(own, log, range(task.n_experts))])
    for j in known if len(known) > 1 else ():
        yield Watch("load", task.experts[j], [_share_wanted(own, log, [j])])


def column_watches(
    features: Sequence[Feature], profiles: Mapping[str, Profile], cases: Cases
) -> Iterator[Watch]:
    """A watch for each feature: its missing values, and the commonest events of its profile."""
    position, worth = np.arange(len(cases)), 1 / cases_per_id(cases)
    for feature in features:
        profile, values, events = profiles[feature.name], values_of(feature, cases), []
        found = itertools.islice(profile.events(feature, values), MOST_EVENTS)
        filled = [(words, hit, (1 - profile.empty) * share) for words, hit, share in found]
        for words, hit, share in [("empty", np.isnan(values), profile.empty), *filled]:
            reference = Trials.counted(share, profile.rows)
            forecast, weight = (np.broadcast_to(x, len(cases)) for x in (reference.forecast, worth))
            trials = Trials(position, hit, forecast, weight)
            events.append(Event(words, trials, offset_belief(reference, SLACK)))
        yield Watch("column", feature.name, events)


def _share_wanted(own: Sequence[Sample], log: Sample, experts: Sequence[int]) -> Event:
    def wanted(sample: Sample) -> Trials:
        return sample.trials(np.arange(len(sample.wanted)), np.isin(sample.wanted, experts), 0.5)

    seen = Trials.joined(list(map(wanted, own)))
    share = seen.mean(seen.hit) or 0.0
    belief = offset_belief(seen.expecting(share), SLACK)
    return Event("wanted", wanted(log).expecting(share), belief)
