"""Sequential tests of the watched rates, which share one false-alarm rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from l2d.monitoring.evidence import Change, change_in
from l2d.monitoring.watches import Event, Kind, Watch

# For each kind, the probability of ever raising a false alarm, which its checks share equally.
FALSE_ALARMS = {
    **{"reviewer": 0.02, "answers": 0.01, "unanswered": 0.002, "model": 0.008},
    **{"deferred": 0.002, "load": 0.003, "column": 0.005},
}
# A smaller difference raises no alarm, however certain it is.
_LEAST = {
    **{"reviewer": 0.02, "answers": 0.02, "unanswered": 0.1, "model": 0.01},
    **{"deferred": 0.03, "load": 0.03, "column": 0.05},
}
_LEAST_ODDS_RATIO = 2  # Of an answer.
_LEAST_SHARE_OF_COST = 0.1
_ENOUGH_CASES = 10


@dataclass(frozen=True, eq=False)
class Check:
    """One watched rate's test, with logarithms in `evidence` and `needed`, and what changed."""

    watch: Watch
    status: Literal["alarm", "ok", "unjudged"]
    evidence: float
    needed: float
    event: Event | None = None
    change: Change | None = None

    @property
    def kind(self) -> Kind:
        return self.watch.kind

    @property
    def name(self) -> str:
        return self.watch.name


def judge(watches: Sequence[Watch], timed: bool = True) -> list[Check]:
    """Test each watched rate for a change.

    A log that is not `timed` may be sorted, as by subject or label, and so seem to change midway.
    Only the forecast of a reviewer's accuracy allows for both, so the rest is judged as a whole.
    """
    counts = Counter(watch.kind for watch in watches)
    needed = {kind: float(np.log(count / FALSE_ALARMS[kind])) for kind, count in counts.items()}
    return [_check(w, needed[w.kind], timed or w.kind == "reviewer") for w in watches]


def _check(watch: Watch, needed: float, midway: bool) -> Check:
    if len(watch.events[0].trials) < _ENOUGH_CASES:
        return Check(watch, "unjudged", 0.0, needed)
    events = watch.events[watch.costs is not None :]
    changes = {each: change_in(each.trials, each.belief, midway) for each in events if each.trials}

    def pooled(some: Iterable[Event]) -> float:
        # A mean of martingales is one, however they depend on each other.
        total = np.logaddexp.reduce([changes[each].evidence for each in some])
        return float(total - np.log(len(events) + watch.untested))

    evidence = pooled(changes) if changes else 0.0
    large = [event for event, change in changes.items() if _matters(watch, event, change)]
    if pooled(large) < needed:
        return Check(watch, "ok", evidence, needed)
    best = max(large, key=lambda event: changes[event].evidence)
    return Check(watch, "alarm", evidence, needed, best, changes[best])


def _matters(watch: Watch, event: Event, change: Change) -> bool:
    """Whether a change is large enough for an alarm.

    A model that does better raises none, and neither does an expert who answers more cases.
    """
    now, before = change.observed, change.expected
    if watch.costs is not None:
        since = watch.costs.between(change.start)
        cost, forecast = since.mean(since.hit) or 0.0, since.mean(since.forecast) or 0.0
        # The event must account for the change, and other errors must not make up for it.
        rises = event.stake * (before - now), cost - forecast
        least = _LEAST_SHARE_OF_COST * forecast
        return min(rises) > least or (max(rises) < -least and watch.kind != "model")
    if watch.kind == "answers":
        lower, higher = sorted([now * (1 - before), before * (1 - now)])
        if higher < _LEAST_ODDS_RATIO * lower:
            return False
    one_sided = {"model": before - now, "unanswered": now - before}
    return one_sided.get(watch.kind, abs(now - before)) >= _LEAST[watch.kind]
