"""`l2d serve` and `l2d log`."""

from typing import Annotated

import l2d
from l2d.cli import options
from l2d.cli.console import say
from l2d.cli.options import Several, argument, option


def serve(
    run: options.RunFolder,
    host: Annotated[
        str, option("ADDRESS", "Default: 127.0.0.1. Others need L2D_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, option("N", "Default: 8000. With 0, any that is free.")] = 8000,
    store: Annotated[
        str | None, option("URL", "A SQLite file or a PostgreSQL URL. Default: decisions.db.")
    ] = None,
    expected: Annotated[
        int | None, option("N", "Cases in a period. Default: as many as in the last.")
    ] = None,
    period: Annotated[
        str, option("NAME", "What limits hold for: minute, hour, day, week or month, in UTC.")
    ] = "day",
    rule: options.Rule = None,
    roster: options.Roster = None,
    costs: options.Costs = None,
    spend: options.Spend = None,
    explore: options.Explore = None,
    audit: options.Audit = None,
    device: options.Device = None,
    assignments: Annotated[
        Several, option("KEY=VALUE", "Change skill or calibrate.", "--set")
    ] = None,
) -> None:
    """Decide cases over HTTP as they come, and store each decision."""
    l2d.serve(**options.keywords(locals()))


def log(
    store: Annotated[str, argument("STORE", "A SQLite file or a PostgreSQL URL.")],
    out: Annotated[str, option("FILE", "The log to write: .csv, .tsv, .xlsx or .parquet.")],
) -> None:
    """Write a store as a review log, which train and monitor read."""
    ids = next(iter(l2d.log(store, out=out).values()))
    say(f"Wrote {out}: {len(ids):,} rows, of {len(set(ids)):,} cases.")
