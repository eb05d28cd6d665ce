"""`l2d.monitor`: whether a growing log still agrees with the run that routes it."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from l2d.core.errors import listing
from l2d.core.files import StrPath, check_output
from l2d.data.cases import take
from l2d.data.feedback import Propensities
from l2d.data.heldout import HeldOut
from l2d.data.names import position
from l2d.data.terms import Terms
from l2d.evaluation.summary import stored_summary
from l2d.inference.new_log import NewLog, seen_by
from l2d.inference.predictor import Predictor
from l2d.monitoring.account import Logged, account_of
from l2d.monitoring.accuracy import model_watch, reviewer_watch
from l2d.monitoring.checks import judge
from l2d.monitoring.conduct import answers_watch, cases_due, unanswered_watch
from l2d.monitoring.growing_log import GrowingLog
from l2d.monitoring.sample import Sample
from l2d.monitoring.truths import cases_settled
from l2d.monitoring.watches import Watch, column_watches, known_experts, routing_watches
from l2d.monitoring.wording import extent, tables_of
from l2d.policy.policy import Policy
from l2d.runs.folder import RunFolder

_TRUTHS_TO_FIT = 30


def monitor(
    run: StrPath, log: Any, *, out: StrPath | None = None, reviews: Any = None, **settings: Any
) -> dict[str, Any]:
    """Hold a growing log against the run that routes it. Call it as often as you like.

    run: a finished run, or its folder.
    log, reviews: later cases, laid out as the run's own log was, and any separate answers.
    out: an HTML page to write.
    settings: as in `evaluate`.

    Returns the object that `l2d monitor --json` prints. `alarm` says whether something has changed.

    >>> sorted(l2d.monitor(run, example / "june.csv"))
    [...'alarm', 'alarms', ...]
    """
    folder = RunFolder.open(run)
    if out is not None:
        check_output(Path(out), folder.files, [".html"])
    new = NewLog.read(Predictor.load(folder, settings), log, reviews, GrowingLog)
    assert isinstance(new.log, GrowingLog)
    rows, notes = _unseen(new.log.in_order(), new, folder)
    watched = watches_of(folder, new, rows)
    checks = judge(watched.until(len(rows)), new.log.timed)
    known = folder.header.task.experts
    if strangers := [name for name in new.log.experts if position(name, known) < 0]:
        notes.append(f"The run has no forecast for {listing(strangers)}. Retraining adds them.")
    deferred, sent = (
        each[rows] for each in new.log.sent(new.predictor.policy.task.experts, new.feedback)
    )
    if unreviewed := int((deferred & ~sent.any(1)).sum()):
        notes.append(f"{unreviewed:,} cases were wanted for a review, and went to nobody.")
    forecast = stored_summary(folder)["forecast"]
    account = account_of(checks, _logged(new.log, new, rows, watched), forecast, notes)
    warnings = [each for each in new.log.warnings if each not in folder.header.doubts]
    result = {"run": str(folder.path), "log": new.log.table.name, **account, "warnings": warnings}
    if out is not None:
        from l2d.reporting.monitor_page import write_page

        write_page(Path(out), result, extent(result), tables_of(result))
    return result


@dataclass(frozen=True, eq=False)
class Watched:
    """All that is watched in a log.

    settled: how many of the first cases have truths that accuracy can be judged by.
    times, sent, answered: each case's time, and whether it went to an expert and got an answer.
    """

    watches: list[Watch]
    settled: int
    times: np.ndarray | None
    sent: np.ndarray
    answered: np.ndarray

    def due(self, stop: int) -> int:
        """Of the cases before `stop`, how many of the first should have their answer."""
        times = None if self.times is None else self.times[:stop]
        return cases_due(times, self.sent[:stop], self.answered[:stop])

    def until(self, stop: int) -> list[Watch]:
        """The watches of the cases before `stop`."""
        due = self.due(stop)
        return [each.until(due if each.kind == "unanswered" else stop) for each in self.watches]


def watches_of(run: RunFolder, new: NewLog, rows: np.ndarray) -> Watched:
    """For these cases of a log, which come in the order of their arrival."""
    assert isinstance(new.log, GrowingLog)
    policy, task = new.predictor.policy, new.predictor.policy.task
    sent = new.log.sent(task.experts, new.feedback)[1][rows]
    timed, new = new.log.timed, new.take(rows)
    policy, evidence = policy.changed(terms=_without_capacities(policy.terms)), policy.evidence
    # After a refit, the test cases' estimates are those of another model.
    held = [evidence.validation, evidence.calibration, None if policy.config.refit else run.test()]
    own = [Sample(policy, each) for each in held if each is not None]
    (log, settled), known = _sample(policy, new, timed), known_experts(policy)
    watches = [reviewer_watch(policy, own, log, j) for j in known]
    if not task.by_outcome and log.queue.class_probs is not None:
        watches += [answers_watch(policy, own, log, j) for j in known]
    if policy.config.outcome:  # An empty outcome is an answer that nobody has graded.
        sent = new.feedback.asked
    else:
        watches += [unanswered_watch(name, log, sent[:, j]) for j, name in enumerate(task.experts)]
    if task.has_model:
        watches.append(model_watch(policy, own, log))
    watches += routing_watches(policy, own, log)
    watches += column_watches(new.encoder.features, new.encoder.profiles, new.cases)
    return Watched(watches, settled, new.cases.times, sent.any(1), new.feedback.reviewed)


def _sample(policy: Policy, new: NewLog, timed: bool) -> tuple[Sample, int]:
    """The scored log with only its settled truths, and the number of cases that those span.

    Its audit propensities are the recorded ones, or else fitted.
    """
    (estimates, inputs), labels = new.scored(), new.feedback.labels
    audited = new.feedback.audit_probs
    if audited is not None and np.isnan(audited[labels >= 0]).any():
        audited = None
    feedback = replace(new.feedback, propensities=Propensities(audited=audited))
    sample = Sample(policy, HeldOut(new.cases, estimates, feedback))
    settled = cases_settled(sample, timed)
    feedback = replace(feedback, labels=np.where(np.arange(len(labels)) < settled, labels, -1))
    if audited is None and _TRUTHS_TO_FIT <= (feedback.labels >= 0).sum() < len(labels):
        untimed = replace(new.cases, times=None)
        audited = replace(new, cases=untimed).propensities(feedback, estimates, inputs).audited
    return sample.given(replace(feedback, propensities=Propensities(audited=audited))), settled


def _without_capacities(terms: Terms) -> Terms:
    """The terms without capacities, which hold for one batch or period. A log spans many."""
    seats = [replace(s, capacity=math.inf) if s.capacity else s for s in terms.roster or ()]
    return terms if terms.roster is None else replace(terms, roster=seats)


def _unseen(rows: np.ndarray, new: NewLog, run: RunFolder) -> tuple[np.ndarray, list[str]]:
    """The rows whose id was not in the run's own log, and any note on the others."""
    seen = seen_by(run, new.cases, tested=True)[rows]
    if seen.all():
        note = "The run's own log had all these ids. If they are its cases, they flatter it."
        return rows, [note]
    note = f"Left out {seen.sum():,} cases whose id was in the run's own log."
    return rows[~seen], [note] * bool(seen.any())


def _logged(log: GrowingLog, new: NewLog, rows: np.ndarray, watched: Watched) -> Logged:
    team = new.predictor.policy.task.experts
    weights = take(new.cases.weights, rows)
    feedback = new.feedback.take(rows)
    deferred, loads = (np.average(each[rows], 0, weights) for each in log.sent(team, new.feedback))
    outcomes_only = not log.config.has_classes
    truths = feedback.reviewed if outcomes_only else feedback.labels >= 0
    return Logged(
        cases=len(rows),
        truths=int(truths.sum()),
        answers=len(feedback.answers),
        waiting=int((watched.sent & ~watched.answered)[watched.due(len(rows)) :].sum()),
        settled=watched.settled,
        deferred=float(deferred),
        loads=dict(zip(team, loads.tolist(), strict=True)),
        when=lambda position: log.when(rows[position]) or f"case {position + 1:,}",
    )
