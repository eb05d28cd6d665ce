"""The whole account of a policy on test cases: the forecast, the replay and the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from l2d.core.errors import listing
from l2d.core.files import Json
from l2d.core.parts.metric import Metric
from l2d.data.cases import Column
from l2d.data.heldout import HeldOut
from l2d.evaluation.agreement import as_agreement
from l2d.evaluation.baselines import replayed_baselines
from l2d.evaluation.budget_curve import budget_curve
from l2d.evaluation.calibration import calibration_metrics
from l2d.evaluation.caveats import consulting_advice, routing_notes, selection_warning
from l2d.evaluation.forecast import Forecast
from l2d.evaluation.frontier import frontier_metrics
from l2d.evaluation.groups import Groups
from l2d.evaluation.metrics import custom_values
from l2d.evaluation.outcome import replay
from l2d.evaluation.promise import check_promise
from l2d.evaluation.staffing import staffing_metrics
from l2d.evaluation.verdict import comparison, verdict_of
from l2d.policy.policy import Policy
from l2d.runs.folder import RunFolder
from l2d.tables.terms import read_terms


def summarise(
    policy: Policy,
    test: HeldOut,
    warnings: Sequence[str] = (),
    group: Column | None = None,
    metrics: Sequence[Metric] = (),
    against: Forecast | None = None,
    is_own_test: bool = True,
) -> dict[str, Any]:
    """The `test` object of the JSON output. `warnings` are passed on among its own.

    `against` is the forecast of another run's policy on the same cases. On a run's own test cases,
    an expert's accuracy is the whole log's if labels were inferred, since the truths are then few.
    """
    test = test.with_team(policy.task.n_experts)
    propensities, task = test.feedback.propensities, policy.task
    assert propensities is not None
    forecast, system = Forecast(policy, test), replay(policy, test)
    priced = forecast.by_cost
    verdict, promise = verdict_of(forecast, priced, warnings), check_promise(policy, test)
    best = forecast.baselines.get("best_expert")
    best_expert = task.experts.index(best.name) if best else None
    baselines = replayed_baselines(system, task.experts, best_expert)
    notes, warnings = [*_notes(forecast, policy, verdict.text), *propensities.notes], list(warnings)
    account = policy.evidence.account
    if account.get("refit"):
        notes.append(
            "These metrics are those of the model before it was refitted on the test cases too. "
            "The stored model is the refitted one."
        )
    notes += filter(None, [consulting_advice(policy, forecast, test, priced)])
    if promise is not None and promise.refuted:
        notes = [note for note in notes if note not in forecast.rule_notes]
        warnings.append(promise.sentence)
    elif promise is not None:
        notes.append(promise.sentence)
    if task.has_model and not propensities.recorded:
        warnings += filter(None, [selection_warning(system.queue, system.held)])
    replay_notes = routing_notes(system.answers)
    if baselines["people"] and baselines["people"]["cases"] < len(system.labels):
        replay_notes.append("The replay is compared with the people alone on their cases only.")
    periods, groups = test.cases.periods, Groups(forecast, group) if group else None
    by_group = groups.as_json(by_class=True) if groups else None
    summary = {
        "truth": _truth(test, account),
        "agreement": None,
        "forecast": forecast.as_json() | {"notes": notes},
        "criterion": "cost" if priced else "accuracy",
        "helped": verdict.helped,
        "verdict": verdict.text,
        "against": against and comparison(forecast, against, priced),
        "guarantee": promise and asdict(promise),
        **system.metrics(),
        **custom_values(metrics, system),
        "experts": system.by_expert(task),
        "classes": system.by_class(task),
        "baselines": baselines,
        **frontier_metrics(forecast, task),
        "staffing": staffing_metrics(policy, forecast, test),
        "skill": policy.beliefs.skill,
        "learner": account.get("learner"),
        "behaviour": account.get("behaviour"),
        "calibration": calibration_metrics(system.queue, system.held),
        "budget_curve": budget_curve(system),
        "groups": by_group,
        "gaps": groups.gaps(by_group, priced) if groups and by_group else None,
        "periods": periods and Groups(forecast, periods).as_json(),
        "notes": [*replay_notes, *notes],
        "warnings": warnings,
    }
    if is_own_test and account.get("truth"):
        accuracies = account["truth"]["accuracies"]
        for own, accuracy in zip(summary["experts"].values(), accuracies, strict=False):
            own["accuracy"] = accuracy
    return as_agreement(summary, policy, test) if forecast.source == "agreement" else summary


def _truth(test: HeldOut, account: Mapping[str, Any]) -> Json:
    """What the figures rest on, the test cases' truths, and the inferred labels that taught."""
    feedback = test.feedback
    audited = int((feedback.labels >= 0).sum()) if feedback.source == "given" else 0
    inferred = (account.get("truth") or {}).get("inferred", 0)
    return {"source": feedback.source, "audited": audited, "inferred": inferred}


def stored_policy(run: RunFolder, rule: Any = None) -> Policy:
    """A run's own policy, with `rule` in place of its own if given."""
    terms = read_terms(run.settings, run.header.task.classes)
    return Policy(run.settings, run.evidence(), terms, rule)


def stored_summary(run: RunFolder) -> dict[str, Any]:
    """A run's own summary. One that was stored without a forecast is made again."""
    if "forecast" in (test := run.metrics["test"]):
        return {"truth": {"source": "given", "audited": test["cases"], "inferred": 0}} | test
    return summarise(stored_policy(run), run.test(), run.header.doubts)


def _notes(forecast: Forecast, policy: Policy, verdict: str) -> list[str]:
    notes, queue, support = list(forecast.rule_notes), forecast.queue, forecast.support
    if policy.terms.costs is not None and queue.class_probs is None:
        notes.append("This surrogate gives no probabilities, so costs changed none of its labels.")
    if support.gaps and support.gaps[0] not in verdict:
        notes.append(
            f"The log does not speak for every case: {'; '.join(support.gaps)}. "
            f"The intervals allow for the worst there. {' '.join(support.advice)}"
        )
    if queue.periods is None and (full := forecast.at_capacity()):
        notes.append(
            f"Capacities count against all {len(queue):,} test cases, and limit "
            f"{listing(full, 5)}. To count them by the day, train with --time, or give --period."
        )
    return notes
