"""The page of `l2d monitor`, drawn from its JSON."""

from pathlib import Path

from l2d.core.files import Json, write_whole
from l2d.reporting.charts import Chart, Line, Mean, Panel, Point, fitted
from l2d.reporting.drawing import render
from l2d.reporting.templates import filled
from l2d.reporting.wording import Rows

_CAPTION = "Each point is a stretch of the log, with its 95% interval. Alarms use a stricter test."
_COLOURS = {"in the log": "#0072b2", "in the log, with an alarm": "#d55e00", "the run": "0.35"}
_ONLY_WITH_AN_ALARM = ("column", "unanswered")
# For each table: the kinds of its checks, its figure's y axis, and what both mean.
_SECTIONS = {
    "Accuracy": (
        ("model", "reviewer"),
        "Right (%)",
        "On the cases with a truth, weighted by their audit propensities, beside what the run "
        "forecast for those very cases. A gap is ok while chance could still explain it.",
    ),
    "Error costs": (
        ("model", "reviewer"),
        "Right (%)",
        "What errors cost on the cases with a truth, weighted by their audit propensities, beside "
        "what the run forecast for those very cases. Alarms go by cost. The figure shows accuracy.",
    ),
    "Answers": (
        ("answers", "unanswered"),
        "Share of their cases (%)",
        "Each expert's answer that is furthest from the forecast for the cases that they got, and "
        "their cases that nobody answered, apart from the latest. Neither needs a truth.",
    ),
    "Loads": (
        ("deferred", "load"),
        "Wanted (%)",
        "Logged is what happened, beside the run's forecast. Wanted is what the rule would do "
        "with no capacity, budget or exploring, on these cases and on the run's own. Alarms go by "
        "that.",
    ),
    "Columns": (
        ("column",),
        "Share of the cases (%)",
        "Of each column's several shares, the one that has moved most.",
    ),
}


def write_page(path: Path, result: Json, extent: str, tables: dict[str, Rows]) -> None:
    sections = []
    for title, rows in tables.items():
        figures = [(chart, render(chart, _COLOURS)) for chart in trend_charts(result, title)]
        sections.append((title, _SECTIONS[title][2], rows, figures))
    name = Path(result["run"]).name
    page = filled("monitor.html", name=name, result=result, extent=extent, sections=sections)
    write_whole(path, page)


def trend_charts(result: Json, title: str) -> list[Chart]:
    """A panel for each check of a section, alarms first. Columns and backlogs need an alarm."""
    kinds, ylabel, _ = _SECTIONS[title]
    checks = [c for c in result["checks"] if c["kind"] in kinds and len(c["trend"]) > 1]
    checks = [c for c in checks if c["kind"] not in _ONLY_WITH_AN_ALARM or c["status"] == "alarm"]
    checks = [c for c in checks if c["observed"] or c["forecast"]]
    unit, counted = (1000, "Thousands of cases") if result["cases"] >= 4000 else (1, "Cases")
    checks.sort(key=lambda check: check["status"] != "alarm")
    panels = [_panel(check, unit) for check in checks]
    xlabel = f"{counted} so far"
    return fitted(
        Chart(
            title.lower().replace(" ", "-"), title, _CAPTION, xlabel, ylabel, panels, xaxis="epochs"
        )
    )


def _panel(check: Json, unit: int) -> Panel:
    observed, forecast = [], []
    for point in check["trend"]:
        x, (low, high) = Mean(point["until"] / unit), point["interval"]
        observed.append(Point(x, Mean(100 * point["observed"], (100 * low, 100 * high))))
        forecast.append(Point(x, Mean(100 * point["forecast"])))
    label = "in the log" + ", with an alarm" * (check["status"] == "alarm")
    verb = {"column": " is ", "answers": " ", "unanswered": " "}.get(check["kind"])
    title = check["name"] + (verb + check["event"] if verb else "")
    return Panel(title, [Line(label, "", "band", observed), Line("the run", "", "band", forecast)])
