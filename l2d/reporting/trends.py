"""Test metrics against α and k, as in figures 2 to 6 of the thesis, and against the team's size."""

import math
import re
from collections.abc import Sequence

from l2d.comparison.groups import Group, selected, split
from l2d.comparison.record import Record, custom_metrics
from l2d.core.errors import InputError
from l2d.reporting.arrangement import Arrangement, axis_label, in_words, mean_of, without_idle_rules
from l2d.reporting.charts import Chart, Line, Mean, Panel, Point, fitted

_K = "expert.k"
# For each x axis: its name in a title, its label, and what changes along it.
_AXES = {
    "alpha": ("α", "α", "α varies"),
    "k": ("k", "k, the classes that the expert knows", "the expert knows more classes"),
    "team": ("the team's size", "Experts", "the team grows"),
}
_MEANINGS = {
    "system_accuracy": "Test accuracy of the model and the experts together",
    "system_cost": "Mean cost of a test case to the model and the experts together",
    "classifier_accuracy": "Test accuracy of the model when it answers every case itself",
    "coverage": "The share of test cases that the model keeps",
    "mean_margin": "The mean lead of the highest class score over the next on test cases",
}


def trend_charts(records: Sequence[Record], picks_alpha: str, warnings: list[str]) -> list[Chart]:
    """Each chart for which the runs vary α, k or the number of experts.

    At each k, the α with the lowest of the validation metric `picks_alpha` is drawn.
    """
    cost = ["system_cost"] * any(record.priced for record in records)
    both = [*cost, "system_accuracy", "classifier_accuracy"]
    asked = list(custom_metrics(records))
    charts = [_by_alpha(records, metric) for metric in (*both, "coverage", "mean_margin", *asked)]
    charts += [_by_k(records, metric, picks_alpha, warnings) for metric in (*both, *asked)]
    charts += [_by_team(records, metric) for metric in (*both, *asked)]
    return [each for chart in charts for each in fitted(chart)]


def _chart(
    records: Sequence[Record],
    runs: Arrangement,
    metric: str,
    axis: str,
    panels: list[Panel],
    note: str = "",
) -> Chart:
    """A metric against one of `_AXES`. `note` goes on with the caption's sentence."""
    name, xlabel, change = _AXES[axis]
    stem = metric.removeprefix("mean_").replace("_", "-")
    if metric not in _MEANINGS:  # A user's may have any name, so its files take only its letters.
        number = list(custom_metrics(records)).index(metric) + 1
        stem = "-".join([f"metric{number}", *re.findall("[a-z0-9]+", metric.lower()[:40])])
    meaning = _MEANINGS.get(metric, f"{metric} on the test cases")
    title = runs.title(f"{in_words(metric)} against {name}")
    caption, ylabel = f"{meaning}, as {change}{note}.", axis_label(metric)
    shared = axis != "alpha" and len({g.values["dataset"] for g in runs.groups}) == 1
    return Chart(f"{stem}-by-{axis}", title, caption, xlabel, ylabel, panels, same_scale=shared)


def _by_alpha(records: Sequence[Record], metric: str) -> Chart:
    runs, panels = Arrangement(without_idle_rules(records, metric)), []
    for title, groups in runs.panels().items():
        curves, levels = [], []
        for family in _families(groups):
            first = family[0]
            if len(points := _points(family, "alpha", metric)) > 1:
                curves.append(Line(runs.method(first, "alpha"), runs.rule(first), "curve", points))
                continue
            for group in family:
                if mean := mean_of(group, metric):
                    point = Point(Mean(0), mean)
                    levels.append(Line(runs.method(group), runs.rule(group), "level", [point]))
        if curves:
            panels.append(Panel(title, curves + levels))
    flat = any(line.kind == "level" for panel in panels for line in panel.lines)
    note = "; a level line is a surrogate that was run at one α or has none" if flat else ""
    return _chart(records, runs, metric, "alpha", panels, note)


def _by_k(records: Sequence[Record], metric: str, picks_alpha: str, warnings: list[str]) -> Chart:
    # α is picked under each rule, so the rules stay apart even where they leave a metric alone.
    runs, panels = Arrangement(records), []
    for title, groups in runs.panels(without=_K, by_rule=True).items():
        groups = [group for group in groups if _number(group, _K) is not None]
        if len({group.values[_K] for group in groups}) > 1:
            families = _families(groups, _K)
            lines = [_k_lines(runs, each, metric, picks_alpha, warnings) for each in families]
            panels.append(Panel(title, [line for each in lines for line in each]))
    picked = any(point.note for panel in panels for line in panel.lines for point in line.points)
    criterion = "system cost" if any(record.priced for record in records) else "system accuracy"
    criterion = "loss" if picks_alpha == "validation_loss" else criterion
    note = f"; the α above a point had the best validation {criterion}" if picked else ""
    return _chart(records, runs, metric, "k", panels, note)


def _k_lines(
    runs: Arrangement, family: list[Group], metric: str, picks_alpha: str, warnings: list[str]
) -> list[Line]:
    """One surrogate's line, with α picked at each k. LOvA at α = 0 is OvA, and gets another."""
    name, lines = runs.method(family[0], "alpha"), []
    plain = [g for g in family if g.values["surrogate"] == "lova" and _number(g, "alpha") == 0]
    if len({group.values["alpha"] for group in family}) > 1:
        points = []
        for candidates in split(family, lambda group: group.values[_K]):
            try:
                best = selected(candidates, "alpha", picks_alpha, warnings)
            except InputError as error:
                warnings.append(f"Left out of the figures against k: {error}")
                continue
            points += _points(best, _K, metric, f"α = {best[0].values['alpha']}")
        points.sort(key=lambda point: point.x.value)
        how = "by validation loss" if picks_alpha == "validation_loss" else "on validation"
        lines.append(Line(f"{name}, α picked {how}", "", "curve", points, name))
    elif not plain:
        lines.append(Line(runs.method(family[0]), "", "curve", _points(family, _K, metric)))
    if plain:
        points, alias = _points(plain, _K, metric), runs.method(plain[0])
        lines.append(Line(f"OvA ({name} at α = 0)", "", "curve", points, alias))
    return lines


def _by_team(records: Sequence[Record], metric: str) -> Chart:
    """A metric against the number of experts, for settings with one team of each size."""
    runs, panels = Arrangement(without_idle_rules(records, metric)), []
    for title, groups in runs.panels(without="team", by_rule=True).items():
        families = split(groups, runs.method)
        sizes = [[group.values["team"] for group in family] for family in families]
        if max(map(len, sizes)) > 1 and all(len(set(each)) == len(each) for each in sizes):
            curves = [(runs.method(each[0]), _points(each, "team", metric)) for each in families]
            lines = [Line(label, "", "curve", points) for label, points in curves]
            panels.append(Panel(title, lines))
    return _chart(records, runs, metric, "team", panels)


def _families(groups: Sequence[Group], *also: str) -> list[list[Group]]:
    return split(groups, lambda group: group.key(["alpha", *also]))


def _points(groups: Sequence[Group], name: str, metric: str, note: str = "") -> list[Point]:
    pairs = [(_number(group, name), mean_of(group, metric)) for group in groups]
    points = [Point(Mean(x), y, note) for x, y in pairs if x is not None and y]
    return sorted(points, key=lambda point: point.x.value)


def _number(group: Group, name: str) -> float | None:
    """None where the field is missing, or is a list as in a team of unlike experts."""
    try:
        number = float(group.values[name])
    except ValueError:
        return None
    return number if math.isfinite(number) else None
