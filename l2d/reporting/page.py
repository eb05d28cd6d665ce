"""`l2d.report`: one self-contained page of tables and figures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from l2d.comparison.sheet import BASES, REPLAY, caption, sheet_of
from l2d.core.errors import InputError, listing
from l2d.core.files import Json, StrPath, short_name, write_whole
from l2d.core.phrases import percent, short_rule
from l2d.core.progress import log, meter
from l2d.reporting.arrangement import Arrangement
from l2d.reporting.charts import Chart
from l2d.reporting.colours import colours_of
from l2d.reporting.curves import coverage_charts, learning_charts, reliability_charts
from l2d.reporting.drawing import Picture, render
from l2d.reporting.routing import routing_charts
from l2d.reporting.spending import frontier_charts, staffing_charts
from l2d.reporting.study import Study, Summaries, has_model, load_study
from l2d.reporting.summary import summary_of
from l2d.reporting.templates import filled
from l2d.reporting.trends import trend_charts
from l2d.reporting.wording import cannot_tell
from l2d.runs.folder import RunFolder

_MOST_VERDICTS = 4


def report(
    runs: StrPath | Sequence[StrPath] = "runs",
    *,
    out: StrPath,
    select: str | None = None,
    rules: Sequence[Any] | None = None,
) -> Path:
    """Write one self-contained HTML page with the verdicts, tables and figures of some runs.

    runs: run folders, folders of them, or CSV files in the format "runs", which give the figures
        that need no run folder.
    out: the page. Each figure goes into `<stem>-figures` beside it, as PNG and PDF. Other files
        in that folder are left as they are.
    select: a field whose value the table picks on validation, as in `compare`. With "alpha:loss",
        the figures against k pick α by validation loss too.
    rules: those to decide the cases by, in place of all that the runs stored. The verdicts and the
        figure of who gets which class stay with each run's own.
    Returns the page's path.

    >>> l2d.report(run, out="report.html").name
    'report.html'
    """
    page = Path(out)
    if page.suffix.lower() != ".html" or page.is_dir():
        raise InputError(
            f"The report is one HTML file, and {out} is {'a folder' if page.is_dir() else 'not'}. "
            "Give a file name that ends in .html, such as report.html."
        )
    study = load_study(runs, select, [rules] if isinstance(rules, str) else rules)
    charts, folder = charts_of(study), page.with_name(f"{page.stem}-figures")
    colours, figures = colours_of(charts), []
    with meter("Drawing", len(charts)) as drawn:
        for chart in charts:
            figures.append((chart, render(chart, colours)))
            drawn.advance()
    if boxed := [chart.name for chart, picture in figures if picture.lacks_glyphs]:
        study.warnings.append(
            f"The figures' font lacks characters of some names, shown as boxes in {listing(boxed)}."
        )
    warnings = list(dict.fromkeys(study.warnings))
    for warning in warnings:
        log.warning(warning)
    html = _html(study, figures, warnings, folder.name)
    for chart, picture in figures:
        write_whole(folder / f"{chart.name}.png", picture.png)
        write_whole(folder / f"{chart.name}.pdf", picture.pdf)
    write_whole(page, html)
    return page


def charts_of(study: Study) -> list[Chart]:
    """Every chart that the runs have the metrics for. Adds to the study's warnings.

    Each is about who is right, which a run on agreement cannot say.
    """
    records, folders = (
        [record for record in each if record.truth != "agreement"]
        for each in (study.records, study.folders)
    )
    charts = _charts(replace(study, records=records, folders=folders)) if records else []
    if not any(record.truth == "inferred" for record in records):
        return charts
    return [_marked(chart, "inferred labels", BASES["inferred"]) for chart in charts]


def _charts(study: Study) -> list[Chart]:
    charts = [*frontier_charts(study.summaries), *staffing_charts(study.summaries)]
    charts += trend_charts(study.records, study.picks_alpha, study.warnings)
    if with_models := list(filter(has_model, study.records)):
        folders = list(filter(has_model, study.folders))
        charts += _replayed(coverage_charts(with_models, folders), study)
    if study.folders:
        runs = Arrangement(study.folders)
        charts += _replayed(routing_charts(runs), study)
        charts += [*reliability_charts(runs), *learning_charts(runs)]
    return charts


def _replayed(charts: list[Chart], study: Study) -> list[Chart]:
    """The charts, marked as the replay's where they would otherwise seem to deny the forecast."""
    if not any(record.differs_from_replay for record in study.records):
        return charts
    return [_marked(chart, "replay", f"This is {REPLAY}.") for chart in charts]


def _marked(chart: Chart, mark: str, note: str) -> Chart:
    return replace(chart, title=f"{chart.title} ({mark})", caption=f"{chart.caption} {note}")


def _html(
    study: Study, figures: Sequence[tuple[Chart, Picture]], warnings: Sequence[str], folder: str
) -> bytes:
    sheet, few = sheet_of(study.table), len(study.summaries) <= _MOST_VERDICTS
    shown = study.summaries.items() if few else ()
    runs = [(r.path.resolve().name, _setting(r), summary_of(test, r.config)) for r, test in shown]
    rows = [sheet.header, *([cell.text for cell in row] for row in sheet.rows)]
    untold = sum(not _has_forecast(test) for test in study.summaries.values())
    is_all_untold = untold == len(study.summaries) and all(r.run for r in study.records)
    return filled(
        "page.html",
        datasets=listing(sorted({Path(r.fields["dataset"]).name for r in study.records}), 4),
        warnings=warnings,
        runs=runs,
        tally="" if few else _tally(study.summaries),
        rows=[] if untold and is_all_untold else rows,
        labels=sheet.labels,
        caption=caption(study.table),
        figures=figures,
        folder=folder,
        from_csv=any(record.run is None for record in study.records),
    )


def _has_forecast(test: Json) -> bool:
    return not cannot_tell(test) and test["truth"]["source"] != "agreement"


def _setting(run: RunFolder) -> str:
    """A run's data, method, rule and seed, in a line."""
    config, part = run.config, "surrogate" if run.config["surrogate"] else "learner"
    method = f"{part} {config[part]}" if run.header.task.has_model else "routed by outcomes"
    data, rule = short_name(config["dataset"]), short_rule(config["rule"])
    return f"{data}; {method}; rule {rule}; seed {config['seed']}."


def _tally(summaries: Summaries) -> str:
    """The verdicts and forecasts of more runs than a page can give one by one."""
    tests = summaries.values()
    helped = Counter(test["helped"] for test in tests)
    text = f"Deferring clearly helped in {helped[True] or 'none'} of these {len(tests):,} runs."
    if helped[False]:
        text += f" In {helped[False]:,} it did not."
    if helped[None]:
        text += f" In {helped[None]:,} the test cases cannot tell."
    given = (test for test in tests if _has_forecast(test) and test["truth"]["source"] == "given")
    if not (rates := [test["forecast"]["accuracy"] for test in given]):
        return text
    return f"{text} Forecasts run from {percent(min(rates))} to {percent(max(rates))} right."
