"""`l2d.monitor`: whether a growing log still agrees with the run that routes it."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from l2d.api.new_log import NewLog, learned_ids
from l2d.api.trained import changed_config
from l2d.core.errors import InputError, listing
from l2d.core.files import StrPath
from l2d.core.settings.config import Config
from l2d.data.cases import Cases
from l2d.data.feedback import Feedback, Propensities
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.propensities import fit_propensities, guess_of, traits_of
from l2d.data.terms import Terms
from l2d.evaluation.summary import stored_summary
from l2d.models.encoder import TableEncoder
from l2d.models.scorer import Scorer
from l2d.monitoring.account import Logged, account_of
from l2d.monitoring.checks import judge
from l2d.monitoring.growing_log import GrowingLog
from l2d.monitoring.watches import Sample, Watch, column_watches, routing_watches
from l2d.monitoring.wording import extent, tables_of
from l2d.policy.policy import Policy
from l2d.runs.folder import RunFolder
from l2d.tables.terms import read_terms

_TRUTHS_TO_FIT = 30


def monitor(
    run: StrPath, log: Any, *, out: StrPath | None = None, reviews: Any = None, **settings: Any
) -> dict[str, Any]:
    """Hold a log, laid out as the run's own was, against the run. Call it as often as you like.

    Returns the object that `l2d monitor --json` prints, in which `alarm` says whether something
    has changed, and writes the HTML page `out` if given. `reviews` holds the answers where they
    come in a separate file. `settings` are as in `evaluate`.
    """
    folder = RunFolder.open(run)
    if out is not None:
        _check_page(Path(out), folder)
    config = changed_config(folder, settings)
    if not config.replies:
        raise InputError(
            f"{folder.path} was not trained on a review log, and reads none. Monitor a run that "
            "was trained with --answer or --outcome."
        )
    terms = read_terms(config, folder.header.task.classes)
    new = NewLog.read(folder, config, terms, log, reviews, GrowingLog)
    assert isinstance(new.log, GrowingLog)
    rows, notes = _unseen(new.log.in_order(), new, folder)
    cases, feedback = new.cases.take(rows), new.feedback.take(rows)
    checks = judge(
        watches_of(folder, config, new.scorer, new.evidence, cases, feedback), new.log.timed
    )
    if strangers := new.evidence.task.experts[folder.header.task.n_experts :]:
        notes.append(f"The run has no forecast for {listing(strangers)}. Retraining adds them.")
    forecast = stored_summary(folder)["forecast"]
    result = {
        "run": str(folder.path),
        "log": new.log.table.name,
        **account_of(checks, _logged(new.log, new, rows, feedback), forecast, notes),
        "warnings": [each for each in new.log.warnings if each not in folder.header.doubts],
    }
    if out is not None:
        from l2d.reporting.monitor_page import write_page

        write_page(Path(out), result, extent(result), tables_of(result))
    return result


def watches_of(
    run: RunFolder,
    config: Config,
    scorer: Scorer,
    evidence: Evidence,
    cases: Cases,
    feedback: Feedback,
) -> list[Watch]:
    """All that is watched in these cases, which come in the order of their arrival."""
    terms = _without_capacities(read_terms(config, evidence.task.classes))
    policy = Policy.of(config, evidence, terms)
    # After a refit, the test cases' estimates are those of another model.
    held = [evidence.validation, evidence.calibration, None if config.refit else run.test()]
    own = [Sample(policy, each) for each in held if each is not None]
    log = Sample(policy, _scored(scorer, evidence, cases, feedback))
    reader = scorer.reader
    assert isinstance(reader, TableEncoder)
    rows = len(run.training_ids()) or sum(len(each.held.cases) for each in own)
    return [
        *routing_watches(policy, own, log),
        *column_watches(reader.features, reader.profiles, rows, cases),
    ]


def _scored(scorer: Scorer, evidence: Evidence, cases: Cases, feedback: Feedback) -> HeldOut:
    """With the recorded chances of an audit, even while some truths are to come, or fitted ones."""
    inputs = scorer.inputs(cases, evidence)
    estimates, known = scorer.model.estimates(inputs), feedback.labels >= 0
    audited = feedback.audit_probs
    if audited is None or np.isnan(audited[known]).any():
        audited = None
        if _TRUTHS_TO_FIT <= known.sum() < len(known):
            traits = traits_of(replace(cases, times=None), inputs.features, estimates)
            guess = guess_of(estimates, evidence.task.n_classes)
            audited = fit_propensities(traits, feedback, cases.units, guess).audited
    return HeldOut(cases, estimates, replace(feedback, propensities=Propensities(audited=audited)))


def _without_capacities(terms: Terms) -> Terms:
    """A capacity is for one batch or period, and a log holds many."""
    seats = [replace(s, capacity=math.inf) if s.capacity else s for s in terms.roster or ()]
    return terms if terms.roster is None else replace(terms, roster=seats)


def _unseen(rows: np.ndarray, new: NewLog, run: RunFolder) -> tuple[np.ndarray, list[str]]:
    """Those of the cases that the run was not made from, and a note."""
    if (ids := new.cases.ids) is None:
        return rows, []
    used, tested = learned_ids(run, new.evidence), run.test().cases.ids
    used.update(name for name in (tested.names if tested else ()) if not name.startswith("(row "))
    seen = np.array([name in used for name in ids.names])[ids.codes[rows]]
    if seen.all():
        return rows, [
            "The run's own log had all these ids. If they are its cases, they flatter it."
        ]
    note = f"Left out {seen.sum():,} cases whose id was in the run's own log."
    return rows[~seen], [note] * bool(seen.any())


def _logged(log: GrowingLog, new: NewLog, rows: np.ndarray, feedback: Feedback) -> Logged:
    team, weights = new.evidence.task.experts, new.cases.weights
    deferred, loads = (
        np.average(each[rows], 0, None if weights is None else weights[rows])
        for each in log.sent(team, new.feedback)
    )
    truths = (
        feedback.reviewed if log.config.outcome and not log.config.label else feedback.labels >= 0
    )
    return Logged(
        cases=len(rows),
        truths=int(truths.sum()),
        answers=len(feedback.answers),
        deferred=float(deferred),
        loads=dict(zip(team, loads.tolist(), strict=True)),
        when=lambda position: log.when(rows[position]) or f"case {position + 1:,}",
    )


def _check_page(page: Path, run: RunFolder) -> None:
    if page.suffix.lower() != ".html" or page.is_dir():
        raise InputError(f"Cannot write {page}. Give a file name that ends in .html.")
    if run.path.resolve() in page.resolve().parents:
        raise InputError(
            f"{page} lies in the run {run.path}, which stays as it is. Write elsewhere."
        )
