"""What money and capacity buy: accuracy against spend, and cost against the number of reviews."""

from collections.abc import Callable

from l2d.core.files import Json
from l2d.reporting.charts import Chart, Line, Mean, Panel, Point, fitted
from l2d.reporting.study import Summaries
from l2d.reporting.wording import cannot_tell

_MIX, _ROUTING = "best random mix", "routing"
_MOST_NAMES = 12


def frontier_charts(summaries: Summaries) -> list[Chart]:
    caption = (
        "What one run's rule gets right at each spend, shaded with its 95% interval on the test "
        "cases, beside each expert alone and the best random mix of them that costs as much."
    )
    panels = _panels(summaries, _frontier)
    title, axes = "Accuracy against spend", ("Spend a case", "Accuracy (%)")
    return fitted(Chart("accuracy-by-spend", title, caption, *axes, panels, xaxis="amount"))


def staffing_charts(summaries: Summaries) -> list[Chart]:
    """Against the hours for runs that know how long a review takes, and else against reviews."""
    charts = []
    for name, title, order in (
        ("reviews", "the number of reviews", "most"),
        ("hours", "the hours of review", "most for each minute"),
    ):
        caption = (
            f"One run's cost, prices included, if some of its test cases were reviewed: those that "
            f"gain {order}, each by the best expert who may take it, with no capacities and each "
            "answer final. The point is the forecast under the run's own rule and roster, with its "
            "95% interval."
        )
        runs = {r: test for r, test in summaries.items() if _is_timed(test) == (name == "hours")}
        axes, panels = (name.capitalize(), "Cost a case"), _panels(runs, _staffing)
        charts += fitted(
            Chart(
                f"cost-by-{name}", f"Cost against {title}", caption, *axes, panels, xaxis="amount"
            )
        )
    return charts


def _is_timed(test: Json) -> bool:
    return test["forecast"].get("minutes") is not None


def _panels(summaries: Summaries, lines: Callable[[Json], list[Line]]) -> list[Panel]:
    told = {run: test for run, test in summaries.items() if not cannot_tell(test)}
    return [Panel(run.path.resolve().name, lines(test)) for run, test in told.items()]


def _frontier(test: Json) -> list[Line]:
    if not (frontier := test["frontier"]):
        return []
    alone = dict(test["alone"])
    if model := test["forecast"]["baselines"].get("model"):
        alone["the model"] = model
    best = sorted(alone, key=lambda name: -alone[name]["accuracy"])[:_MOST_NAMES]
    experts = [
        Point(Mean(each["spend"]), Mean(100 * each["accuracy"]), name=name * (name in best))
        for name, each in alone.items()
    ]
    mixes = [Point(Mean(each["spend"]), Mean(100 * each["mix"])) for each in frontier]
    return [
        Line(_ROUTING, "", "band", list(map(_accuracy, frontier))),
        Line(_MIX, "", "band", mixes),
        Line(_MIX, "alone", "dots", experts),
        Line(_ROUTING, "this run", "dots", [_accuracy(test["forecast"])]),
    ]


def _accuracy(metrics: Json) -> Point:
    ends = metrics["accuracy_interval"]
    interval = ends and (100 * ends[0], 100 * ends[1])
    return Point(Mean(metrics["spend"]), Mean(100 * metrics["accuracy"], interval))


def _staffing(test: Json) -> list[Line]:
    if not (curve := test["staffing"] and test["staffing"]["curve"]):
        return []
    forecast = test["forecast"]
    reviews = sum(each["cases"] for each in forecast["experts"].values())
    used = [point["reviews"] for point in curve]
    if _is_timed(test):
        reviews = forecast["minutes"] * forecast["cases"] / 60
        used = [point["minutes"] / 60 for point in curve]
    ends = forecast["cost_interval"]
    now = Point(Mean(reviews), Mean(forecast["cost"], ends and tuple(ends)))
    labels = {"cost": "estimated from the log", "expected": "expected by the run"}
    lines = [
        Line(
            label,
            "",
            "band",
            [Point(Mean(x), Mean(p[key])) for x, p in zip(used, curve, strict=True)],
        )
        for key, label in labels.items()
    ]
    return [*lines, Line(labels["cost"], "this roster", "dots", [now])]
