"""A comparison, and the forms that it is written in. Users' text stays text in each."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from l2d.base.errors import unknown
from l2d.comparison.records import Record, records_csv
from l2d.tables.spreadsheet import csv_text

_SHARES = ("coverage", "expert_probs_above_one", "forecast_deferred", "forecast_supported")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "Δ": r"$\Delta$",
    "\n": " ",
}


@dataclass(frozen=True)
class Comparison:
    """What `l2d.compare` returns.

    Each of `rows` has `group` (a value for each of `fields`), `n`, `seeds`, `runs`, `verdict`, and
    under `metrics` and `difference` each metric's `mean`, `sd`, `interval` and `n`.
    """

    fields: list[str]
    metrics: list[str]
    rules: list[str]
    rows: list[dict[str, Any]]
    baseline: str | None
    select: str | None
    warnings: list[str]
    _records: Sequence[Record] = field(repr=False)

    def render(self, format: str) -> str:
        """As "markdown", "latex", "csv" or "json", or as "runs": a CSV row for each run."""
        writers = {"markdown": _markdown, "latex": _latex, "csv": _csv, "json": _json}
        if format == "runs":
            return records_csv(self._records, self.metrics)
        if format not in writers:
            raise unknown("format", format, [*writers, "runs"])
        return writers[format](self)


def is_rate(metric: str) -> bool:
    """Whether a metric is shown in per cent."""
    return "accuracy" in metric or metric in _SHARES


def cells(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, as text for people."""
    first = comparison.metrics[0]
    header = [*comparison.fields, "n", *(name.replace("_", " ") for name in comparison.metrics)]
    rows = []
    for row in comparison.rows:
        figures = [_figure(name, row["metrics"][name], row["n"]) for name in comparison.metrics]
        rows.append([*row["group"].values(), str(row["n"]), *figures])
        if comparison.baseline:
            gap = row["difference"] and _figure(first, row["difference"][first], row["n"], "+")
            rows[-1] += [gap or "", row["verdict"]]
    if comparison.baseline:
        header += [f"Δ {first.replace('_', ' ')}", "verdict"]
    return header, rows


def caption(comparison: Comparison) -> str:
    text = "Test figures: the mean ± half the 95% interval over n seeds, with rates in %."
    if "rule" not in comparison.fields:
        text += f" Rule: {', '.join(comparison.rules)}."
    if comparison.baseline:
        text += f" Δ is the difference from {comparison.baseline}, paired by seed."
    if comparison.select:
        name, _, criterion = comparison.select.partition(":")
        text += f" {name} is picked on validation{' loss' * (criterion == 'loss')}."
    return text


def _figure(metric: str, figure: dict[str, Any], n: int, sign: str = "") -> str:
    if figure["mean"] is None:
        return "n/a"
    scale, digits = (100, 1) if is_rate(metric) else (1, 2 if metric == "mean_margin" else 4)
    text = f"{scale * figure['mean']:{sign}z.{digits}f}"
    if figure["interval"]:
        text += f" ± {scale * (figure['interval'][1] - figure['mean']):.{digits}f}"
    return text if figure["n"] == n else f"{text} (n={figure['n']})"


def _markdown(comparison: Comparison) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text).replace("\n", " ")

    header, rows = cells(comparison)
    rule = ["---" if i < len(comparison.fields) else "---:" for i in range(len(header))]
    lines = [list(map(escaped, header)), rule, *(list(map(escaped, row)) for row in rows)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{table}\n{escaped(caption(comparison))}\n"


def _latex(comparison: Comparison) -> str:
    header, rows = cells(comparison)
    table = str.maketrans(_LATEX)
    top, *body = (" & ".join(c.translate(table) for c in row) + r" \\" for row in [header, *rows])
    columns = "l" * len(comparison.fields) + "r" * (len(header) - len(comparison.fields))
    lines = [
        f"% Needs \\usepackage{{booktabs}}. {caption(comparison).translate(table)}",
        f"\\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", top, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"),
    ]
    return "\n".join(lines) + "\n"


def _csv(comparison: Comparison) -> str:
    blocks = {"metrics": "", **({"difference": "difference_"} if comparison.baseline else {})}
    header = [*comparison.fields, "n"]
    for prefix in blocks.values():
        ends = ("", "_sd", "_low", "_high")
        header += [prefix + name + end for name in comparison.metrics for end in ends]
    rows = []
    for row in comparison.rows:
        line = [*row["group"].values(), row["n"]]
        for block in blocks:
            for name in comparison.metrics:
                figure = (row[block] or {}).get(name, {})
                line += [
                    figure.get("mean"),
                    figure.get("sd"),
                    *(figure.get("interval") or [None] * 2),
                ]
        rows.append(line + [row["verdict"]] * bool(comparison.baseline))
    return csv_text(header + ["verdict"] * bool(comparison.baseline), rows)


def _json(comparison: Comparison) -> str:
    public = {name: value for name, value in vars(comparison).items() if name[0] != "_"}
    return json.dumps(public, indent=2, allow_nan=False) + "\n"
