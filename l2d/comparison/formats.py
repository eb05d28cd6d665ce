"""A comparison, and the forms that it is written in. Users' text stays text in each."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from l2d.comparison.latex import latex
from l2d.comparison.record import Record
from l2d.comparison.runs_csv import records_csv
from l2d.comparison.sheet import TYPESET, Cell, Sheet, caption, sheet_of
from l2d.core.errors import unknown
from l2d.tables.spreadsheet import csv_text

_MARKDOWN = {"best": "**", "tie": "*", None: ""}


@dataclass(frozen=True)
class Comparison:
    """A table of metrics with a row for each group of runs, as `l2d.compare` returns it.

    fields, metrics, rules: the names of what tells groups apart, is shown, and decided the cases.
    rows: each has `group` (a value for each field), `n`, `seeds`, `runs`, `verdict`, `rank`, and
        under `metrics` and `difference` each metric's `mean`, `sd`, `interval` and `n`. Its
        `marks` has "best", "tie" or None for each metric. Its `block` is a number from 1 that
        rows share where they have the same data, terms and test cases.
    baseline, select, across, rank: as they were given to `l2d.compare`.
    settings: the fields in which rows must agree to be marked and ranked against each other.
    warnings: which runs were left out, or are not compared like for like.
    lower_is_better: those of the metrics for which it is.
    first_stage_rules: the rules of frozen first stages, where they are not the runs' own.
    surrogate: the one that all runs share, if any.
    truths: what the runs' test labels rest on: given, inferred or agreement.
    is_replay: whether any run's replayed metrics differ from its forecast.
    note: why the rows form several blocks, if they do.

    >>> l2d.compare(run, metrics="coverage").render("csv").splitlines()[0]
    'dataset,n,coverage,coverage_sd,coverage_low,coverage_high'
    """

    fields: list[str]
    metrics: list[str]
    rules: list[str]
    rows: list[dict[str, Any]]
    baseline: str | None
    select: str | None
    warnings: list[str]
    _records: Sequence[Record] = field(repr=False)
    across: str | None = None
    rank: str | None = None
    settings: list[str] = field(default_factory=list)
    lower_is_better: list[str] = field(default_factory=list)
    first_stage_rules: list[str] = field(default_factory=list)
    surrogate: str | None = None
    is_replay: bool = False
    truths: Sequence[str] = ("given",)
    note: str | None = None

    def render(self, format: str) -> str:
        """As "markdown", "latex", "csv" or "json", or as "runs": a CSV row for each run."""
        writers = {"markdown": _markdown, "latex": _latex, "csv": _csv, "json": _json}
        if format == "runs":
            return records_csv(self._records, self.metrics)
        if format not in writers:
            raise unknown("format", format, [*writers, "runs"])
        return writers[format](self)


def _markdown(comparison: Comparison) -> str:
    return markdown(sheet_of(comparison).flat(), caption(comparison, ("Bold", "italic")))


def markdown(sheet: Sheet, note: str) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text).replace("\n", " ")

    def marked(cell: Cell) -> str:
        return f"{_MARKDOWN[cell.mark]}{escaped(cell.text)}{_MARKDOWN[cell.mark]}"

    rule = ["---" if i < sheet.labels else "---:" for i in range(len(sheet.header))]
    text = ""
    for block in sheet.blocks:
        rows = [list(map(marked, row)) for row in block.rows]
        lines = [list(map(escaped, sheet.header)), rule, *rows]
        text += f"{escaped(block.title)}\n\n" * (len(sheet.blocks) > 1)
        text += "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"
    return f"{text}{escaped(note)}\n" if note else text.removesuffix("\n")


def _latex(comparison: Comparison) -> str:
    return latex(sheet_of(comparison), caption(comparison, TYPESET))


def _csv(comparison: Comparison) -> str:
    blocks = {"metrics": "", **({"difference": "difference_"} if comparison.baseline else {})}
    header = [*comparison.fields, "n"]
    for prefix in blocks.values():
        ends = ("", "_sd", "_low", "_high")
        header += [prefix + name + end for name in comparison.metrics for end in ends]
    last = ["verdict"] * bool(comparison.baseline) + ["rank"] * bool(comparison.rank)
    last += ["block"] * bool(comparison.note)
    rows = []
    for row in comparison.rows:
        line = [*row["group"].values(), row["n"]]
        for block in blocks:
            for name in comparison.metrics:
                found = (row[block] or {}).get(name, {})
                line += [found.get("mean"), found.get("sd"), *(found.get("interval") or [None] * 2)]
        rows.append(line + [row[name] for name in last])
    return csv_text(header + last, rows)


def _json(comparison: Comparison) -> str:
    public = {name: value for name, value in vars(comparison).items() if name[0] != "_"}
    return json.dumps(public, indent=2, allow_nan=False) + "\n"
