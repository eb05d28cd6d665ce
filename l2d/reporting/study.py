"""The runs of a report, under each rule that they stored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from l2d.comparison.fields import differing
from l2d.comparison.formats import Comparison
from l2d.comparison.groups import selection
from l2d.comparison.metrics import Wanted
from l2d.comparison.record import Record, custom_metrics
from l2d.comparison.records import load_records
from l2d.comparison.table import tabulate
from l2d.core.errors import InputError, listing
from l2d.core.files import Json, StrPath
from l2d.core.phrases import short_rule
from l2d.evaluation.summary import stored_summary
from l2d.runs.folder import RunFolder

Summaries = dict[RunFolder, Json]

_RULES = ("argmax", "bayes")
_WITHOUT_A_MODEL = ("forecast_accuracy", "system_accuracy")


@dataclass(frozen=True)
class Study:
    """The runs of a report: `records` under the rules to show, and `folders` under their own.

    `picks_alpha` is the validation metric by which the figures against k pick α.
    """

    records: list[Record]
    folders: list[Record]
    summaries: Summaries
    table: Comparison
    warnings: list[str]
    picks_alpha: str


def load_study(
    runs: StrPath | Sequence[StrPath], select: str | None = None, rules: Sequence[Any] | None = None
) -> Study:
    """Read runs and CSV files. Whatever cannot be used is named in the study's warnings."""
    warnings: list[str] = []
    own = [r for r in load_records(runs, None, Wanted(), warnings) if _has_history(r, warnings)]
    if not own:
        raise InputError(f"There is no usable run. {warnings[-1]}")
    if rules:
        records = load_records(runs, rules, Wanted(), warnings)
        records = [record for record in records if _has_history(record, warnings)]
    else:
        records = own + _under_stored_rules(own, warnings)
    fields = [record.fields for record in records]
    names = differing(fields)
    if "surrogate" not in names and any(each.get("surrogate", "none") != "none" for each in fields):
        names.insert(1, "surrogate")
    any_model = any(map(has_model, records))
    metrics = None if any_model else [*_WITHOUT_A_MODEL, *custom_metrics(records)]
    table = tabulate(records, warnings, by=names, select=select, metrics=metrics)
    folders = [record for record in own if record.run]
    warnings = [*table.warnings, *_cautions(folders)]
    chosen, criterion = selection(select, records)
    picks_alpha = criterion if chosen == "alpha" else "validation_cost"
    return Study(records, folders, _summaries(folders, warnings), table, warnings, picks_alpha)


def _under_stored_rules(own: Sequence[Record], warnings: list[str]) -> list[Record]:
    """The run folders under the usual rules that they stored beside their own."""
    records, stored = [], [record.run for record in own if record.run]
    for rule in _RULES:
        if paths := [run.path for run in stored if rule in map(short_rule, run.metrics["rules"])]:
            records += load_records(paths, [rule], Wanted(), warnings)
    return records


def has_model(record: Record) -> bool:
    """Whether a run has a classifier. One that learned from outcomes alone has none."""
    return record.run is None or record.run.header.task.has_model


def _has_history(record: Record, warnings: list[str]) -> bool:
    """Whether a run's history can be read. The table does not read it, so would miss damage."""
    try:
        return record.run is None or bool(record.run.history)
    except (InputError, OSError) as error:
        warnings.append(f"Left out: {error}")
        return False


def _summaries(folders: Sequence[Record], warnings: list[str]) -> Summaries:
    summaries = {}
    for run in (record.run for record in folders if record.run):
        try:
            summaries[run] = stored_summary(run)
        except InputError as error:  # An older run's rule may be installed no longer.
            warnings.append(f"{run.path}: {run.metrics['test']['verdict']} {error}")
    return summaries


def _cautions(folders: Sequence[Record]) -> list[str]:
    """What the runs' own evaluations warned of, each once."""
    names = defaultdict(list)
    for record in folders:
        for warning in record.run.metrics["test"]["warnings"] if record.run else ():
            names[warning].append(record.name)
    return [f"{listing(runs, 3)}: {warning}" for warning, runs in names.items()]
