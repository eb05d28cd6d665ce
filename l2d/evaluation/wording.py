"""A summary's figures as text, the same in the terminal and in the report."""

from typing import Any

from l2d.settings import specs

_RIVALS = {
    "model": "Model alone",
    "people": "People alone",
    "confidence": "Confidence rule, same coverage",
}


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def cost(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"


def short_rule(spec: str) -> str:
    """A rule's spec without a price of 0 or parameters that are unset."""
    parsed = specs.parse(spec)
    params = {k: v for k, v in parsed.params.items() if v != "none" and (k, v) != ("price", "0")}
    return str(specs.Spec(parsed.name, parsed.first, params))


def coverage_sentence(test: dict[str, Any]) -> str:
    return (
        f"The model keeps {percent(test['coverage'])} of the cases (coverage). Accuracy on kept "
        f"cases: {percent(test['accuracy_on_kept'])}; on deferred: "
        f"{percent(test['accuracy_on_deferred'])}."
    )


def rival_rows(test: dict[str, Any]) -> list[list[str]]:
    """A header, and a row for the system and for each baseline."""
    name = test["criterion"]
    scale, digits = (1, 4) if name == "cost" else (100, 1)
    lead = "System saves" if name == "cost" else "System's lead"
    rows = [
        ["", "Accuracy", "Cost", lead, "95% interval"],
        ["System", percent(test["system_accuracy"]), cost(test["system_cost"]), "", ""],
    ]
    for key, title in _RIVALS.items():
        if (rival := test["baselines"][key]) and test["experts"]:
            gain, *ends = (
                "n/a" if value is None else f"{scale * value:+z.{digits}f}"
                for value in (rival[f"{name}_gain"], *(rival[f"{name}_interval"] or [None]))
            )
            title += f" ({rival['cases']:,} cases)" * (rival["cases"] < test["cases"])
            figures = [percent(rival["accuracy"]), cost(rival["cost"])]
            rows.append([title, *figures, gain, " to ".join(ends)])
    return [row if name == "cost" else row[:2] + row[3:] for row in rows]
