"""`l2d.compare`: runs side by side, with intervals over seeds."""

from collections.abc import Sequence
from typing import Any

from l2d.base.errors import unknown
from l2d.base.files import StrPath
from l2d.base.progress import log
from l2d.comparison.fields import differing, field_name
from l2d.comparison.formats import Comparison
from l2d.comparison.groups import Baseline, Group, estimate, grouped, mismatches, selected
from l2d.comparison.records import METRICS, Record, load_records

_CRITERIA = {"system": "validation_cost", "loss": "validation_loss"}


def compare(
    runs: StrPath | Sequence[StrPath] = "runs",
    *,
    by: Sequence[str] | None = None,
    baseline: str | None = None,
    select: str | None = None,
    rules: Sequence[Any] | None = None,
    metrics: Sequence[str] | None = None,
) -> Comparison:
    """Group runs by whatever differs between them, or by `by`, and average over seeds.

    `runs` are run folders, folders of them, or CSV files in the format "runs".
    `baseline` is a surrogate's spec or FIELD=VALUE. `select` names a field whose value is picked
    by validation system accuracy (cost, where there are costs), or as FIELD:loss by loss.
    """
    by, rules, metrics = (
        [each] if isinstance(each, str) else each for each in (by, rules, metrics)
    )
    for name in set(metrics or ()) - set(METRICS):
        raise unknown("metric", name, METRICS)
    warnings: list[str] = []
    records = load_records(runs, rules, metrics or (), warnings)
    comparison = tabulate(
        records, warnings, by=by, baseline=baseline, select=select, metrics=metrics
    )
    for warning in comparison.warnings:
        log.warning(warning)
    return comparison


def tabulate(
    records: Sequence[Record],
    warnings: Sequence[str] = (),
    *,
    by: Sequence[str] | None = None,
    baseline: str | None = None,
    select: str | None = None,
    metrics: Sequence[str] | None = None,
) -> Comparison:
    """`compare`, for records that are loaded already."""
    warnings = [*warnings, *mismatches(records)]
    fields = [record.fields for record in records]
    names = differing(fields)
    if by:
        asked = [name if name == "seed" else field_name(name, fields) for name in by]
        names = ["dataset", *asked, *({"rule"} & set(names))]
    chosen, _, criterion = (select or "").partition(":")
    if criterion not in ("", *_CRITERIA):
        raise unknown("criterion", criterion, _CRITERIA)
    chosen = chosen and field_name(chosen, fields)
    names = list(dict.fromkeys(filter(None, [*names, chosen])))
    everything = groups = grouped(records, names, warnings)
    if chosen:
        groups = selected(everything, chosen, _CRITERIA[criterion or "system"], warnings)
    usual = ["system_cost"] * any(record.priced for record in records) + list(METRICS[:3])
    if any(map(_differs_from_replay, records)):
        usual += ["forecast_cost"] * (usual[0] == "system_cost")
        usual += ["forecast_accuracy", "forecast_deferred"]
    metrics = list(metrics or usual)
    rows = [_row(group, metrics) for group in groups]
    if baseline:
        rival = Baseline(baseline, records)
        for row, group in zip(rows, groups, strict=True):
            other = rival.of(group, everything if chosen in rival.pinned else groups)
            row |= _against(group, other, metrics)
    rules = list(dict.fromkeys(each["rule"] for each in fields))
    return Comparison(
        names, metrics, rules, rows, baseline, select, list(dict.fromkeys(warnings)), records
    )


def _differs_from_replay(record: Record) -> bool:
    forecast, replay = record.figures.get("forecast_cost"), record.figures.get("system_cost")
    return forecast is not None and replay is not None and abs(forecast - replay) > 1e-5


def _row(group: Group, metrics: Sequence[str]) -> dict[str, Any]:
    records = [group.records[seed] for seed in sorted(group.records)]
    return {
        "group": group.values,
        "n": len(records),
        "seeds": [record.seed for record in records],
        "runs": [record.name for record in records],
        "metrics": {name: estimate(record.figures[name] for record in records) for name in metrics},
        "difference": None,
        "verdict": None,
    }


def _against(group: Group, other: Group | None, metrics: Sequence[str]) -> dict[str, Any]:
    """Differences paired by seed, and a verdict on the first metric."""
    if other is None or other is group:
        return {"verdict": "baseline" if other else "no baseline"}
    pairs = [
        (r.figures, other.records[s].figures)
        for s, r in group.records.items()
        if s in other.records
    ]

    def gaps(name: str) -> list[float]:
        values = [(ours[name], theirs[name]) for ours, theirs in pairs]
        return [a - b for a, b in values if a is not None and b is not None]

    difference = {name: estimate(gaps(name)) for name in metrics}
    first = metrics[0]
    if difference[first]["interval"] is None:
        return {"difference": difference, "verdict": "too few seeds"}
    low, high = difference[first]["interval"]
    above, below = ("better", "worse") if "accuracy" in first else ("worse", "better")
    if first in ("coverage", "mean_margin", "forecast_deferred", "forecast_supported"):
        above, below = "higher", "lower"
    verdict = above if low > 0 else below if high < 0 else "no clear difference"
    return {"difference": difference, "verdict": verdict}
