"""Checks as the JSON of `l2d monitor`, with a verdict in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from l2d.core.errors import listing
from l2d.core.files import Json
from l2d.core.phrases import counted, money
from l2d.monitoring.checks import Check
from l2d.monitoring.evidence import Change, Trials
from l2d.monitoring.watches import Event

_STRETCHES = 12
_Z = 1.96
_FAR_APART = 0.1


@dataclass(frozen=True)
class Logged:
    """Counts and shares as a log records them.

    waiting: the latest cases that were sent to someone, and may still get their answer.
    settled: how many of the first cases accuracy is judged on.
    when: names a case by position, as by its date.
    """

    cases: int
    truths: int
    answers: int
    waiting: int
    settled: int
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
    notes = [*_unjudged(checks, logged), *_caveats(checks, logged), *notes]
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
        "retrain": any(c.status == "alarm" and c.kind != "unanswered" for c in checks),
        "verdict": _verdict(checks, logged),
        "alarms": alarms,
        "cases": logged.cases,
        "truths": logged.truths,
        "answers": logged.answers,
        "waiting": logged.waiting,
        "deferred": {"logged": logged.deferred, "forecast": planned},
        "loads": loads,
        "checks": rows,
        "notes": notes,
    }


def _verdict(checks: Sequence[Check], logged: Logged) -> str:
    def alarmed(*kinds: str) -> list[str]:
        return [each.name for each in checks if each.kind in kinds and each.status == "alarm"]

    measure = "accuracy" if all(check.watch.costs is None for check in checks) else "error cost"
    who, columns = alarmed("reviewer", "model"), alarmed("column")
    answering, silent = alarmed("answers"), alarmed("unanswered")
    findings = {
        f"{listing(columns, 5)} drifted": columns,
        f"the {measure} of {listing(who, 5)} has changed": who,
        f"the answers of {listing(answering, 5)} have changed": answering,
        f"cases sent to {listing(silent, 5)} go unanswered": silent,
    }
    found = ", and ".join(words for words, names in findings.items() if names)
    if columns:
        return f"Alarm: {found}. Check the export first. If it is right, retrain with this log."
    if who:
        return f"Alarm: {found}. Retrain with this log."
    if answering:
        return f"Alarm: {found}. Audit some of those cases, and retrain with their truths."
    advice = "See to the backlog, or lower the capacity in the roster."
    if alarmed("deferred", "load"):
        also = f" Also, {found}. {advice}" * bool(silent)
        cause = "the cases call for other reviews than the run's did"
        return f"Alarm: {cause}. Retrain with this log.{also}"
    if silent:
        return f"Alarm: {found}. {advice}"
    if not any(c.status == "ok" for c in checks if c.kind in ("reviewer", "model")):
        return "No alarm so far, but accuracy cannot be judged yet."
    if logged.waiting > logged.answers:
        return "No alarm so far, but most cases sent to an expert have no answer yet."
    return "No alarm: the log shows no change from the run, and no need to retrain."


def _caveats(checks: Sequence[Check], logged: Logged) -> list[str]:
    notes = []
    if logged.settled < logged.cases:
        scope = f" from {logged.when(logged.settled)} on" if logged.settled else ""
        notes.append(
            f"Accuracy cannot be judged yet{scope}: the truths of some classes are in more often "
            "than those of others. Wait for the rest, or audit cases at random and record "
            "audit_prob."
        )
    if logged.waiting:
        notes.append(
            f"{counted(logged.waiting, 'case')} sent to an expert may still be waiting for an "
            "answer, which raises no alarm yet."
        )
    judged = [c.status for c in checks if c.kind == "answers" and c.status != "unjudged"]
    if len(judged) > 1 and set(judged) == {"alarm"}:
        notes.append("Everyone's answers have moved, so it may be the cases that have changed.")
    return notes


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
    who = [check.name for check in waiting if check.kind in ("reviewer", "model")]
    if who and logged.settled:
        return [
            f"{listing(who)} cannot be judged yet: too few answers have a truth. --explore gives "
            "every reviewer some cases, and --audit gives those a truth."
        ]
    return []


def _row(check: Check, logged: Logged) -> Json:
    events, costs, change = check.watch.events, check.watch.costs, check.change
    event = (check.event or max(events, key=_deviation)) if costs is None else events[0]
    trials = event.trials
    return {
        "kind": check.kind,
        "name": check.name,
        "status": check.status,
        "event": event.words,
        "cases": len(trials),
        "observed": trials.mean(trials.hit),
        "forecast": trials.mean(trials.forecast),
        "cost": None if costs is None else _cost(costs),
        "log_evidence": check.evidence,
        "log_evidence_needed": check.needed,
        "change": change and _change(change, check, logged),
        "finding": change and _finding(check, logged),
        "trend": _trend(trials, logged.cases),
    }


def _cost(costs: Trials) -> Json:
    return {"observed": costs.mean(costs.hit), "forecast": costs.mean(costs.forecast)}


def _change(change: Change, check: Check, logged: Logged) -> Json:
    costs = check.watch.costs
    return {
        "since": logged.when(change.start),
        "event": check.event and check.event.words,
        "cases": len(change.since),
        "observed": change.observed,
        "expected": change.expected,
        "cost": None if costs is None else _cost(costs.between(change.start)),
    }


def _deviation(event: Event) -> float:
    trials = event.trials
    return abs(trials.mean(trials.hit - trials.forecast) or 0.0)


def _finding(check: Check, logged: Logged) -> str:
    change, name = check.change, check.name
    assert change is not None and check.event is not None
    since = f"since about {logged.when(change.start)}" if change.start else "in the whole log"
    if check.watch.costs is not None:
        costs = _cost(check.watch.costs.between(change.start))
        return (
            f"The errors of {name} cost {'less' if change.observed > change.expected else 'more'}: "
            f"{money(costs['observed'])} a case {since}, where {money(costs['forecast'])} was "
            f"forecast. Errors {check.event.words} came to {1 - change.observed:.1%} of "
            f"{len(change.since):,} cases, where {1 - change.expected:.1%} was expected."
        )
    way = "more" if change.observed > change.expected else "less"
    subject = {
        "reviewer": f"{name} is right {way} often",
        "answers": f"{name} {check.event.words} {way} often",
        "unanswered": f"{name} {check.event.words} too often",
        "model": f"The model is right {way} often",
        "deferred": f"The rule wants a review {way} often",
        "load": f"The rule wants {name} {way} often",
        "column": f"{name} is {check.event.words} {way} often",
    }[check.kind]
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
