"""`l2d serve`, `l2d log` and `l2d forget`."""

from typing import Annotated

import l2d
from l2d.cli import options
from l2d.cli.console import say
from l2d.cli.options import Several, argument, option
from l2d.core.phrases import counted

Store = Annotated[str, argument("STORE", "A SQLite file or a PostgreSQL URL.")]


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
        int | None, option("N", "A hint of the cases in a period. Default: learned.")
    ] = None,
    period: Annotated[
        str, option("NAME", "What limits hold for: minute, hour, day, week or month.")
    ] = "day",
    timezone: options.Timezone = None,
    due: Annotated[
        str | None, option("COL", "When a queued case must be final. Default: in a day.")
    ] = None,
    lease: Annotated[
        float | None, option("MINUTES", "How long a reviewer may hold a case.")
    ] = None,
    replay: Annotated[bool, options.flag("--replay", "Let requests say what time it is.")] = False,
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
    store: Store,
    out: Annotated[str, option("FILE", "The log to write: .csv, .tsv, .xlsx or .parquet.")],
    since: Annotated[
        str | None, option("DATE", "Only cases decided from this date or time on, in UTC.")
    ] = None,
) -> None:
    """Write a store as a review log, which train and monitor read."""
    from l2d.api.log import spooled_log

    with spooled_log(store, out, since) as written:
        say(f"Wrote {out}: {counted(written.rows, 'row')}, of {counted(written.cases, 'case')}.")


def forget(
    store: Store,
    id: Annotated[Several, option("ID", "A case, or a group such as a customer.")] = None,
    before: Annotated[
        str | None, option("DATE", "All cases decided before this date or time, in UTC.")
    ] = None,
) -> None:
    """Erase cases from a store for good, by id or by age."""
    count = l2d.forget(store, id=id or None, before=before)
    say(f"Erased {count:,} case{'s' * (count != 1)}.")
