"""`l2d.evaluate`: a finished run under another rule, roster or costs, or on a new log."""

from pathlib import Path
from typing import Any

import numpy as np

from l2d.api.retest import retest
from l2d.core.errors import InputError, listing, unknown
from l2d.core.files import StrPath, check_output
from l2d.core.parts import factory
from l2d.core.parts.metric import Metric
from l2d.core.parts.periods import check_period
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import Column
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.names import key
from l2d.evaluation.case_rows import case_rows
from l2d.evaluation.metrics import check_names, installed_metrics, metric_name
from l2d.evaluation.summary import summarise
from l2d.inference.predictor import CHANGEABLE, Predictor, changed_config, policy_of
from l2d.policy.checks import warn_of_idle_limits
from l2d.runs.folder import RunFolder
from l2d.tables import spreadsheet


def evaluate(
    run: StrPath,
    *,
    dataset: Any = None,
    reviews: Any = None,
    truths: Any = None,
    against: StrPath | None = None,
    rule: Any = None,
    roster: Any = None,
    costs: Any = None,
    group: str | None = None,
    metric: Any = None,
    cases: StrPath | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Test a finished run again, under other terms or on a new log. The run is not changed.

    run: a finished run, or its folder.
    dataset, reviews: a new log, and any separate file of its answers. Unset: the run's test cases.
    truths: a table of `id` and `label` for some cases of the new log.
    against: another run, whose policy is forecast on the same new log under the same terms.
    rule, roster, costs: stand in for the run's own.
    group: a column to give metrics by.
    metric: one or several to add to the run's own.
    cases: a file that gets a row for each test case.
    settings: those that need no retraining, such as `spend`, `period`, `skill` or `decimal`.

    Returns the object that `l2d evaluate --json` prints.

    >>> l2d.evaluate(run, rule="budget:0.2")["test"]["forecast"]["deferred"]
    0.2
    """
    folder = RunFolder.open(run)
    if cases is not None:
        inputs = [dataset, reviews, truths, roster, costs, *folder.files]
        check_output(Path(cases), inputs, spreadsheet.FORMATS)
    metrics = _metrics(folder, settings.pop("metrics", metric))
    changes = {"rule": rule, "roster": roster, "costs": costs}
    theirs, doubts = None, list(folder.header.doubts)
    if dataset is not None:
        predictor = Predictor.load(folder, settings, **changes)
        other = None if against is None else RunFolder.open(against)
        policy, test, doubts, theirs = retest(folder, predictor, dataset, reviews, truths, other)
    elif truths is not None:
        raise InputError(
            f"To add truths to a run's own log: l2d train --config {run} --truths FILE"
        )
    elif reviews is not None or against is not None:
        needs = (
            "--reviews holds a new log's answers"
            if against is None
            else "--against compares two runs on a new log"
        )
        raise InputError(f"{needs}. Give that log with --dataset.")
    else:
        policy = policy_of(changed_config(folder, settings), folder.evidence(), **changes)
        test = folder.test().in_zone(folder.settings.timezone, policy.config.timezone)
    config, terms, evidence = policy.config, policy.terms, policy.evidence
    check_period(config.period, test.cases.times)
    warn_of_idle_limits(terms, test.cases, evidence.validation.cases)
    groups = None if group is None else _group(group, test, config, evidence)
    used = config.model_dump(mode="json", include=set(CHANGEABLE))
    used["rule"] = factory.describe(policy.rule)
    used["metrics"] = list(map(factory.describe, metrics)) or None
    summary = summarise(policy, test, doubts, groups, metrics, theirs, dataset is None)
    if cases is not None:
        spreadsheet.write_columns(Path(cases), case_rows(policy, test, config.id))
    full_config = folder.config | used | terms.spelled()
    return {"run": str(folder.path), "config": full_config, "test": summary}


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
    """A column to give metrics by. The label is one, though it is no column of the cases."""
    columns = dict(test.cases.groups)
    if config.has_classes:
        labels = np.array([*evidence.task.classes, ""])[test.feedback.labels]
        columns[config.label or "label"] = Column.of(labels)
    for known, column in columns.items():
        if key(known) == key(name):
            return column
    raise unknown("column to group by", name, columns)
