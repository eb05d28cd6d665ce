"""Checks as the JSON of `l2d monitor`, with a verdict in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from l2d.core.errors import listing
from l2d.core.files import Json
from l2d.monitoring.checks import Check
from l2d.monitoring.evidence import Change, Trials
from l2d.monitoring.watches import Event

_STRETCHES = 12
_Z = 1.96
_FAR_APART = 0.1


@dataclass(frozen=True)
class Logged:
    """Counts and shares as a log records them. `when` names a case by position, as by its date."""

    cases: int
    truths: int
    answers: int
    deferred: float
    loads: Mapping[str, float]
    when: Callable[[int], str]


def account_of(
    checks: Sequence[Check], logged: Logged, forecast: Json, notes: Sequence[str]
) -> Json:
    """The JSON of `l2d monitor`. `forecast` is the run's, for the share deferred and the loads."""
    rows = [_row(check, logged) for check in checks]
    alarms = [row["finding"] for row in rows if row["status"] == "alarm"]
    planned = forecast["deferred"]
    notes = [*_unjudged(checks, logged), *notes]
    if abs(logged.deferred - planned) > _FAR_APART:
        notes.append(
            f"The log has {logged.deferred:.1%} of its cases deferred, and the run forecast "
            f"{planned:.1%}. Exploring, capacities, other terms and answers that are still to come "
            "all move that, so alarms go by what the rule wants."
        )
    expected = forecast["loads"]
    loads = {n: {"logged": share, "forecast": expected.get(n)} for n, share in logged.loads.items()}
    return {
        "alarm": bool(alarms),
        "retrain": bool(alarms),
        "verdict": _verdict(checks),
        "alarms": alarms,
        "cases": logged.cases,
        "truths": logged.truths,
        "answers": logged.answers,
        "deferred": {"logged": logged.deferred, "forecast": planned},
        "loads": loads,
        "checks": rows,
        "notes": notes,
    }


def _verdict(checks: Sequence[Check]) -> str:
    def alarmed(*kinds: str) -> list[str]:
        return [each.name for each in checks if each.kind in kinds and each.status == "alarm"]

    who, columns = alarmed("reviewer", "model"), alarmed("column")
    changed = f"the accuracy of {listing(who, 5)} has changed" if who else ""
    if columns:
        both = ", and ".join(filter(None, [f"{listing(columns, 5)} drifted", changed]))
        return f"Alarm: {both}. Check the export first. If it is right, retrain with this log."
    if changed:
        return f"Alarm: {changed}. Retrain with this log."
    if alarmed("deferred", "load"):
        return "Alarm: the cases call for other reviews than the run's did. Retrain with this log."
    if not any(c.status == "ok" for c in checks if c.kind in ("reviewer", "model")):
        return "No alarm so far, but accuracy cannot be judged yet."
    return "No alarm: the log shows no change from the run, and no need to retrain."


def _unjudged(checks: Sequence[Check], logged: Logged) -> list[str]:
    waiting = [check for check in checks if check.status == "unjudged"]
    if len(waiting) == len(checks):
        return ["Nothing can be judged on so few cases."]
    if not logged.truths and any(check.kind == "model" for check in checks):
        return [
            "No case has a truth yet, so no accuracy can be judged. l2d predict --audit 0.1 marks "
            "cases to find the truth of."
        ]
    if not logged.answers:
        return ["No case has an answer yet, so no reviewer can be judged."]
    if who := [check.name for check in waiting]:
        return [
            f"{listing(who)} cannot be judged yet: too few answers have a truth. --explore gives "
            "every reviewer some cases, and --audit gives those a truth."
        ]
    return []


def _row(check: Check, logged: Logged) -> Json:
    event = check.event or max(check.watch.events, key=_deviation)
    trials, change = event.trials, check.change
    return {
        "kind": check.kind,
        "name": check.name,
        "status": check.status,
        "event": event.words,
        "cases": len(trials),
        "observed": trials.mean(trials.hit),
        "forecast": trials.mean(trials.forecast),
        "log_evidence": check.evidence,
        "log_evidence_needed": check.needed,
        "change": change and _change(change, logged),
        "finding": change and _finding(check, logged),
        "trend": _trend(trials, logged.cases),
    }


def _change(change: Change, logged: Logged) -> Json:
    since = {"since": logged.when(change.start), "cases": len(change.since)}
    return since | {"observed": change.observed, "expected": change.expected}


def _deviation(event: Event) -> float:
    trials = event.trials
    return abs(trials.mean(trials.hit - trials.forecast) or 0.0)


def _finding(check: Check, logged: Logged) -> str:
    change, name = check.change, check.name
    assert change is not None and check.event is not None
    way = "more" if change.observed > change.expected else "less"
    subject = {
        "reviewer": f"{name} is right {way} often",
        "model": f"The model is right {way} often",
        "deferred": f"The rule wants a review {way} often",
        "load": f"The rule wants {name} {way} often",
        "column": f"{name} is {check.event.words} {way} often",
    }[check.kind]
    since = f"since about {logged.when(change.start)}" if change.start else "in the whole log"
    return (
        f"{subject}: {change.observed:.1%} of {len(change.since):,} cases {since}, where "
        f"{change.expected:.1%} was expected."
    )


def _trend(trials: Trials, cases: int) -> list[Json]:
    """Equal stretches of the log, each with Wilson's interval. These are for the eye alone."""
    count = int(np.clip(len(trials) // 25, 1, _STRETCHES))
    points = []
    for start, stop in pairwise(np.linspace(0, cases, count + 1).round().astype(int).tolist()):
        some = trials.between(start, stop)
        if (rate := some.mean(some.hit)) is None:
            continue
        pull = _Z**2 * (some.weight @ some.weight) / some.weight.sum() ** 2
        reach = np.sqrt(pull * max(rate * (1 - rate), 0) + pull**2 / 4)
        ends = [float((rate + pull / 2 + side * reach) / (1 + pull)) for side in (-1, 1)]
        forecast = some.mean(some.forecast)
        points.append({"until": stop, "observed": rate, "interval": ends, "forecast": forecast})
    return points
