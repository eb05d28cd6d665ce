"""`l2d bench`."""

from typing import Annotated

import l2d
from l2d.cli.compare import print_sheet
from l2d.cli.console import printable, say
from l2d.cli.options import Several, flag, option, repeatable
from l2d.core.errors import unknown

_FORMATS = ("table", "markdown", "latex", "json")


def bench(
    surrogate: Annotated[Several, repeatable("SPEC", "Your loss, such as loss.py:Brier.")] = None,
    suite: Annotated[
        str, option("NAME|FILE", "quick, humans, cifar, or your own. Default: quick.")
    ] = "quick",
    format: Annotated[str, option("FORMAT", f"{', '.join(_FORMATS)}. Default: table.")] = "table",
    runs: Annotated[
        str | None, option("DIR", "Where run folders go. Default: ./bench-runs.")
    ] = None,
    workers: Annotated[
        int | None, option("N", "Runs at once. Default: one per GPU or core.")
    ] = None,
    retrain: Annotated[bool, flag("--retrain", "Train the baselines too.")] = False,
) -> None:
    """Tune and train a loss on a suite of tasks, and rank it among the built-in ones."""
    if format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    found = l2d.bench(surrogate or (), suite=suite, runs=runs, workers=workers, retrain=retrain)
    if format != "table":
        print(printable(found.render(format)), end="")
        return
    from l2d.benchmarks.leaderboard import sheets_of, verdicts_of

    for sheet, caption in sheets_of(found):
        print_sheet(sheet)
        if caption:
            say(f"{caption}\n")
    for verdict in verdicts_of(found):
        say(verdict, "bold")
