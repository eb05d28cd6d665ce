"""`l2d compare`."""

import re
from typing import TYPE_CHECKING, Annotated

import l2d
from l2d.cli import options
from l2d.cli.console import print_table, printable, say
from l2d.cli.options import Several, option, repeatable
from l2d.core.errors import unknown

if TYPE_CHECKING:
    from l2d.comparison.sheet import Sheet

_FORMATS = ("table", "csv", "markdown", "latex", "json", "runs")
_MARKS = {"best": " *", "tie": " =", None: "  "}
# A comma that is followed by KEY= goes on with the parameters of a metric's spec.
_BETWEEN_METRICS = re.compile(r",(?!\s*[\w-]+=)")


def compare(
    runs: options.RunFolders = None,
    by: Annotated[
        str | None, option("FIELD,...", "Group by these. Default: all that differ.")
    ] = None,
    baseline: Annotated[
        str | None, option("SPEC", "Add differences from this surrogate, or FIELD=VALUE, by seed.")
    ] = None,
    select: options.Select = None,
    rule: Annotated[
        Several, option("SPEC", "Metrics under this rule. Repeatable. Default: each run's.")
    ] = None,
    also: Annotated[
        Several, repeatable("RULE[@METHOD]", "Add rows under this rule, as in confidence@softmax.")
    ] = None,
    metrics: Annotated[
        str | None, option("NAME,...", "The metrics to show. A metric's spec is measured.")
    ] = None,
    across: Annotated[
        str | None, option("FIELD", "A column for each value of this. team is the team's size.")
    ] = None,
    rank: Annotated[
        str | None, option("NAME", "Order each setting's methods by cost, or another metric.")
    ] = None,
    format: Annotated[str, option("FORMAT", f"{', '.join(_FORMATS)}. Default: table.")] = "table",
) -> None:
    """Set runs side by side: the mean over seeds, its 95% interval, and n."""
    if format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    from l2d.comparison.sheet import caption, sheet_of

    comparison = l2d.compare(
        runs or ["runs"],
        by=by and by.split(","),
        baseline=baseline,
        select=select,
        rules=rule,
        metrics=_BETWEEN_METRICS.split(metrics) if metrics else None,
        across=across,
        rank=rank,
        also=also,
    )
    if format != "table":
        print(printable(comparison.render(format)), end="")
        return
    sheet, marked = sheet_of(comparison).flat(), bool(across or rank)
    # One data set is named once, above the table, which leaves a terminal more room.
    once = not across and len({row["group"]["dataset"] for row in comparison.rows}) == 1
    if once:
        say(f"Data set: {comparison.rows[0]['group']['dataset']}\n")
    print_sheet(sheet, marked, skipped=once)
    say(caption(comparison, ("*", "=") if marked else None))


def print_sheet(sheet: "Sheet", marked: bool = True, skipped: int = 0) -> None:
    """Each block as a table, without the first `skipped` columns."""
    for block in sheet.blocks:
        rows = [[cell.text for cell in row] for row in block.rows]
        for column in range(sheet.labels, len(sheet.header)):
            if marked and any(row[column].mark for row in block.rows):
                for texts, row in zip(rows, block.rows, strict=True):
                    texts[column] += _MARKS[row[column].mark]
        if len(sheet.blocks) > 1:
            say(block.title, "bold")
        rows = [row[skipped:] for row in rows]
        print_table(sheet.header[skipped:], rows, text=sheet.labels - skipped)
        say()
