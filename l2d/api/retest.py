"""A later log as the test cases of a run, or of two that are compared on it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.data.heldout import HeldOut
from l2d.data.splits import too_recent
from l2d.data.truths import guiding_labels
from l2d.evaluation.forecast import Forecast
from l2d.inference.new_log import NewLog, seen_by
from l2d.inference.predictor import Predictor
from l2d.models import drift
from l2d.policy.policy import Policy
from l2d.runs.folder import RunFolder
from l2d.tables.corrected import corrected_labels
from l2d.tables.suspects import UNTRUE_LABELS
from l2d.training.truths.labelling import later_truths

# What a run that is compared takes over, so that both read the log alike and have the same limits.
_SHARED = {"spend", "period", "timezone", "device", "decimal", "dates", "no_decision", "missing"}


class Retest(NamedTuple):
    """The policy with any new reviewers, the cases, doubts on them, and the other's forecast."""

    policy: Policy
    test: HeldOut
    doubts: list[str]
    theirs: Forecast | None


def retest(
    run: RunFolder,
    predictor: Predictor,
    dataset: Any,
    reviews: Any,
    truths: Any,
    other: RunFolder | None,
) -> Retest:
    if other is not None:
        predictor = predictor.joined_by(other.header.task.experts)
    new = NewLog.read(predictor, dataset, reviews, truths=truths)
    whole, policy = new.cases, new.predictor.policy
    waiting = too_recent(whole, guiding_labels(new.feedback, whole.times))
    kept = np.setdiff1d(np.arange(len(whole)), waiting)
    seen, old = seen_by(run, whole), None
    if other is not None:
        old = NewLog.read(_on_equal_terms(other, policy), dataset, reviews)
        kept = kept[np.isin(whole.rows[kept], old.cases.rows)]
        seen |= seen_by(other, whole)
    kept = _unseen(new, kept, seen, "the run" if other is None else "one of the runs")
    new = new.take(kept)
    estimates, inputs = new.scored()
    known = later_truths(
        new, new.log.audit and new.log.audit.take(kept), estimates, inputs.features
    )
    rows = np.arange(len(kept))
    if not ((feedback := known.judging(rows)).labels >= 0).any():
        raise InputError(f"No case of {new.log.table.name} has a label or an answer. Fill some in.")
    feedback = known.weighed(
        feedback, lambda seen: new.propensities(seen, estimates, inputs), [rows], new.cases.times
    )
    found = [
        *new.log.warnings,
        *drift.changes(new.encoder.features, new.encoder.profiles, new.cases),
    ]
    found += corrected_labels(inputs, new.feedback, found) if policy.config.answer else []
    # This log's truths are the test, whatever was amiss with those that the run learned from.
    earlier = [doubt for doubt in run.header.doubts if not doubt.startswith(UNTRUE_LABELS)]
    test = HeldOut.of(new.cases, estimates, feedback, policy.terms).within(whole)
    theirs = None if old is None else _forecast(old, test, policy)
    return Retest(policy, test, list(dict.fromkeys([*earlier, *found])), theirs)


def _on_equal_terms(other: RunFolder, ours: Policy) -> Predictor:
    """The other run with its own model and rule, and our team, roster, costs and spend."""
    classes = other.header.task.classes
    if list(classes) != list(ours.task.classes):
        raise InputError(
            f"{other.path} has the classes {listing(classes) or 'none'}, and this run "
            f"{listing(ours.task.classes) or 'none'}. Compare two runs for the same task."
        )
    settings = ours.config.model_dump(include=_SHARED)
    theirs = Predictor.load(other, settings, terms=ours.terms)
    return theirs.joined_by(ours.task.experts)


def _unseen(new: NewLog, kept: np.ndarray, seen: np.ndarray, who: str) -> np.ndarray:
    """The `kept` cases without those that were learned from, which would flatter a run."""
    if seen[kept].all():
        raise InputError(
            f"{who.capitalize()} learned from every case of {new.log.table.name}. Give a later "
            "log, with other ids for other cases."
        )
    if count := seen[kept].sum():
        log.warning(f"Left out {count:,} cases that {who} learned from, going by their ids.")
    return kept[~seen[kept]]


def _forecast(old: NewLog, test: HeldOut, ours: Policy) -> Forecast:
    """The other run's forecast on our cases, with our answers and propensities."""
    order = np.argsort(old.cases.rows)
    old = old.take(order[np.searchsorted(old.cases.rows[order], test.cases.rows)])
    policy, feedback = old.predictor.policy, test.feedback
    places, propensities = policy.evidence.positions(ours.task.experts), feedback.propensities
    if propensities is not None and propensities.asked is not None:
        propensities = replace(propensities, asked=propensities.asked[:, np.argsort(places)])
    answers = feedback.answers.within(places, len(places))
    feedback = replace(feedback, answers=answers, propensities=propensities)
    own = test.cases
    cases = replace(old.cases, weights=own.weights, times=own.times, log_times=own.log_times)
    return Forecast(policy, HeldOut.of(cases, old.scored()[0], feedback, policy.terms))
