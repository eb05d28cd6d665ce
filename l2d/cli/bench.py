"""`l2d bench`."""

from typing import Annotated

import l2d
from l2d.cli.console import printable
from l2d.cli.options import Several, flag, option, repeatable
from l2d.core.errors import unknown

_FORMATS = ("markdown", "latex", "json")


def bench(
    surrogate: Annotated[Several, repeatable("SPEC", "Your loss, such as loss.py:Brier.")] = None,
    suite: Annotated[
        str, option("NAME|FILE", "quick, humans, cifar, or your own. Default: quick.")
    ] = "quick",
    format: Annotated[
        str, option("FORMAT", f"{', '.join(_FORMATS)}. Default: markdown.")
    ] = "markdown",
    runs: Annotated[
        str | None, option("DIR", "Where run folders go. Default: ./runs/bench.")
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
    print(printable(found.render(format)), end="")
