"""`l2d report`."""

from typing import Annotated

import l2d
from l2d.cli import options
from l2d.cli.console import say
from l2d.cli.options import Several, option


def report(
    out: Annotated[str, option("FILE.html", "The page to write. Its figures go beside it.")],
    runs: options.RunFolders = None,
    select: options.Select = None,
    rule: Annotated[
        Several, option("SPEC", "Metrics under this rule. Repeatable. Default: all stored.")
    ] = None,
) -> None:
    """Write one self-contained page of tables and figures, and each figure as PNG and PDF."""
    l2d.report(runs or ["runs"], out=out, select=select, rules=rule)
    say(f"Wrote {out}.")
