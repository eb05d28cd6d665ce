"""`l2d compare`."""

from typing import Annotated

from l2d.base.errors import unknown
from l2d.cli import options
from l2d.cli.console import print_table, printable, say
from l2d.cli.options import option

_FORMATS = ("table", "csv", "markdown", "latex", "json", "runs")


def compare(
    runs: options.RunFolders = None,
    by: Annotated[
        str | None, option("FIELD,...", "Group by these. Default: all that differ.")
    ] = None,
    baseline: Annotated[
        str | None, option("SPEC", "Add differences from this surrogate, or FIELD=VALUE, by seed.")
    ] = None,
    select: Annotated[
        str | None, option("FIELD", "Pick this on validation. FIELD:loss picks by validation loss.")
    ] = None,
    rule: Annotated[
        list[str] | None,
        option("SPEC", "Figures under this rule. Repeatable. Default: each run's."),
    ] = None,
    metrics: Annotated[str | None, option("NAME,...", "The figures to show.")] = None,
    format: Annotated[str, option("FORMAT", f"{', '.join(_FORMATS)}. Default: table.")] = "table",
) -> None:
    """Set runs side by side: the mean over seeds, its 95% interval, and n."""
    if format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    import l2d
    from l2d.comparison.formats import caption, cells

    comparison = l2d.compare(
        runs or ["runs"],
        by=by and by.split(","),
        baseline=baseline,
        select=select,
        rules=rule,
        metrics=metrics and metrics.split(","),
    )
    if format != "table":
        print(printable(comparison.render(format)), end="")
        return
    header, rows = cells(comparison)
    # One data set is named once, above the table, which leaves a terminal more room.
    once = len({row[0] for row in rows}) == 1
    if once:
        say(f"Data set: {rows[0][0]}\n")
    print_table(header[once:], [row[once:] for row in rows], text=len(comparison.fields) - once)
    say(f"\n{caption(comparison)}")
