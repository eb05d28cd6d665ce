"""Accuracy against coverage, reliability diagrams and learning curves."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from l2d.comparison.groups import Group, split
from l2d.comparison.record import Record
from l2d.evaluation.calibration import BINS
from l2d.reporting.arrangement import Arrangement, axis_label, in_words, mean_of, runs_of, scale
from l2d.reporting.charts import Chart, Line, Mean, Panel, Point, fitted

_LEAST_SHARE = 0.01
_BUDGET = "deferring within a budget"
_RELIABILITY = {
    "class": ("Model's confidence (%)", "Model is right (%)", "the model's label is right"),
    "expert": ("Estimate for the expert (%)", "Expert is right (%)", "an expert is right"),
}
_LEARNING = {
    "loss": (
        {"validation": "validation_loss", "training": "train_loss"},
        "Each surrogate's own loss, which cannot be compared with another's,",
    ),
    "accuracy": (
        {"system": "validation_system_accuracy", "classifier": "validation_classifier_accuracy"},
        "Validation accuracy of the system and of the model alone",
    ),
}


def coverage_charts(records: Sequence[Record], folders: Sequence[Record]) -> list[Chart]:
    """Where each rule ends up, and the budget curves of the runs that have a folder."""
    metrics = ["system_cost"] * any(record.priced for record in records) + ["system_accuracy"]
    runs, own = Arrangement(records), {(r.name, r.fields["rule"]) for r in folders}
    return [each for metric in metrics for each in fitted(_by_coverage(runs, own, metric))]


def reliability_charts(runs: Arrangement) -> list[Chart]:
    charts = []
    for kind, (xlabel, ylabel, event) in _RELIABILITY.items():
        panels = []
        for title, groups in runs.panels().items():
            lines = [
                Line(runs.method(g), runs.rule_if_several(g), "band", _bins(g, kind))
                for g in groups
            ]
            panels.append(Panel(title, lines))
        caption = (
            f"How often {event} on test cases against the probability given to that, which is "
            f"calibrated on the diagonal; bins with under {_LEAST_SHARE:.0%} of a run's estimates "
            "are left out."
        )
        title = runs.title(f"Reliability of {kind} probabilities")
        name = f"reliability-{kind}"
        charts += fitted(Chart(name, title, caption, xlabel, ylabel, panels, xaxis="diagonal"))
    return charts


def learning_charts(runs: Arrangement) -> list[Chart]:
    """Loss and accuracy by epoch, for the networks. The other learners have no epochs."""
    charts = []
    for name, (keys, meaning) in _LEARNING.items():
        panels = []
        for title, groups in runs.panels().items():
            # A rule changes nothing in training, so each method is drawn once.
            methods = split(groups, runs.method)
            fullest = [max(each, key=lambda group: len(group.records)) for each in methods]
            lines = [
                Line(runs.method(group), style, "band", _epochs(group, key))
                for group in fullest
                if group.values["surrogate"] != "none"
                for style, key in keys.items()
            ]
            panels.append(Panel(title, lines))
        title = runs.title(f"{name.capitalize()} during training")
        caption = f"{meaning} at each epoch that all of a line's seeds reached."
        label = "Loss" if name == "loss" else "Accuracy (%)"
        chart = Chart(f"learning-{name}", title, caption, "Epoch", label, panels, xaxis="epochs")
        charts += fitted(chart)
    return charts


def _by_coverage(runs: Arrangement, own: set[tuple[str, str]], metric: str) -> Chart:
    panels = []
    for title, groups in runs.panels().items():
        lines = []
        for group in groups:
            # A run stores one budget curve, at the price of its own rule.
            under_own = [r for r in group.records.values() if (r.name, r.fields["rule"]) in own]
            stored = [r.run.metrics["test"]["budget_curve"] for r in under_own if r.run]
            steps, factor = zip(*stored, strict=True), scale(metric)
            points = _points((_mean(s, "coverage", 100), _mean(s, metric, factor)) for s in steps)
            dot = _points([(mean_of(group, "coverage"), mean_of(group, metric))])
            lines.append(Line(runs.method(group), _BUDGET, "band", points))
            lines.append(Line(runs.method(group), runs.rule(group), "dots", dot))
        panels.append(Panel(title, sorted(lines, key=lambda line: line.kind)))
    curves = ", and a curve is what deferring only the most promising cases would give" * bool(own)
    name = f"{metric.removeprefix('system_')}-by-coverage"
    title = runs.title(f"{in_words(metric)} against coverage")
    caption = f"A point is where a rule ends up on the test cases{curves}."
    xlabel, ylabel = axis_label("coverage"), axis_label(metric)
    return Chart(name, title, caption, xlabel, ylabel, panels, xaxis="rate")


def _bins(group: Group, kind: str) -> list[Point]:
    """A reliability curve. Runs store no empty bins, so seeds are matched by probability."""
    bins = defaultdict(list)
    for run in runs_of(group):
        for each in run.metrics["test"]["calibration"]["reliability"][kind]:
            if each["share"] >= _LEAST_SHARE:
                bins[min(int(each["confidence"] * BINS), BINS - 1)].append(each)
    filled = [bins[i] for i in sorted(bins)]
    return _points((_mean(b, "confidence", 100), _mean(b, "accuracy", 100)) for b in filled)


def _epochs(group: Group, key: str) -> list[Point]:
    """A learning curve. It ends with the shortest history, or it would jump as seeds drop out."""
    factor = 100 if key.endswith("accuracy") else 1
    epochs = zip(*(run.history for run in runs_of(group)), strict=False)
    return _points((Mean(each[0]["epoch"]), _mean(each, key, factor)) for each in epochs)


def _mean(rows: Iterable[dict[str, float | None]], key: str, factor: float) -> Mean | None:
    return Mean.of((row[key] for row in rows), factor)


def _points(pairs: Iterable[tuple[Mean | None, Mean | None]]) -> list[Point]:
    return [Point(x, y) for x, y in pairs if x and y]
