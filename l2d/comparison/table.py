"""`l2d.compare`: runs side by side, with intervals over seeds."""

from collections.abc import Sequence
from typing import Any

from l2d.comparison import ranking
from l2d.comparison.blocks import blocks_of, rule_price
from l2d.comparison.fields import differing, field_name, is_method, owner
from l2d.comparison.formats import Comparison
from l2d.comparison.groups import (
    Baseline,
    Group,
    estimate,
    grouped,
    mismatches,
    selected,
    selection,
)
from l2d.comparison.metrics import LOWER_IS_BETTER, METRICS, NEUTRAL, Wanted
from l2d.comparison.record import Record, custom_metrics
from l2d.comparison.records import load_records, more_records
from l2d.comparison.sheet import Row
from l2d.core.errors import InputError, listing, unknown
from l2d.core.files import StrPath
from l2d.core.progress import log

_SHORT = {"cost": "system_cost", "accuracy": "system_accuracy"}


def compare(
    runs: StrPath | Sequence[StrPath] = "runs",
    *,
    by: Sequence[str] | None = None,
    baseline: str | None = None,
    select: str | None = None,
    rules: Sequence[Any] | None = None,
    metrics: Sequence[Any] | None = None,
    across: str | None = None,
    rank: str | None = None,
    also: Sequence[str] | None = None,
) -> Comparison:
    """Group runs by whatever differs between them, and average their test metrics over seeds.

    runs: run folders, folders of them, or CSV files in the format "runs".
    by: the fields to group by, in place of all that differ.
    baseline: a surrogate's spec or FIELD=VALUE. Differences from it are paired by seed.
    select: a field whose value is picked by validation system accuracy (cost, where there are
        costs), or as FIELD:loss by validation loss.
    rules: those to decide the cases by, in place of each run's own.
    metrics: names of built-in metrics, or metric parts to measure on the stored test cases.
    across: a field whose values become the columns, such as "team", the number of experts.
    rank: "cost" or another metric, which orders the methods of each setting.
    also: further rules to add rows for, each as RULE or RULE@METHOD: "confidence@softmax".
    Returns a `Comparison`.

    >>> [row["group"]["rule"] for row in l2d.compare(run, rules=["bayes", "budget:0.1"]).rows]
    ['bayes', 'budget:share=0.1']
    """
    lists = (by, rules, metrics, also)
    by, rules, metrics, also = ([each] if isinstance(each, str) else each for each in lists)
    wanted = Wanted.of([*(metrics or ()), *([_SHORT.get(rank, rank)] if rank else [])])
    warnings: list[str] = []
    records = load_records(runs, rules, wanted, warnings)
    for each in also or ():
        records += more_records(each, runs, records, wanted, warnings)
    known = [*METRICS, *custom_metrics(records)]
    for name in wanted.names:
        if name in wanted.parts and name not in known:
            raise InputError(
                f"The CSV has no {name}. Write it again from the run folders, with that metric."
            )
        if name not in known:
            raise unknown("metric", name, known)
    comparison = tabulate(
        records,
        warnings,
        by=by,
        baseline=baseline,
        select=select,
        metrics=wanted.names[: len(metrics or ())],
        across=across,
        rank=wanted.names[-1] if rank else None,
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
    across: str | None = None,
    rank: str | None = None,
) -> Comparison:
    """`compare`, for records that are loaded already."""
    warnings = [*warnings, *mismatches(records)]
    fields = [record.fields for record in records]
    chosen, criterion = selection(select, records)
    across = across and _field(across, records)
    rules = list(dict.fromkeys(each["rule"] for each in fields))
    changed = [f["frozen.rule"] for f in fields if f.get("frozen.rule", f["rule"]) != f["rule"]]
    names = ["dataset", *(_field(name, records) for name in by)] if by else differing(fields)
    names += [across or "", "rule" * (len(rules) > 1 or bool(changed)), chosen]
    names = list(dict.fromkeys(filter(None, names)))
    everything, note = blocks_of(grouped(records, names, warnings))
    blocks = everything
    if chosen:
        blocks = [selected(block, chosen, criterion, warnings) for block in everything]
    groups = [group for block in blocks for group in block]
    metrics = list(dict.fromkeys(metrics or _usual(records, brief=bool(across))))
    if rank and rank not in metrics:
        metrics.insert(0, rank)
    custom = custom_metrics(records)
    lower = [name for name in metrics if name in LOWER_IS_BETTER or custom.get(name)]
    rows = {g: _row(g, metrics, number) for number, block in enumerate(blocks, 1) for g in block}
    if baseline:
        reference = Baseline(baseline, records, "baseline")
        for block, whole in zip(blocks, everything, strict=True):
            for group in block:
                other = reference.of(group, whole if chosen in reference.pinned else block)
                rows[group] |= _against(group, other, metrics, lower)
    # A column is a setting of its own, unless the columns are the methods.
    column = across if across and owner(across) not in ("surrogate", "learner") else None
    settings = [name for name in names if name == column or not is_method(name)]
    settings = [name for name in settings if name != chosen]
    contests = [each for block in blocks for each in ranking.contests(block, settings)]
    for contenders in contests:
        _judge(contenders, rows, lower, rank)
        contenders.sort(key=lambda group: rows[group]["rank"] or len(rows) + 1)
    if rank:
        groups = [group for contenders in contests for group in contenders]
    if (rank or across) and len(prices := set(map(rule_price, records))) > 1:
        warnings.append(
            f"The rules have different prices ({listing(sorted(prices))}), and only rows with the "
            "same price are ranked against each other. To charge every rule alike, train with "
            "the price in a roster."
        )
    warnings += _unmeasured(groups, [name for name in metrics if name in custom])
    surrogate, *others = {record.fields.get("surrogate", "none") for record in records}
    return Comparison(
        *(names, metrics, rules, [rows[group] for group in groups], baseline, select),
        warnings=list(dict.fromkeys(warnings)),
        _records=records,
        across=across,
        rank=rank,
        settings=settings,
        lower_is_better=lower,
        first_stage_rules=list(dict.fromkeys(changed)),
        surrogate=None if others or surrogate == "none" else surrogate,
        truths=sorted({record.truth for record in records}),
        is_replay=any(record.differs_from_replay for record in records),
        note=note,
    )


def _field(name: str, records: Sequence[Record]) -> str:
    return name if name == "seed" else field_name(name, [record.fields for record in records])


def _usual(records: Sequence[Record], brief: bool) -> list[str]:
    """The default metrics. Of the built-in ones, `brief` keeps only the criterion."""
    usual = ["system_cost"] * any(record.priced for record in records) + list(METRICS[:3])
    forecasts = []
    if any(record.differs_from_replay for record in records):
        forecasts += ["forecast_cost"] * (usual[0] == "system_cost")
        forecasts += ["forecast_accuracy", "forecast_deferred"]
    if all(record.run and not record.run.header.task.has_model for record in records):
        usual = [name for name in usual if name.startswith("system_")]
        forecasts = [name for name in forecasts if name != "forecast_deferred"]
    most = 1 if brief else None
    return [*usual[:most], *forecasts[:most], *custom_metrics(records)]


def _unmeasured(groups: Sequence[Group], custom: Sequence[str]) -> list[str]:
    """A warning for each user's metric that some run folders were never asked for."""
    records = [record for group in groups for record in group.records.values() if record.run]
    counts = {name: sum(name not in record.custom for record in records) for name in custom}
    return [
        f"{name} was not measured for {count:,} of {len(records):,} runs and rules. To measure it "
        "for all, give its spec to l2d compare --metrics, as in aurc or file.py:Class."
        for name, count in counts.items()
        if count
    ]


def _row(group: Group, metrics: Sequence[str], block: int) -> Row:
    records = [group.records[seed] for seed in sorted(group.records)]
    return {
        "group": group.values,
        "block": block,
        "n": len(records),
        "seeds": [record.seed for record in records],
        "runs": [record.name for record in records],
        "metrics": {name: estimate(r.metrics.get(name) for r in records) for name in metrics},
        "difference": None,
        "verdict": None,
        "marks": dict.fromkeys(metrics),
        "rank": None,
    }


def _judge(
    contenders: Sequence[Group], rows: dict[Group, Row], lower: Sequence[str], rank: str | None
) -> None:
    """Fill in the marks and the ranks of one setting's rows."""
    for name in rows[contenders[0]]["metrics"]:
        scores = ranking.scores_of(contenders, name, name in lower)
        for group, mark in ({} if name in NEUTRAL else ranking.marks(scores)).items():
            rows[group]["marks"][name] = mark
        for group, place in (ranking.ranks(scores) if name == rank else {}).items():
            rows[group]["rank"] = place


def _against(
    group: Group, other: Group | None, metrics: Sequence[str], lower: Sequence[str]
) -> Row:
    """Differences paired by seed, and a verdict on the first metric."""
    if other is None or other is group:
        return {"verdict": "baseline" if other else "no baseline"}
    pairs = [(r, other.records[seed]) for seed, r in group.records.items() if seed in other.records]

    def differences(name: str) -> list[float]:
        values = [(ours.metrics.get(name), theirs.metrics.get(name)) for ours, theirs in pairs]
        return [a - b for a, b in values if a is not None and b is not None]

    difference = {name: estimate(differences(name)) for name in metrics}
    first = metrics[0]
    if difference[first]["interval"] is None:
        return {"difference": difference, "verdict": "too few seeds"}
    low, high = difference[first]["interval"]
    above, below = ("worse", "better") if first in lower else ("better", "worse")
    if first in NEUTRAL:
        above, below = "higher", "lower"
    verdict = above if low > 0 else below if high < 0 else "no clear difference"
    return {"difference": difference, "verdict": verdict}
