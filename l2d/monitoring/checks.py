"""Sequential tests of the watched rates, which share one false-alarm rate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from l2d.monitoring.evidence import Change, change_in
from l2d.monitoring.watches import Event, Kind, Watch

# For each kind, the probability of ever raising a false alarm, which its checks share equally.
FALSE_ALARMS = {"reviewer": 0.03, "model": 0.01, "deferred": 0.002, "load": 0.003, "column": 0.005}
# A smaller difference raises no alarm, however certain it is.
_LEAST = {"reviewer": 0.02, "model": 0.01, "deferred": 0.03, "load": 0.03, "column": 0.05}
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
    Only the reviewers' forecasts allow for both, so the rest is then judged as a whole.
    """
    counts = Counter(watch.kind for watch in watches)
    needed = {kind: float(np.log(count / FALSE_ALARMS[kind])) for kind, count in counts.items()}
    return [_check(w, needed[w.kind], timed or w.kind == "reviewer") for w in watches]


def _check(watch: Watch, needed: float, midway: bool) -> Check:
    if len(watch.events[0].trials) < _ENOUGH_CASES:
        return Check(watch, "unjudged", 0.0, needed)
    changes = [change_in(event.trials, event.belief, midway) for event in watch.events]
    evidences = np.array([change.evidence for change in changes])
    # A mean of martingales is one, however they depend on each other.
    evidence = float(np.logaddexp.reduce(evidences) - np.log(len(changes)))
    best = int(evidences.argmax())
    if evidence >= needed and _matters(changes[best], watch.kind):
        return Check(watch, "alarm", evidence, needed, watch.events[best], changes[best])
    return Check(watch, "ok", evidence, needed)


def _matters(change: Change, kind: Kind) -> bool:
    """Whether a change is large enough for an alarm. A model that does better raises none."""
    fall = change.expected - change.observed
    return (fall if kind == "model" else abs(fall)) >= _LEAST[kind]
