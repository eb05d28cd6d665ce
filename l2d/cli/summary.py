"""The result of `train` and `evaluate`, for the terminal."""

from typing import Any

from l2d.cli.console import print_json, print_table, say, tell
from l2d.core.phrases import cost, percent, short_rule
from l2d.reporting import wording
from l2d.reporting.reasons import reasons


def print_result(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        say(f"\n{result['test']['verdict']}", "bold")
    # These stand beside the verdict, which they cast doubt on.
    for warning in result["test"]["warnings"]:
        tell(f"Warning: {warning}", "yellow")
    if not as_json:
        _print_summary(result)


def _print_summary(result: dict[str, Any]) -> None:
    test = result["test"]
    forecast, by_cost = test["forecast"], test["criterion"] == "cost"
    rule = short_rule(result["config"]["rule"])
    say(f"\n{wording.headline(test)} Rule {rule}, on {forecast['cases']:,} test cases.")
    for paragraph in reasons(test, result["config"]):
        say(f"\n{paragraph}")
    tables = [wording.load_rows(test), wording.baseline_rows(test)] if test["experts"] else []
    for header, *rows in filter(None, [*tables, wording.class_rows(test)]):
        say()
        print_table(header, rows)
    if specialities := wording.speciality_rows(test):
        say()
        print_table(specialities[0], specialities[1:], text=2)
    if not wording.is_replay_the_forecast(test):
        say(f"\n{wording.replay_sentence(test)}")
    elif test["experts"] and "mix" not in forecast["baselines"]:
        header, *rows = wording.budget_rows(test)
        say("\nIf the cases that gain most were deferred instead, with no capacities:")
        print_table(header, rows)
    if frontier := wording.frontier_rows(test):
        say()
        print_table(frontier[0], frontier[1:])
        say(f"\n{wording.parity_sentence(test)}")
    if places := wording.staffing_rows(test):
        say()
        print_table(places[0], places[1:])
    if test.get("staffing"):
        say(f"\n{wording.staffing_sentence(test)}")
    if metrics := test.get("metrics"):
        say()
        shown = [[name, "–" if v is None else f"{v:.4g}"] for name, v in metrics.items()]
        print_table(["Metric", "Value"], shown)
    if test["groups"]:
        _print_groups("Group", test["groups"], by_cost)
    if test["periods"]:
        _print_groups("Period", test["periods"], by_cost)
    say()
    for sentence in wording.fit_sentences(test):
        say(sentence)
    for note in forecast["notes"]:
        say(f"Note: {note}")
    say(f"Run: {result['run']}")


def _print_groups(title: str, groups: dict[str, Any], by_cost: bool) -> None:
    name, shown = ("cost", cost) if by_cost else ("accuracy", percent)
    rows = [
        [
            value or "(empty)",
            f"{row['cases']:,}",
            shown(row[f"system_{name}"]),
            shown(row[f"classifier_{name}"]),
            percent(row["coverage"]),
        ]
        for value, row in groups.items()
    ]
    header = [title, "Cases", f"Replay's {name}", "Model alone", "Kept"]
    has_model = any(row["classifier_accuracy"] is not None for row in groups.values())
    width = len(header) if has_model else 3
    say()
    print_table(header[:width], [row[:width] for row in rows])
