"""One run's figures under one rule, from its folder or from a CSV of such figures."""

import csv
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from l2d.base.errors import InputError, listing
from l2d.base.files import StrPath, open_text
from l2d.comparison.fields import differing, fields_of
from l2d.evaluation.outcome import replay
from l2d.evaluation.summary import stored_policy, summarise
from l2d.evaluation.wording import short_rule
from l2d.parts import factory
from l2d.runs.folder import RunFolder, find_runs
from l2d.runs.stored import Hashes
from l2d.tables.spreadsheet import csv_text

# The figures that are stored for several rules, and those that only a full summary has.
HEADLINE = (
    *("system_accuracy", "classifier_accuracy", "coverage", "accuracy_on_kept"),
    *("accuracy_on_deferred", "system_cost", "classifier_cost", "mean_margin"),
)
FORECAST = ("forecast_accuracy", "forecast_cost", "forecast_deferred", "forecast_supported")
METRICS = (
    *HEADLINE,
    *FORECAST,
    *("people_accuracy", "people_cost", "confidence_accuracy", "confidence_cost"),
    *("class_ece", "class_brier", "expert_ece", "expert_brier", "expert_probs_above_one"),
)
_VALIDATION = ("validation_loss", "validation_cost")


@dataclass(frozen=True)
class Record:
    """`fields` includes the rule. `figures` holds test metrics and two figures of validation."""

    name: str
    seed: int
    fields: dict[str, str]
    figures: dict[str, float | None]
    priced: bool = False
    hashes: Hashes | None = None
    run: RunFolder | None = None


def load_records(
    paths: StrPath | Sequence[StrPath],
    rules: Sequence[Any] | None,
    metrics: Sequence[str],
    warnings: list[str],
) -> list[Record]:
    """The records of all runs under `paths`. One that cannot be used is named in `warnings`."""
    made = [factory.create("rule", rule) for rule in rules or ()]
    wanted = {factory.describe(rule): rule for rule in made}
    places = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    records: list[Record] = []
    folders: dict[Path, Path] = {}
    for place in places:
        if not place.exists():
            raise InputError(f"There is no folder {place}. Give a run, or a folder of runs.")
        if place.is_file():
            names = set(map(short_rule, wanted))
            records += [r for r in _from_csv(place) if not names or r.fields["rule"] in names]
        else:
            folders |= {folder.resolve(): folder for folder in find_runs(place)}
    for folder in folders.values():
        try:
            run = RunFolder(folder)
        except (InputError, OSError) as error:
            warnings.append(f"Left out: {error}")
            continue
        for spec, rule in (wanted or {run.config["rule"]: None}).items():
            try:
                records.append(_from_run(run, spec, rule, metrics))
            except (InputError, OSError) as error:
                warnings.append(f"Left out {folder} under {short_rule(spec)}: {error}")
    if not records:
        cause = f" {warnings[0]}" if warnings else " Train some first."
        raise InputError(f"There is no usable run in {listing(places)}.{cause}")
    return records


def records_csv(records: Sequence[Record], metrics: Sequence[str]) -> str:
    """A row for each record, which `compare` and `report` read as they read the runs."""
    always = ["dataset", "expert", "surrogate"]
    names = list(dict.fromkeys([*always, *differing([r.fields for r in records]), "rule"]))
    figures = list(dict.fromkeys([*HEADLINE, *metrics, *_VALIDATION]))
    rows = [
        [
            *(record.fields.get(name) for name in names),
            record.seed,
            "cost" if record.priced else "accuracy",
            *(None if (v := record.figures.get(name)) is None else round(v, 6) for name in figures),
        ]
        for record in records
    ]
    return csv_text([*names, "seed", "criterion", *figures], rows)


def _from_run(run: RunFolder, spec: str, rule: Any, metrics: Sequence[str]) -> Record:
    own = spec == run.config["rule"]
    stored = run.metrics if own else run.metrics["rules"].get(spec)
    lacks_forecast = "forecast" not in run.metrics["test"] and set(metrics) & set(FORECAST)
    if stored is None or lacks_forecast or not (own or set(metrics) <= {*HEADLINE, *FORECAST}):
        policy = stored_policy(run, rule)
        stored = {
            "test": summarise(policy, run.test()),
            "validation": replay(policy, policy.evidence.validation).figures(),
        }
    test = stored["test"] | stored["test"].get("calibration", {})
    for name, rival in test.get("baselines", {}).items():
        test |= {f"{name}_{kind}": rival and rival[kind] for kind in ("accuracy", "cost")}
    test |= {f"forecast_{name}": value for name, value in test.get("forecast", {}).items()}
    figures = {name: test.get(name) for name in METRICS}
    figures["validation_loss"] = run.metrics["validation_loss"]
    figures["validation_cost"] = stored["validation"]["system_cost"]
    hashes = run.header.hashes
    fields = fields_of(run.config, hashes) | {"rule": short_rule(spec)}
    if first := run.first_stage():
        stage = fields_of(first.config, first.header.hashes)
        fields |= {f"frozen.{name}": value for name, value in stage.items()}
    if rule is not None:
        del fields["rule.source"]
    priced = run.config["costs"] is not None or test.get("criterion") == "cost"
    return Record(str(run.path), run.config["seed"], fields, figures, priced, hashes, run)


def _from_csv(path: Path) -> Iterator[Record]:
    with open_text(path) as file:
        rows = list(csv.DictReader(file))
    for line, row in enumerate(rows, 2):
        try:
            seed, priced = int(row.pop("seed")), row.pop("criterion") == "cost"
            cells = {name: row.pop(name, "") for name in (*METRICS, *_VALIDATION)}
            figures = {name: float(cell) if cell else None for name, cell in cells.items()}
            fields = {"dataset": row["dataset"], "rule": row["rule"]}
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(
                f"{path}, line {line}, is not a row of figures as `l2d compare --format runs` "
                "writes them. Give that file unchanged, or a folder of runs."
            ) from error
        fields |= {name: value for name, value in row.items() if name and value}
        yield Record(f"{path}, line {line}", seed, fields, figures, priced)
