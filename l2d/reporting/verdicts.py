"""One run's verdict, baselines and notes, as text for the page."""

from dataclasses import dataclass
from typing import Any

from l2d.comparison.fields import short_rule
from l2d.runs.run import Run

_RIVALS = {
    "model": "Model alone",
    "people": "People alone",
    "confidence": "Confidence rule, same coverage",
}


@dataclass(frozen=True)
class Verdict:
    name: str
    setting: str
    text: str
    header: list[str]
    rows: list[list[str]]
    coverage: str
    notes: list[str]


def verdict_of(run: Run) -> Verdict:
    test, config = run.metrics["test"], run.config
    header, *rows = _baselines(test)
    return Verdict(
        run.path.resolve().name,
        f"{config['dataset']}; surrogate {config['surrogate']}; rule {short_rule(config['rule'])}; "
        f"seed {config['seed']}; {test['cases']:,} test cases.",
        test["verdict"],
        header,
        rows,
        f"The model keeps {_percent(test['coverage'])} of the cases. Accuracy on kept cases: "
        f"{_percent(test['accuracy_on_kept'])}; on deferred: "
        f"{_percent(test['accuracy_on_deferred'])}.",
        test["notes"],
    )


def _baselines(test: dict[str, Any]) -> list[list[str]]:
    name = test["criterion"]
    scale, digits = (1, 4) if name == "cost" else (100, 1)
    lead = "System saves" if name == "cost" else "System's lead"
    rows = [
        ["", "Accuracy", "Cost", lead, "95% interval over cases"],
        ["System", _percent(test["system_accuracy"]), _cost(test["system_cost"]), "", ""],
    ]
    for key, title in _RIVALS.items():
        if (rival := test["baselines"][key]) and test["experts"]:
            gain, *ends = (
                "n/a" if value is None else f"{scale * value:+z.{digits}f}"
                for value in (rival[f"{name}_gain"], *(rival[f"{name}_interval"] or [None]))
            )
            title += f" ({rival['cases']:,} cases)" * (rival["cases"] < test["cases"])
            figures = [_percent(rival["accuracy"]), _cost(rival["cost"])]
            rows.append([title, *figures, gain, " to ".join(ends)])
    return [row if name == "cost" else row[:2] + row[3:] for row in rows]


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def _cost(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"
