"""The result of `train` and `evaluate`, for the terminal."""

from typing import Any

from l2d.cli.console import print_json, print_table, say, tell
from l2d.reporting.summary import summary_of

_MORE = "l2d evaluate RUN --details says more, such as who is good at what."


def print_result(result: dict[str, Any], as_json: bool, details: bool) -> None:
    if as_json:
        print_json(result)
    else:
        say(f"\n{result['test']['verdict']}", "bold")
    # These stand beside the verdict, which they cast doubt on.
    for warning in result["test"]["warnings"]:
        tell(f"Warning: {warning}", "yellow")
    if as_json:
        return
    summary = summary_of(result["test"], result["config"])
    for block in [*summary.lead, *summary.findings, *summary.details * details]:
        if isinstance(block, str):
            say(f"\n{block}")
        else:
            say(block.title and f"\n{block.title}")
            print_table(block.rows[0], block.rows[1:], text=block.labels)
    more = [_MORE] * bool(summary.details and not details)
    say("\n".join(["", *summary.notes, *more, f"Run: {result['run']}"]))
