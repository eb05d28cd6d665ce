"""The result of `train` and `evaluate`, for the terminal."""

from typing import Any

from l2d.cli.console import print_json, print_table, say, tell

_MOST_ROWS = 12
_RIVALS = {
    "model": "Model alone",
    "people": "People alone",
    "confidence": "Confidence rule, same coverage",
}


def print_result(result: dict[str, Any], as_json: bool) -> None:
    test = result["test"]
    for warning in test["warnings"]:
        tell(f"Warning: {warning}", "yellow")
    if as_json:
        print_json(result)
        return
    by_cost = test["criterion"] == "cost"
    rule = result["config"]["rule"].removesuffix(":price=0").replace(",price=0", "")
    say(f"\n{test['cases']:,} test cases, rule {rule}", "bold")
    _print_rivals(test, by_cost)
    say(
        f"\nThe model keeps {_percent(test['coverage'])} of the cases (coverage). Accuracy on kept "
        f"cases: {_percent(test['accuracy_on_kept'])}; on deferred: "
        f"{_percent(test['accuracy_on_deferred'])}. Mean margin: {test['mean_margin']:.2f}."
    )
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


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def _cost(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"


def _print_rivals(test: dict[str, Any], by_cost: bool) -> None:
    name, scale, digits = ("cost", 1, 4) if by_cost else ("accuracy", 100, 1)
    rows = [["System", _percent(test["system_accuracy"]), _cost(test["system_cost"]), "", ""]]
    for key, title in _RIVALS.items():
        if (rival := test["baselines"][key]) and test["experts"]:
            ends = [f"{scale * end + 0:+.{digits}f}" for end in rival[f"{name}_interval"] or ()]
            title += f" ({rival['cases']:,} cases)" * (rival["cases"] < test["cases"])
            gain = f"{scale * rival[f'{name}_gain']:+.{digits}f}"
            figures = [_percent(rival["accuracy"]), _cost(rival["cost"])]
            rows.append([title, *figures, gain, " to ".join(ends) or "n/a"])
    lead = "System saves" if by_cost else "System's lead"
    rows.insert(0, ["", "Accuracy", "Cost", lead, "95% interval"])
    header, *rows = (row if by_cost else row[:2] + row[3:] for row in rows)
    print_table(header, rows)


def _print_experts(experts: dict[str, Any]) -> None:
    busiest = list(experts)
    if len(busiest) > _MOST_ROWS:
        busiest.sort(key=lambda name: -experts[name]["load"])
    rows = [
        [
            name,
            f"{experts[name]['answered']:,}",
            _percent(experts[name]["accuracy"]),
            f"{experts[name]['load']:,}",
            _percent(experts[name]["accuracy_on_deferred"]),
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
    row = [_cost(p["system_cost"]) if by_cost else _percent(p["system_accuracy"]) for p in points]
    say()
    print_table(
        ["Defer at most", *(f"{point['budget']:.0%}" for point in points)],
        [["Cost" if by_cost else "Accuracy", *row]],
    )


def _print_classes(classes: dict[str, Any]) -> None:
    keys = ("recall", "precision", "classifier_recall", "classifier_precision")
    rows = [
        [name, f"{row['cases']:,}", *(_percent(row[key]) for key in keys)]
        for name, row in classes.items()
    ]
    say()
    print_table(
        ["Class", "Cases", "Recall", "Precision", "Model's recall", "Model's precision"], rows
    )


def _print_groups(title: str, groups: dict[str, Any], by_cost: bool) -> None:
    name, shown = ("cost", _cost) if by_cost else ("accuracy", _percent)
    rows = [
        [
            value or "(empty)",
            f"{row['cases']:,}",
            shown(row[f"system_{name}"]),
            shown(row[f"classifier_{name}"]),
            _percent(row["coverage"]),
        ]
        for value, row in groups.items()
    ]
    say()
    print_table([title, "Cases", f"System {name}", "Model alone", "Coverage"], rows)
