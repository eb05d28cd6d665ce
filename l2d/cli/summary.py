"""The result of `train` and `evaluate`, for the terminal."""

from typing import Any

from l2d.cli.console import print_json, print_table, say, tell
from l2d.evaluation.wording import cost, coverage_sentence, percent, rival_rows, short_rule

_MOST_ROWS = 12


def print_result(result: dict[str, Any], as_json: bool) -> None:
    (print_json if as_json else _print_summary)(result)
    # These come last, where they are read together with the verdict.
    for warning in result["test"]["warnings"]:
        tell(f"Warning: {warning}", "yellow")


def _print_summary(result: dict[str, Any]) -> None:
    test = result["test"]
    by_cost = test["criterion"] == "cost"
    say(f"\n{test['cases']:,} test cases, rule {short_rule(result['config']['rule'])}", "bold")
    header, *rows = rival_rows(test)
    print_table(header, rows)
    say(f"\n{coverage_sentence(test)}\nMean margin: {test['mean_margin']:.2f}.")
    if test["experts"]:
        _print_experts(test["experts"])
        _print_budgets(test["budget_curve"], by_cost)
    if by_cost:
        _print_classes(test["classes"])
    for title, groups in (("Period", test["periods"]), ("Group", test["groups"])):
        if groups:
            _print_groups(title, groups, by_cost)
    say(f"\n{test['verdict']}", "bold")
    for note in test["notes"]:
        say(f"Note: {note}")
    say(f"Run: {result['run']}")


def _print_experts(experts: dict[str, Any]) -> None:
    busiest = list(experts)
    if len(busiest) > _MOST_ROWS:
        busiest.sort(key=lambda name: -experts[name]["load"])
    rows = [
        [
            name,
            f"{experts[name]['answered']:,}",
            percent(experts[name]["accuracy"]),
            f"{experts[name]['load']:,}",
            percent(experts[name]["accuracy_on_deferred"]),
        ]
        for name in busiest[:_MOST_ROWS]
    ]
    say()
    print_table(["Expert", "Answered", "Accuracy alone", "Load", "Accuracy on load"], rows)
    if rest := busiest[_MOST_ROWS:]:
        load = sum(experts[name]["load"] for name in rest)
        say(f"{len(rest):,} more experts have a load of {load:,} together; --json lists them all.")


def _print_budgets(curve: list[dict[str, Any]], by_cost: bool) -> None:
    points = [point for point in curve if point["budget"] in (0, 0.05, 0.1, 0.2, 0.3, 0.5, 1)]
    row = [cost(p["system_cost"]) if by_cost else percent(p["system_accuracy"]) for p in points]
    say()
    print_table(
        ["Defer at most", *(f"{point['budget']:.0%}" for point in points)],
        [["Cost" if by_cost else "Accuracy", *row]],
    )


def _print_classes(classes: dict[str, Any]) -> None:
    keys = ("recall", "precision", "classifier_recall", "classifier_precision")
    rows = [
        [name, f"{row['cases']:,}", *(percent(row[key]) for key in keys)]
        for name, row in classes.items()
    ]
    say()
    print_table(
        ["Class", "Cases", "Recall", "Precision", "Model's recall", "Model's precision"], rows
    )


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
    say()
    print_table([title, "Cases", f"System {name}", "Model alone", "Coverage"], rows)
