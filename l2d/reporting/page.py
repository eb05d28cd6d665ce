"""`l2d.report`: one self-contained page of tables and figures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from l2d.comparison.sheet import REPLAY, caption, sheet_of
from l2d.core.errors import InputError, listing
from l2d.core.files import StrPath, write_whole
from l2d.core.progress import log, meter
from l2d.reporting.arrangement import Arrangement
from l2d.reporting.charts import Chart
from l2d.reporting.colours import colours_of
from l2d.reporting.curves import coverage_charts, learning_charts, reliability_charts
from l2d.reporting.drawing import Picture, render
from l2d.reporting.routing import routing_charts
from l2d.reporting.spending import frontier_charts, staffing_charts
from l2d.reporting.study import Study, has_model, load_study
from l2d.reporting.templates import filled
from l2d.reporting.trends import trend_charts
from l2d.reporting.verdicts import tally, verdict_of

_MOST_VERDICTS = 4


def report(runs: StrPath | Sequence[StrPath] = "runs", *, out: StrPath) -> Path:
    """Write the page `out`, and each figure as PNG and PDF in `<stem>-figures` beside it.

    `runs` are run folders, folders of them, or CSV files in the format "runs", which give the
    figures that need no run folder. Other files in the figures' folder are left as they are.
    """
    page = Path(out)
    if page.suffix.lower() != ".html" or page.is_dir():
        raise InputError(
            f"The report is one HTML file, and {out} is {'a folder' if page.is_dir() else 'not'}. "
            "Give a file name that ends in .html, such as report.html."
        )
    study, folder = load_study(runs), page.with_name(f"{page.stem}-figures")
    charts = charts_of(study)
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
    """Every chart that the runs have the figures for. Adds to the study's warnings."""
    charts = [*frontier_charts(study.folders), *staffing_charts(study.folders)]
    charts += trend_charts(study.records, study.warnings)
    if with_models := list(filter(has_model, study.records)):
        charts += _replayed(
            coverage_charts(with_models, list(filter(has_model, study.folders))), study
        )
    if study.folders:
        runs = Arrangement(study.folders)
        charts += _replayed(routing_charts(runs), study)
        charts += [*reliability_charts(runs), *learning_charts(runs)]
    return charts


def _replayed(charts: list[Chart], study: Study) -> list[Chart]:
    """Says that they show the replay, where they would otherwise seem to deny the forecast."""
    if not any(record.differs_from_replay for record in study.records):
        return charts
    return [
        replace(
            chart, title=f"{chart.title} (replay)", caption=f"{chart.caption} This is {REPLAY}."
        )
        for chart in charts
    ]


def _html(
    study: Study, figures: Sequence[tuple[Chart, Picture]], warnings: Sequence[str], folder: str
) -> bytes:
    runs = [record.run for record in study.folders if record.run]
    sheet = sheet_of(study.table)
    header, rows = sheet.header, [[cell.text for cell in row] for row in sheet.rows]
    return filled(
        "page.html",
        datasets=listing(sorted({Path(r.fields["dataset"]).name for r in study.records}), 4),
        warnings=warnings,
        verdicts=list(map(verdict_of, runs)) if len(runs) <= _MOST_VERDICTS else [],
        tally=tally(runs) if len(runs) > _MOST_VERDICTS else "",
        header=header,
        rows=rows,
        fields=len(study.table.fields),
        caption=caption(study.table),
        figures=figures,
        folder=folder,
        from_csv=any(record.run is None for record in study.records),
    )
