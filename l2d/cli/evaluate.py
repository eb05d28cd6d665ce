"""`l2d evaluate`."""

from typing import Annotated

import l2d
from l2d.cli import options
from l2d.cli.options import Several, option, repeatable
from l2d.cli.summary import print_result


def evaluate(
    run: options.RunFolder,
    dataset: Annotated[Several, repeatable("PATH", "A new log with the same columns.")] = None,
    reviews: Annotated[Several, repeatable("FILE", "The new log's separate answers.")] = None,
    truths: Annotated[Several, repeatable("FILE", "Ids and labels for the new log.")] = None,
    rule: options.Rule = None,
    roster: options.Roster = None,
    costs: options.Costs = None,
    spend: options.Spend = None,
    period: options.Period = None,
    timezone: options.Timezone = None,
    against: Annotated[
        str | None, option("RUN", "Another run to compare with on that log.")
    ] = None,
    group: Annotated[str | None, option("COL", "Add metrics for each value of a column.")] = None,
    metric: options.Metric = None,
    cases: Annotated[str | None, option("FILE", "Write a row for each test case.")] = None,
    device: options.Device = None,
    assignments: options.SetLater = None,
    details: options.Details = False,
    json: options.Json = False,
) -> None:
    """Test a finished run again: under another rule, roster or costs, or on a new log."""
    print_result(l2d.evaluate(**options.keywords(locals())), json, details)
