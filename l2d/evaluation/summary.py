"""The whole account of a policy on test cases, with a verdict in plain words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from l2d.data.cases import Column
from l2d.data.heldout import HeldOut
from l2d.evaluation.baselines import baselines, budget_curve
from l2d.evaluation.calibration import calibration_figures
from l2d.evaluation.caveats import routing_notes, selection_warning
from l2d.evaluation.outcome import Outcome, replay
from l2d.routing.policy import Policy

_RIVALS = {
    "model": "the model alone",
    "people": "the people alone",
    "confidence": "deferring the least confident cases at the same coverage",
}


def summarise(
    policy: Policy, test: HeldOut, warnings: Sequence[str] = (), group: Column | None = None
) -> dict[str, Any]:
    """The `test` object of the JSON output. `warnings` are passed on among its own."""
    system, cases = replay(policy, test), test.cases
    priced = policy.terms.costs is not None or system.price > 0 or bool(system.queue.prices.any())
    criterion = "cost" if priced else "accuracy"
    rivals = baselines(system)
    warning = selection_warning(system.queue, test)
    notes = [*policy.rule.notes(), *routing_notes(system.answers)]
    if policy.terms.costs is not None and system.queue.class_probs is None:
        notes.append("This surrogate gives no probabilities, so costs changed none of its labels.")
    if rivals["people"] and rivals["people"]["cases"] < len(cases):
        notes.append("The system is compared with the people alone on their cases only.")
    return {
        **system.figures(),
        "experts": system.by_expert(policy.task),
        "classes": system.by_class(policy.task),
        "baselines": rivals,
        "criterion": criterion,
        **_verdict(system, rivals, criterion),
        "skill": policy.skill,
        "calibration": calibration_figures(system.queue, test),
        "budget_curve": budget_curve(system),
        "groups": group and system.by_group(group),
        "periods": cases.periods and system.by_group(cases.periods),
        "notes": notes,
        "warnings": [*warnings, *filter(None, [warning])],
    }


def _verdict(system: Outcome, rivals: dict[str, Any], criterion: str) -> dict[str, Any]:
    """`helped` is True or False only where the interval against the model alone excludes 0."""
    if not np.any(system.deferred):
        return {"helped": False, "verdict": "Nothing was deferred: the system is the model alone."}
    signs = {}
    for name, rival in rivals.items():
        low, high = rival[f"{criterion}_interval"] or (0, 0)
        signs[name] = (low > 1e-12) - (high < -1e-12)
    opening = {1: "Deferring helped", 0: "Deferring made no clear difference", -1: "Deferring hurt"}
    if signs["people"] < 0:
        opening[1] = "Deferring beat the model alone, but not the people"
    words = {1: "is more accurate than", -1: "is less accurate than"}
    if criterion == "cost":
        words = {1: "costs less than", -1: "costs more than"}
    words[0] = "cannot be told apart from"
    clauses = []
    for sign in dict.fromkeys(signs.values()):
        *others, last = (_RIVALS[name] for name in signs if signs[name] == sign)
        clauses.append(f"{words[sign]} {', '.join(others)}{' and ' * bool(others)}{last}")
    return {
        "helped": {1: True, 0: None, -1: False}[signs["model"]],
        "verdict": f"{opening[signs['model']]}. The system {'; it '.join(clauses)}.",
    }
