"""A suite's results as tables: one for each task, and one of mean ranks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from l2d.benchmarks.suite import THRESHOLD, Entry, Suite
from l2d.comparison.formats import markdown
from l2d.comparison.groups import estimate
from l2d.comparison.latex import latex
from l2d.comparison.sheet import Block, Cell, Sheet
from l2d.core.errors import unknown
from l2d.core.files import Json

FORMATS = ("markdown", "latex", "json")
_STANDINGS = {1: "ahead", 0: "not clearly different", -1: "behind"}


@dataclass(frozen=True)
class Leaderboard:
    """How some losses did on a suite, as `l2d.bench` returns it.

    suite, seeds: its name, and the seeds of each task.
    commit: that of the stored results, or None where the baselines were trained.
    tasks: for each, the `best` built-in loss and `rows`, best first. A row has its `method`,
        whether that `is_new`, and either an `error` or what was `tuned`, its `rank`, and the `mean`
        and `interval` of its `accuracy`, its `coverage` and its paired differences `from_best` and
        `from_threshold`.
    ranks: each method's mean rank over the tasks that it could do, best first.

    >>> l2d.bench().render("latex").count("toprule")
    4
    """

    suite: str
    seeds: list[int]
    commit: str | None
    tasks: dict[str, Json]
    ranks: dict[str, float]

    def render(self, format: str = "markdown") -> str:
        """As "markdown", "latex" or "json"."""
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        if format == "json":
            return json.dumps(asdict(self), indent=2) + "\n"
        write = markdown if format == "markdown" else latex
        return "\n".join(write(sheet, caption) for sheet, caption in sheets_of(self))


def sheets_of(board: Leaderboard) -> Iterator[tuple[Sheet, str]]:
    """Each table, with its caption."""
    for name, task in board.tasks.items():
        header = [name, "Tuned", "Accuracy", "Coverage", f"Δ {task['best']}", "Δ threshold"]
        rows = [_cells(row) for row in task["rows"] if not row["error"]]
        unable = ", ".join(row["method"] for row in task["rows"] if row["error"])
        yield Sheet(header, 2, [Block("", rows)]), unable and f"Not for this task: {unable}."
    ranks = [
        [
            Cell(name),
            Cell(f"{rank:.1f}"),
            Cell(f"{len(_rows_of(board, name))} of {len(board.tasks)}"),
        ]
        for name, rank in board.ranks.items()
    ]
    caption = (
        f"The suite {board.suite}. Test rates are in %, as the mean ± half the 95% interval over "
        f"{len(board.seeds)} seeds. Δ is the difference in system accuracy from the best built-in "
        "loss and from a tuned threshold, paired by seed, and is marked where its interval "
        "excludes 0."
    )
    if board.commit:
        caption += f" The baselines' results are those of commit {board.commit}."
    yield Sheet(["Method", "Mean rank", "Tasks"], 1, [Block("", ranks)]), caption


def verdicts_of(board: Leaderboard) -> Iterator[str]:
    """A sentence for each new loss."""
    for name in board.ranks:
        tasks: dict[str, list[str]] = {}
        for task, row in _rows_of(board, name).items():
            if row["is_new"]:
                tasks.setdefault(_STANDINGS[_sign(row["from_best"])], []).append(task)
        if tasks:
            clauses = (f"{words} on {' and '.join(own)}" for words, own in tasks.items())
            yield f"Beside the best built-in loss, {name} is {', and '.join(clauses)}."


def _rows_of(board: Leaderboard, method: str) -> dict[str, Json]:
    rows = ((name, row) for name, task in board.tasks.items() for row in task["rows"])
    return {task: row for task, row in rows if row["method"] == method and not row["error"]}


def _sign(difference: Json | None) -> int:
    low, high = difference["interval"] if difference else (0, 0)
    return (low > 0) - (high < 0)


def leaderboard_of(
    suite: Suite, entries: Mapping[str, Mapping[str, Entry]], commit: str | None
) -> Leaderboard:
    tasks = {task: _task(suite, own) for task, own in entries.items()}
    places: dict[str, list[float]] = {}
    for row in (row for task in tasks.values() for row in task["rows"] if not row["error"]):
        places.setdefault(row["method"], []).append(row["rank"])
    ranks = sorted(((name, fmean(own)) for name, own in places.items()), key=lambda r: r[1])
    return Leaderboard(suite.path.stem, suite.seeds, commit, tasks, dict(ranks))


def _task(suite: Suite, entries: Mapping[str, Entry]) -> Json:
    means = {name: fmean(own.accuracy) for name, own in entries.items() if not own.error}
    best = max((name for name in means if name in suite.losses), key=means.__getitem__)
    rows = []
    for name in sorted(entries, key=lambda name: -means.get(name, -1)):
        own = entries[name]
        row: Json = {"method": name, "is_new": name not in suite.baselines, "error": own.error}
        if not own.error:
            ahead = sum((mean > means[name]) + (mean == means[name]) / 2 for mean in means.values())
            row |= {"tuned": own.tuned, "rank": ahead + 0.5}
            row |= {"accuracy": estimate(own.accuracy), "coverage": estimate(own.coverage)}
            for key, other in (("from_best", best), ("from_threshold", THRESHOLD)):
                row[key] = None if name == other else _paired(own.accuracy, entries[other].accuracy)
        rows.append(row)
    return {"best": best, "rows": rows}


def _paired(ours: Sequence[float], theirs: Sequence[float]) -> Json | None:
    return estimate(a - b for a, b in zip(ours, theirs, strict=True)) if theirs else None


def _cells(row: Json) -> list[Cell]:
    tuned = ", ".join(f"{name} {value}" for name, value in row["tuned"].items())
    cells = [Cell(row["method"] + " (new)" * row["is_new"]), Cell(tuned)]
    cells += [Cell(_shown(row[key], "")) for key in ("accuracy", "coverage")]
    for found in (row["from_best"], row["from_threshold"]):
        cells.append(Cell(_shown(found, "+") if found else "", "best" if _sign(found) else None))
    return cells


def _shown(found: Mapping[str, Any], sign: str) -> str:
    return f"{100 * found['mean']:{sign}z.1f} ± {100 * (found['interval'][1] - found['mean']):.1f}"
