"""`l2d.evaluate`: a finished run under another rule, roster or costs, or on a new log."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from l2d.api.new_log import NewLog, learned_ids
from l2d.api.trained import CHANGEABLE, changed_config
from l2d.core.errors import InputError, listing, unknown
from l2d.core.files import StrPath
from l2d.core.parts import factory
from l2d.core.parts.metric import Metric
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import Column
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.names import key
from l2d.data.propensities import fit_propensities, guess_of, traits_of
from l2d.data.splits import too_recent
from l2d.data.terms import Terms
from l2d.evaluation.case_rows import case_rows
from l2d.evaluation.metrics import check_names, installed_metrics, metric_name
from l2d.evaluation.summary import summarise
from l2d.models import drift
from l2d.policy.checks import announce_terms, warn_of_idle_limits
from l2d.policy.policy import Policy
from l2d.runs.folder import RunFolder
from l2d.tables import spreadsheet
from l2d.tables.terms import read_terms


def evaluate(
    run: StrPath,
    *,
    dataset: Any = None,
    reviews: Any = None,
    rule: Any = None,
    roster: Any = None,
    costs: Any = None,
    group: str | None = None,
    metric: Any = None,
    cases: StrPath | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Test a run on its own test cases, or on all of the log `dataset`. The run is not changed.

    Returns the object that `l2d evaluate --json` prints. `metric` adds one or several to the run's
    own, and the file `cases` gets a row for each test case. `settings` may change `spend`, `skill`,
    `calibrate`, `decimal`, `dates`, `text_encoder` and `image_encoder`.
    """
    folder = RunFolder.open(run)
    if cases is not None:
        inputs = [dataset, reviews, roster, costs, *folder.files]
        spreadsheet.check_output(Path(cases), inputs)
    metrics = _metrics(folder, settings.pop("metrics", metric))
    config = changed_config(folder, settings)
    terms = read_terms(config, folder.header.task.classes, roster=roster, costs=costs)
    announce_terms(terms, folder.header.task)
    if dataset is not None:
        evidence, test, found = _new_log(folder, config, terms, dataset, reviews)
    elif reviews is not None:
        raise InputError("--reviews holds a new log's answers. Give that log with --dataset.")
    else:
        evidence, test, found = folder.evidence(), folder.test(), []
    warn_of_idle_limits(terms, test.cases, evidence.validation.cases)
    policy = Policy.of(config, evidence, terms, rule)
    groups = None if group is None else _group(group, test, config, evidence)
    used = config.model_dump(mode="json", include=set(CHANGEABLE))
    used["rule"] = factory.describe(policy.rule)
    used["metrics"] = list(map(factory.describe, metrics)) or None
    summary = summarise(policy, test, [*folder.header.doubts, *found], groups, metrics)
    if cases is not None:
        spreadsheet.write_columns(Path(cases), case_rows(policy, test, config.id))
    return {
        "run": str(folder.path),
        "config": folder.config | used | terms.spelled(),
        "test": summary,
    }


def _metrics(run: RunFolder, asked: Any) -> list[Metric]:
    """The run's own, as far as they are installed, and then the caller's."""
    listed = asked if isinstance(asked, list | tuple) else [] if asked is None else [asked]
    made = [factory.create("metric", each) for each in listed]
    check_names(made)
    metrics = {metric_name(each): each for each in [*installed_metrics(run.config), *made]}
    if lost := run.metrics["test"].get("metrics", {}).keys() - metrics.keys():
        log.info(f"Note: {listing(sorted(lost))} came from a file. Name it again with --metric.")
    return list(metrics.values())


def _group(name: str, test: HeldOut, config: Config, evidence: Evidence) -> Column:
    """A column to give figures by. The label is one, though it is no column of the cases."""
    columns = dict(test.cases.groups)
    if config.label:
        columns[config.label] = Column.of(
            np.array([*evidence.task.classes, ""])[test.feedback.labels]
        )
    for known, column in columns.items():
        if key(known) == key(name):
            return column
    raise unknown("column to group by", name, columns)


def _new_log(
    run: RunFolder, config: Config, terms: Terms, dataset: Any, reviews: Any
) -> tuple[Evidence, HeldOut, list[str]]:
    """The evidence with any new reviewers, the log's cases, and what casts doubt on them."""
    if not config.replies:
        raise InputError(
            f"{run.path} was not trained on a review log, and reads none. Leave out --dataset."
        )
    new, task = NewLog.read(run, config, terms, dataset, reviews), run.header.task
    read, cases, evidence, scorer, reader = new.log, new.cases, new.evidence, new.scorer, new.reader
    if cases.ids is not None:
        _warn_of_known_ids(cases.ids, run, evidence)
    rows = np.setdiff1d(np.arange(len(cases)), too_recent(cases, read.feedback.labels))
    cases, feedback = cases.take(rows), new.feedback.take(rows)
    if not (feedback.labels >= 0).any():
        raise InputError(f"No case of {read.table.name} has a label. Fill in {config.label}.")
    inputs = scorer.inputs(cases, evidence)
    estimates = scorer.model.estimates(inputs)
    propensities = fit_propensities(
        traits_of(cases, inputs.features, estimates),
        feedback,
        cases.units,
        guess_of(estimates, task.n_classes),
    )
    held = HeldOut.of(cases, estimates, replace(feedback, propensities=propensities), terms)
    doubts = [*read.warnings, *drift.changes(reader.features, reader.profiles, cases)]
    return evidence, held, [doubt for doubt in doubts if doubt not in run.header.doubts]


def _warn_of_known_ids(ids: Column, run: RunFolder, evidence: Evidence) -> None:
    used = learned_ids(run, evidence)
    if seen := sum(name in used for name in ids.values()):
        log.warning(
            f"{seen:,} of these {len(ids.codes):,} cases have an id that the run learned from, "
            "which flatters it. Remove them for a fair test."
        )
