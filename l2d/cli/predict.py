"""`l2d predict`."""

from collections import Counter
from typing import Annotated

import l2d
from l2d.cli import options
from l2d.cli.console import print_table, say
from l2d.cli.options import Several, argument, flag, option


def predict(
    run: options.RunFolder,
    cases: Annotated[str, argument("INPUT", "A table of new cases, a folder of images, or .npy.")],
    out: Annotated[str, option("FILE", "The queue to write: .csv, .tsv, .xlsx or .parquet.")],
    rule: options.Rule = None,
    roster: options.Roster = None,
    costs: options.Costs = None,
    spend: options.Spend = None,
    period: Annotated[
        str | None, option("NAME", "Give each such period of the cases' times its own capacities.")
    ] = None,
    timezone: options.Timezone = None,
    reviews: Annotated[
        Several, option("FILE", "Answers with labels, from which new reviewers join.")
    ] = None,
    explore: options.Explore = None,
    audit: options.Audit = None,
    answers: Annotated[
        Several, option("FILE", "Answers that are in: gives the label, or whom to ask next.")
    ] = None,
    explain: Annotated[bool, flag("--explain", "Add each case's gain and a reason.")] = False,
    with_inputs: Annotated[
        bool, flag("--with-inputs", "Copy the cases' own columns into the queue.")
    ] = False,
    device: options.Device = None,
    assignments: Annotated[
        Several, option("KEY=VALUE", "Change skill, calibrate or decimal.", "--set")
    ] = None,
) -> None:
    """Decide who gets each new case, and write the queue."""
    queue = l2d.predict(**options.keywords(locals()))
    # Rows that repeat each other are one case. As text, NaN equals NaN.
    ids, confidence = next(iter(queue.values())), queue["model_confidence"].astype(str)
    distinct = dict.fromkeys(zip(ids, confidence, queue["expert"], strict=True))
    experts = [expert for _, _, expert in distinct]
    total, deferred = len(experts), sum(map(bool, experts))
    if loads := Counter(filter(None, experts)).most_common():
        print_table(["Expert", "Cases"], [[name, f"{load:,}"] for name, load in loads])
    rest = "cases for the model" if answers is None else "cases settled"
    kept = "" if total == deferred > 0 else f"{total - deferred:,} {rest} and "
    say(f"Wrote {out}: {kept}{deferred:,} {'' if kept else 'cases '}for the experts.")
