"""`l2d monitor`."""

from typing import Annotated, Any

import typer

import l2d
from l2d.cli import options
from l2d.cli.console import print_json, print_table, say, tell
from l2d.cli.options import Several, argument, option, repeatable
from l2d.monitoring.wording import LEGEND, extent, tables_of

_MOST_ROWS = 12


def monitor(
    run: options.RunFolder,
    log: Annotated[list[str], argument("LOG...", "Later cases, laid out as the run's log.")],
    out: Annotated[str | None, option("FILE.html", "A page to write.")] = None,
    reviews: Annotated[Several, repeatable("FILE", "The log's separate answers.")] = None,
    device: options.Device = None,
    assignments: options.SetLater = None,
    json: options.Json = False,
) -> None:
    """Hold a growing log against a run. Exits with 1 on an alarm, and may run every day."""
    result = l2d.monitor(**options.keywords(locals()))
    for warning in result["warnings"]:
        tell(f"Warning: {warning}", "yellow")
    if json:
        print_json(result)
    else:
        _print_verdict(result)
    if out is not None:
        tell(f"Wrote {out}.")
    raise typer.Exit(int(result["alarm"]))


def _print_verdict(result: dict[str, Any]) -> None:
    say(result["verdict"], "bold")
    for finding in result["alarms"][:_MOST_ROWS]:
        say(f"- {finding}")
    if more := result["alarms"][_MOST_ROWS:]:
        say(f"- {len(more):,} more are in --json and on the page.")
    for title, (header, *rows) in tables_of(result, _MOST_ROWS).items():
        if title != "Columns":
            say()
            print_table(header, rows)
    say(f"\n{LEGEND}\n{extent(result)}")
    for note in result["notes"]:
        say(f"Note: {note}")
