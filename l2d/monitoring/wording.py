"""A monitor's checks as tables, the same in the terminal and on the page."""

from l2d.core.files import Json
from l2d.core.phrases import Rows, counted, money, percent

LEGEND = (
    "Wanted is what the rule would do with no capacity, budget or exploring: now on this log, and "
    "then on the run's own cases. A gap is ok while chance could still explain it."
)
_STATUS = {"alarm": "ALARM", "ok": "ok", "unjudged": "too few"}


def tables_of(result: Json, most: int | None = None) -> dict[str, Rows]:
    """The monitor's tables by title, headers first. `most` limits the rows, with alarms first."""

    def checks(*kinds: str) -> list[Json]:
        found = [check for check in result["checks"] if check["kind"] in kinds]
        return sorted(found, key=lambda check: check["status"] != "alarm")[:most]

    def row(check: Json, *cells: str) -> list[str]:
        return [*cells, *_rates(check, "observed", "forecast"), _STATUS[check["status"]]]

    def priced(check: Json) -> list[str]:
        costs = [money(check["cost"][key]) for key in ("observed", "forecast")]
        right = percent(check["observed"])
        return [check["name"], f"{check['cases']:,}", right, *costs, _STATUS[check["status"]]]

    judged = checks("model", "reviewer")
    accuracy = [row(c, c["name"], f"{c['cases']:,}") for c in judged if not c["cost"]]
    costs = [priced(c) for c in judged if c["cost"]]
    answers = [
        row(c, f"{c['name']} {c['event']}", f"{c['cases']:,}")
        for c in checks("answers", "unanswered")
        if c["cases"]
    ]
    routing = [
        row(c, c["name"], *_rates(_shares(result, c), "logged", "forecast"))
        for c in checks("deferred", "load")
    ]
    columns = [row(c, f"{c['name']} is {c['event']}") for c in checks("column")]
    tables = {
        "Accuracy": [["Who", "Truths", "Right", "Forecast", ""], *accuracy],
        "Error costs": [["Who", "Truths", "Right", "Cost a case", "Forecast", ""], *costs],
        "Answers": [["Who", "Cases", "Share", "Forecast", ""], *answers],
        "Loads": [["Goes to", "Logged", "Forecast", "Wanted now", "Wanted then", ""], *routing],
        "Columns": [["Column", "Now", "In training", ""], *columns],
    }
    return {title: rows for title, rows in tables.items() if len(rows) > 1}


def extent(result: Json) -> str:
    cases, answers, truths = (counted(result[f"{n}s"], n) for n in ("case", "answer", "truth"))
    return f"The log has {cases}, {answers} and {truths}."


def _shares(result: Json, check: Json) -> Json:
    return result["deferred"] if check["kind"] == "deferred" else result["loads"][check["name"]]


def _rates(values: Json, *keys: str) -> list[str]:
    return [percent(values[key]) for key in keys]
