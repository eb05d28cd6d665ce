"""Records loaded from run folders, or from a CSV of their metrics."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from l2d.comparison.fields import fields_of
from l2d.comparison.groups import Choice
from l2d.comparison.metrics import METRICS, Wanted, custom_name
from l2d.comparison.record import Record
from l2d.comparison.runs_csv import read_records
from l2d.core.errors import InputError, listing
from l2d.core.files import Json, StrPath
from l2d.core.parts import factory
from l2d.core.parts.metric import Metric
from l2d.core.phrases import CANNOT_TELL, short_rule
from l2d.evaluation.metrics import custom_values, installed_metrics
from l2d.evaluation.outcome import replay
from l2d.evaluation.summary import stored_policy, stored_summary, summarise
from l2d.runs.folder import RunFolder, find_runs

Paths = StrPath | Sequence[StrPath]


def load_records(
    paths: Paths, rules: Sequence[Any] | None, wanted: Wanted, warnings: list[str]
) -> list[Record]:
    """The records of all runs under `paths`. One that cannot be used is named in `warnings`."""
    made = [factory.create("rule", rule) for rule in rules or ()]
    asked = {factory.describe(rule): rule for rule in made}
    places = _places(paths)
    records: list[Record] = []
    folders: dict[Path, Path] = {}
    for place in places:
        if not place.exists():
            raise InputError(f"There is no folder {place}. Give a run, or a folder of runs.")
        if place.is_file():
            names = set(map(short_rule, asked))
            records += [r for r in read_records(place) if not names or r.fields["rule"] in names]
        else:
            folders |= {folder.resolve(): folder for folder in find_runs(place)}
    refused = defaultdict(list)
    for folder in folders.values():
        try:
            run = RunFolder(folder)
        except (InputError, OSError) as error:
            warnings.append(f"Left out: {error}")
            continue
        for spec, rule in (asked or {run.config["rule"]: None}).items():
            try:
                records.append(_from_run(run, spec, rule, wanted))
            except (InputError, OSError) as error:
                refused[f"under {short_rule(spec)}: {error}"].append(folder)
    warnings += [f"Left out {listing(some, 2)} {cause}" for cause, some in refused.items()]
    if not records:
        cause = f" {warnings[0]}" if warnings else " Train some first."
        raise InputError(f"There is no usable run in {listing(places)}.{cause}")
    return records


def more_records(
    also: str, paths: Paths, records: Sequence[Record], wanted: Wanted, warnings: list[str]
) -> list[Record]:
    """The records that `also` adds. It is a rule, or RULE@METHOD for some runs alone."""
    rule, _, method = also.rpartition("@") if "@" in also else (also, "", "")
    chosen = Choice(method, records, "method").matches if method else lambda record: True
    places = [record.run.path for record in records if record.run and chosen(record)]
    places += [place for place in _places(paths) if place.is_file()]
    problems: list[str] = []
    factory.create("rule", rule)  # A mistake in the rule is not one of the runs'.
    try:
        found = list(filter(chosen, load_records(places, [rule], wanted, problems)))
    except InputError:
        found = []
    if not found:
        cause = problems[0] if problems else "A CSV has only the rules that it was written with."
        raise InputError(f"No run gives metrics for --also {also}. {cause}")
    warnings += problems
    known = {(record.name, record.fields["rule"]) for record in records}
    return [record for record in found if (record.name, record.fields["rule"]) not in known]


def _places(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _from_run(run: RunFolder, spec: str, rule: Any, wanted: Wanted) -> Record:
    stored = _results(run, spec, rule, wanted.names)
    test = _flat(stored["test"])
    values = {name: test.get(name) for name in METRICS}
    if run.metrics["test"]["verdict"].startswith(CANNOT_TELL):  # Someone would quote them.
        values |= dict.fromkeys(("forecast_accuracy", "forecast_cost"))
    values["validation_loss"] = run.metrics["validation_loss"]
    values["validation_cost"] = stored["validation"]["system_cost"]
    results = [test]
    if unmeasured := _unmeasured(wanted, test):
        cases = run.test().with_team(run.header.task.n_experts)
        results.append(custom_values(unmeasured, replay(stored_policy(run, rule), cases)))
    custom = {}
    for result in results:
        for name, value in result.get("metrics", {}).items():
            values[custom_name(name)] = value
            custom[custom_name(name)] = name in result["lower_is_better"]
    fields = _fields(run, spec)
    if rule is not None:
        del fields["rule.source"]
    priced = run.config["costs"] is not None or test.get("criterion") == "cost"
    seed, hashes = run.config["seed"], run.header.hashes
    truth = run.metrics["test"].get("truth", {}).get("source", "given")
    return Record(str(run.path), seed, fields, values, priced, hashes, run, custom, truth)


def _flat(test: Json) -> Json:
    """A summary with its nested values under flat names too, such as `forecast_cost`."""
    flat = test | test.get("calibration", {})
    for prefix, values in (test | test.get("baselines", {})).items():
        if isinstance(values, dict):
            flat |= {f"{prefix}_{name}": value for name, value in values.items()}
    return flat


def _results(run: RunFolder, spec: str, rule: Any, names: Sequence[str]) -> Json:
    """`test` and `validation` under a rule: as stored, or computed again if those lack a metric."""
    own = spec == run.config["rule"]
    stored = run.metrics if own else run.metrics["rules"].get(spec)
    if stored is not None and set(names) & set(METRICS) <= _flat(stored["test"]).keys():
        return stored
    if own:
        return run.metrics | {"test": stored_summary(run)}
    policy = stored_policy(run, rule)
    # What a file's metric gave under this rule still holds, and cannot be measured again.
    kept = stored["test"] if stored else {}
    kept = {key: kept[key] for key in ("metrics", "lower_is_better") if key in kept}
    parts = [] if kept else installed_metrics(run.config)
    return {
        "test": summarise(policy, run.test(), metrics=parts) | kept,
        "validation": replay(policy, policy.evidence.validation).metrics(),
    }


def _unmeasured(wanted: Wanted, test: Json) -> list[Metric]:
    stored = set(map(custom_name, test.get("metrics", {}))) - set(wanted.afresh)
    return [part for name, part in wanted.parts.items() if name not in stored]


def _fields(run: RunFolder, spec: str) -> dict[str, str]:
    fields = fields_of(run.config, run.header.hashes)
    fields |= {"rule": short_rule(spec), "team": str(run.header.task.n_experts)}
    if first := run.first_stage():
        stage = fields_of(first.config, first.header.hashes)
        stage["rule"] = short_rule(first.config["rule"])
        fields |= {f"frozen.{name}": value for name, value in stage.items()}
    return fields
