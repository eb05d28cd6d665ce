"""Records gathered into groups of seeds, and the choices made between groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from l2d.comparison.fields import differing, field_name, goes_with, owner, sort_key
from l2d.comparison.record import Record
from l2d.core.errors import InputError, listing, unknown
from l2d.core.settings import specs

_CRITERIA = {"system": "validation_cost", "loss": "validation_loss"}


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that agree in `values`, by seed."""

    values: dict[str, str]
    records: dict[int, Record]

    def key(self, without: Iterable[str] = ()) -> tuple[str, ...]:
        return tuple(value for name, value in self.values.items() if name not in without)


def estimate(values: Iterable[float | None]) -> dict[str, Any]:
    """The mean of the defined values, with its 95% t interval where there are two or more."""
    from scipy.special import stdtrit

    known = np.array([value for value in values if value is not None])
    n = len(known)
    result = {"mean": float(known.mean()) if n else None, "sd": None, "interval": None, "n": n}
    if n < 2:
        return result
    sd = float(known.std(ddof=1))
    half = float(stdtrit(n - 1, 0.975)) * sd / n**0.5
    return result | {"sd": sd, "interval": [float(known.mean() + end) for end in (-half, half)]}


def grouped(records: Sequence[Record], names: Sequence[str], warnings: list[str]) -> list[Group]:
    """One group for each combination of these fields. A repeated seed counts once."""
    groups: dict[tuple[str, ...], Group] = {}
    # In this order, a group of unlike runs is filled from one of their settings, not a mixture.
    for record in sorted(records, key=lambda record: sorted(record.fields.items())):
        values = {name: record.fields.get(name, "") for name in names}
        if "seed" in values:
            values["seed"] = str(record.seed)
        group = groups.setdefault(tuple(values.values()), Group(values, {}))
        if (first := group.records.setdefault(record.seed, record)) is not record:
            others = differing([first.fields, record.fields])[1:]
            if not others:
                group.records[record.seed] = first.with_metrics_of(record)
            repeat = f"Left out {record.name}: it repeats seed {record.seed} of {first.name}."
            hint = f" They differ in {listing(others)}; add that to --by, or --select it."
            warnings.append(repeat + hint if others else repeat)
    return [groups[key] for key in sorted(groups, key=lambda key: list(map(sort_key, key)))]


def split(groups: Iterable[Group], key: Callable[[Group], object]) -> list[list[Group]]:
    """Groups with equal keys together, in their order."""
    parts = defaultdict(list)
    for group in groups:
        parts[key(group)].append(group)
    return list(parts.values())


def selection(select: str | None, records: Sequence[Record]) -> tuple[str, str]:
    """The field that FIELD[:CRITERION] names, or "", and the validation metric that picks it."""
    name, _, criterion = (select or "").partition(":")
    if criterion not in ("", *_CRITERIA):
        raise unknown("criterion", criterion, _CRITERIA)
    name = name and field_name(name, [record.fields for record in records])
    return name, _CRITERIA[criterion or "system"]


def selected(groups: Sequence[Group], name: str, metric: str, warnings: list[str]) -> list[Group]:
    """Of groups that differ only in the field `name`, the one with the lowest validation metric."""
    free = [each for each in groups[0].values if goes_with(each, name)]
    chosen = []
    for candidates in split(groups, lambda group: group.key(free)):
        seeds = set.intersection(*(set(group.records) for group in candidates))
        if not seeds:
            raise InputError(
                f"The values of {name} share no seed for {listing(candidates[0].key(free))}, so "
                "their validation metrics cannot be compared. Finish the sweep first."
            )
        records = candidates[0].records.values()
        if len(candidates) > 1 and len({r.hashes and r.hashes.test_cases for r in records}) > 1:
            warnings.append(
                f"The seeds of {candidates[0].values['dataset']} split it differently, so cases "
                f"that choose {name} under one seed are test cases under another. "
                "Data with a fixed test split avoids that."
            )
        chosen.append(_lowest(candidates, seeds, name, metric, warnings))
    return [group for group in groups if group in chosen]


def _lowest(
    candidates: Sequence[Group], seeds: set[int], name: str, metric: str, warnings: list[str]
) -> Group:
    """The candidate with the lowest mean, of those that have the metric under all these seeds."""
    if len(candidates) == 1:
        return candidates[0]
    found = {g: estimate(g.records[seed].metrics[metric] for seed in seeds) for g in candidates}
    means = {group: each["mean"] for group, each in found.items() if each["n"] == len(seeds)}
    words = metric.replace("_", " ")
    if not means:
        raise InputError(f"No value of {name} has a {words} to be picked by. Leave out --select.")
    if lacking := [group.values[name] for group in candidates if group not in means]:
        warnings.append(f"Not picked for lack of a {words}: {name} {listing(lacking)}.")
    return min(means, key=means.__getitem__)


class Choice:
    """Some of the runs, named by a surrogate's spec or as FIELD=VALUE."""

    def __init__(self, text: str, records: Sequence[Record], role: str) -> None:
        self.text, all_fields = text, [record.fields for record in records]
        name, equals, value = text.partition("=")
        if equals and ":" not in name:
            self._free = field_name(name, all_fields)
            self.pinned = {self._free: value}
        else:
            spec, self._free = specs.parse(text), "surrogate"
            params = spec.params | dict(zip(["alpha"], spec.first, strict=False))
            self.pinned = {"surrogate": spec.name}
            for key, each in params.items():
                self.pinned[field_name(f"surrogate.{key}", all_fields)] = str(each)
        if not any(map(self.matches, records)):
            found = listing(sorted({fields.get(self._free, "") for fields in all_fields}))
            raise InputError(f"No run is the {role} {text}. For {self._free} there is {found}.")

    def matches(self, record: Record) -> bool:
        pinned = self.pinned.items()
        return all(sort_key(record.fields.get(name, "")) == sort_key(v) for name, v in pinned)


class Baseline(Choice):
    """The runs that others are measured against. Each group meets the one that is else alike."""

    def of(self, group: Group, candidates: Sequence[Group]) -> Group | None:
        free = [name for name in group.values if goes_with(name, self._free)]
        alike = [other for other in candidates if other.key(free) == group.key(free)]
        found = [other for other in alike if any(map(self.matches, other.records.values()))]
        if len(found) > 1:
            others = [name for name in free if len({g.values[name] for g in found}) > 1]
            raise InputError(
                f"The baseline {self.text} fits several groups, which differ in {listing(others)}. "
                "Name one, as in lova:alpha=0."
            )
        return found[0] if found else None


def mismatches(records: Sequence[Record]) -> list[str]:
    """Warnings for runs that share data and seed, and yet were not tested alike."""
    firsts: dict[tuple[Any, ...], Record] = {}
    warnings: dict[tuple[str, str], str] = {}
    for record in records:
        dataset = record.fields["dataset"]
        team = [(name, value) for name, value in record.fields.items() if owner(name) == "expert"]
        team = [pair for pair in team if pair[0] != "expert.source"]
        for what, context in (("test_cases", ()), ("test_answers", tuple(team))):
            first = firsts.setdefault((what, dataset, record.seed, context), record)
            ours, theirs = record.hashes, first.hashes
            if ours and theirs and getattr(ours, what) != getattr(theirs, what):
                warning = (
                    f"{first.name} and {record.name} share a seed but saw different "
                    f"{what.replace('_', ' ')}, so they are not compared like for like."
                )
                warnings.setdefault((dataset, what), warning)
                break
    return [*warnings.values(), *_edited_metrics(records)]


def _edited_metrics(records: Sequence[Record]) -> list[str]:
    """A metric's source parts no groups, so an edit between two runs would pass unseen."""
    firsts: dict[str, tuple[str, str]] = {}
    for record in records:
        if record.run and (source := record.run.header.hashes.source.get("metrics")):
            asked = listing(record.run.config["metrics"])
            name, seen = firsts.setdefault(asked, (record.name, source))
            if seen != source:
                return [
                    f"The source of {asked} changed between {name} and {record.name}. To measure "
                    "all runs alike, give the metric's file to l2d compare --metrics."
                ]
    return []
