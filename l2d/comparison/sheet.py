"""A comparison laid out for people: a row for each group, or methods down and a setting across."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING, Any

from l2d.comparison.fields import field_name, goes_with, is_method, sort_key
from l2d.comparison.metrics import NEUTRAL, is_rate, spoken
from l2d.core.errors import listing

if TYPE_CHECKING:
    from l2d.comparison.formats import Comparison

Row = dict[str, Any]
TYPESET = ("Bold", "underlined")
REPLAY = "the replay, in which a case can go only to those who answered it in the log"
BASES = {
    "inferred": "Where a log has no truth, the figures rest on inferred labels.",
    "agreement": "Where a log has one answer for each case and no truth, the figures are not "
    "accuracy, but agreement with the team.",
}


@dataclass(frozen=True)
class Cell:
    """The text of one cell of a table, and its `mark`: "best", "tie" or None."""

    text: str
    mark: str | None = None


@dataclass(frozen=True)
class Block:
    """Rows under one title, which names their metric or sets them apart from other runs."""

    title: str
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Sheet:
    """A table whose first `labels` columns name a row. The rest are metrics, or `across` values."""

    header: list[str]
    labels: int
    blocks: list[Block]
    across: str | None = None

    def flat(self) -> "Sheet":
        """With one row of headings, for the formats that cannot span cells."""
        if self.across is None:
            return self
        names, values = self.header[: self.labels], self.header[self.labels :]
        header = [*names, *(f"{self.across} {value}" for value in values)]
        if len(self.blocks) == 1:
            return Sheet(header, self.labels, self.blocks)
        rows = []
        for block in self.blocks:
            rows += [[Cell("" if i else block.title), *row] for i, row in enumerate(block.rows)]
        return Sheet(["figure", *header], self.labels + 1, [Block("", rows)])

    @property
    def rows(self) -> list[list[Cell]]:
        """As one table, in which each of several blocks starts with a row for its title."""
        rows = []
        for block in self.blocks:
            title = [Cell(block.title), *[Cell("")] * (len(self.header) - 1)]
            rows += [title] * (len(self.blocks) > 1) + block.rows
        return rows


def sheet_of(comparison: "Comparison") -> Sheet:
    return _wide(comparison, comparison.across) if comparison.across else _long(comparison)


def caption(comparison: "Comparison", marks: tuple[str, str] | None = None) -> str:
    """The sentences under a table. `marks` says how the best and its ties look, if shown."""
    seeds = "n seeds"
    subject = "Test metrics"
    if comparison.across:
        most = max(row["n"] for row in comparison.rows)
        seeds = f"{most} seed{'s' * (most > 1)}"
        if len(comparison.metrics) == 1:
            subject = f"Test {spoken(comparison.metrics[0])}"
        if len(datasets := {row["group"]["dataset"] for row in comparison.rows}) == 1:
            subject += f" on {min(datasets)}"
    text = f"{subject}: the mean ± half the 95% interval over {seeds}, with rates in %."
    if "rule" not in comparison.fields:
        text += f" Rule: {', '.join(comparison.rules)}."
    if comparison.surrogate and "surrogate" not in comparison.fields:
        text += f" Surrogate: {comparison.surrogate}."
    replayed = [name for name in comparison.metrics if name.startswith(("system_", "coverage"))]
    if replayed and comparison.is_replay:
        text += f" From {REPLAY}: {listing(map(spoken, replayed))}."
    text += "".join(f" {BASES[truth]}" for truth in comparison.truths if truth in BASES)
    if comparison.first_stage_rules:
        text += f" The first stages ran under {', '.join(comparison.first_stage_rules)}."
    if comparison.baseline:
        text += f" Δ is the difference from {comparison.baseline}, paired by seed."
    if comparison.select:
        name, _, criterion = comparison.select.partition(":")
        text += f" {name} is picked on validation{' loss' * (criterion == 'loss')}."
    if comparison.rank:
        text += f" The methods of each setting are ranked by {spoken(comparison.rank)}."
    if marks and any(any(row["marks"].values()) for row in comparison.rows):
        text += (
            f" {marks[0]}: the best mean of a setting; {marks[1]}: not significantly worse "
            "(two-sided t-test at 5%, Bonferroni-corrected for the number of tests; paired by "
            "seed, or Welch's where fewer than two seeds are shared)."
        )
    return f"{text} {comparison.note}" if comparison.note else text


def _long(comparison: "Comparison") -> Sheet:
    first = comparison.metrics[0]
    header = [*comparison.fields, *["rank"] * bool(comparison.rank), "n"]
    header += map(spoken, comparison.metrics)
    if comparison.baseline:
        header += [f"Δ {spoken(first)}", "verdict"]
    blocks = defaultdict(list)
    for row in comparison.rows:
        line = list(map(Cell, row["group"].values()))
        if comparison.rank:
            line.append(Cell(str(row["rank"] or "")))
        line.append(Cell(str(row["n"])))
        line += [_measured(row, name, row["n"]) for name in comparison.metrics]
        if comparison.baseline:
            line += [_difference(row, first, row["n"]), Cell(row["verdict"])]
        blocks[row["block"]].append(line)
    titled = [Block(f"Block {number} of {len(blocks)}", rows) for number, rows in blocks.items()]
    return Sheet(header, len(comparison.fields), titled)


def _wide(comparison: "Comparison", across: str) -> Sheet:
    down = _down(comparison, across)
    picked = [name for name in down if goes_with(name, _selected(comparison))]
    columns = sorted({row["group"][across] for row in comparison.rows}, key=sort_key)
    methods: dict[tuple[str, ...], dict[str, Row]] = defaultdict(dict)
    for row in comparison.rows:
        key = tuple(row["group"][name] for name in down if name not in picked)
        methods[key][row["group"][across]] = row
    settings = sum(name in comparison.settings for name in down)

    def place(key: tuple[str, ...]) -> tuple[Any, ...]:
        rank = fmean(row["rank"] or len(methods) for row in methods[key].values())
        return list(map(sort_key, key[:settings])), rank, list(map(sort_key, key))

    lines = [methods[key] for key in sorted(methods, key=place)]
    n = max(row["n"] for row in comparison.rows)

    shown: list[tuple[str, str, Callable[[Row, str, int], Cell]]]
    shown = [(_title(comparison, name), name, _measured) for name in comparison.metrics]
    if comparison.baseline:
        shown.append((f"Δ {spoken(comparison.metrics[0])}", comparison.metrics[0], _difference))
    blocks = []
    for (title, metric, cell), (part, some) in product(shown, _by_block(lines).items()):
        rows = []
        for line in some:
            cells = [cell(line[c], metric, n) if c in line else Cell("") for c in columns]
            rows.append([*(_label(name, line, columns) for name in down), *cells])
        blocks.append(Block(title + part, rows))
    return Sheet([*down, *(column or "none" for column in columns)], len(down), blocks, across)


def _by_block(lines: list[dict[str, Row]]) -> dict[str, list[dict[str, Row]]]:
    """A wide table's lines by the end of their title. They stay together where each column lies
    in one block."""
    pairs = {(column, row["block"]) for line in lines for column, row in line.items()}
    if len(pairs) == len(dict(pairs)):
        return {"": lines}
    parts = defaultdict(list)
    for line in lines:
        parts[f", block {listing(sorted({row['block'] for row in line.values()}))}"].append(line)
    return parts


def _selected(comparison: "Comparison") -> str:
    name = (comparison.select or "").partition(":")[0]
    return name and field_name(name, [comparison.rows[0]["group"]])


def _label(name: str, line: dict[str, Row], columns: list[str]) -> Cell:
    """A field's value in a row, or its value in each column where each picked its own."""
    values = [line[column]["group"][name] for column in columns if column in line]
    return Cell(values[0] if len(set(values)) == 1 else " / ".join(values))


def _down(comparison: "Comparison", across: str) -> list[str]:
    """The fields that name a row, settings first. One that each column fixes is left out."""
    groups = [row["group"] for row in comparison.rows]

    def of_the_column(name: str) -> bool:
        columns = {group[across] for group in groups}
        fixed = len({(group[across], group[name]) for group in groups}) == len(columns)
        own = name.removeprefix("frozen.")
        return fixed and (goes_with(own, across) or name == across or not is_method(own))

    several = len({group["dataset"] for group in groups}) > 1 and across != "dataset"
    kept = ["dataset"] if several else []
    down = [name for name in comparison.fields if name in kept or not of_the_column(name)]
    return sorted(down, key=lambda name: name not in comparison.settings)


def _title(comparison: "Comparison", metric: str) -> str:
    arrow = "" if metric in NEUTRAL else " ↓" if metric in comparison.lower_is_better else " ↑"
    return spoken(metric) + " (%)" * is_rate(metric) + arrow


def _measured(row: Row, metric: str, n: int) -> Cell:
    return Cell(_number(metric, row["metrics"][metric], n), row["marks"][metric])


def _difference(row: Row, metric: str, n: int) -> Cell:
    return Cell(_number(metric, row["difference"][metric], n, "+") if row["difference"] else "")


def _number(metric: str, found: dict[str, Any], n: int, sign: str = "") -> str:
    if found["mean"] is None:
        return "n/a"
    scale, digits = (100, 1) if is_rate(metric) else (1, 2 if metric == "mean_margin" else 4)
    text = f"{scale * found['mean']:{sign}z.{digits}f}"
    if found["interval"]:
        text += f" ± {scale * (found['interval'][1] - found['mean']):.{digits}f}"
    return text if found["n"] == n else f"{text} (n={found['n']})"
