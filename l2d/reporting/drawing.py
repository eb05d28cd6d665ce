"""Charts drawn with matplotlib, as PNG and PDF."""

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation
from PIL import Image

from l2d.reporting import layout
from l2d.reporting.charts import Chart, Line, Mean, Panel
from l2d.reporting.colours import Colours, colours_of
from l2d.reporting.heatmaps import heat_maps

_DASHES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (7, 2)), (0, (3, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv*"
_MOST_TICKS = 9
_NOTE_ROW = 0.06
_MOST_BYTES = 90_000
_STYLE = {
    "text.parse_math": False,
    "font.size": layout.TEXT,
    "axes.titlesize": layout.PANEL_TITLE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.titlesize": layout.TITLE,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Picture:
    """A drawn chart. `width` is in CSS pixels, and with `lacks_glyphs` a name shows as boxes."""

    png: bytes
    pdf: bytes
    width: int
    lacks_glyphs: bool


def render(chart: Chart, colours: Colours | None = None) -> Picture:
    """Draw a chart as PNG and PDF, with the same bytes whatever the user's matplotlib settings."""
    pdf, style = io.BytesIO(), matplotlib.style.context(["default", _STYLE])
    with style, warnings.catch_warnings(record=True) as seen:
        warnings.filterwarnings("always", "Glyph")
        figure = draw(chart, colours)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    if len(png := _png(image)) > _MOST_BYTES:
        # A palette makes the file a third of the size, at some cost to the palest shades.
        png = _png(image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE))
    lacks_glyphs = any("Glyph" in str(warning.message) for warning in seen)
    return Picture(png, pdf.getvalue(), round(figure.get_figwidth() * 96), lacks_glyphs)


def draw(chart: Chart, colours: Colours | None = None) -> Figure:
    """A chart as a matplotlib figure. `colours` are those of the whole report."""
    colours = colours or colours_of([chart])
    figure = heat_maps(chart) if chart.grids else _line_panels(chart, colours)
    title = layout.wrapped(chart.title, figure.get_figwidth() - 0.2, layout.TITLE)
    figure.suptitle(title)
    figure.set_figheight(figure.get_figheight() + layout.more_height([title], layout.TITLE))
    return figure


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "png")
    return file.getvalue()


def _line_panels(chart: Chart, palette: Colours) -> Figure:
    count = len(chart.panels)
    columns = 2 if count == 4 else min(count, 3)
    width, height = {1: (6.4, 3.7), 2: (8.4, 3.3), 3: (9.6, 3.0)}[columns]
    colours = {x.label: palette[x.subject] for panel in chart.panels for x in panel.lines}
    looks = _looks(chart)
    handles = [Patch(color=colours[label]) for label in chart.labels]
    keys = [Line2D([], [], color="0.35", **look) for style, look in looks.items() if style]
    names = [
        layout.wrapped(name, width - 1, layout.TEXT)
        for name in (*chart.labels, *filter(None, looks))
    ]
    widest = max(layout.width_of(name, layout.TEXT) for name in names)
    across = max(1, min(len(names), int(width / (0.6 + widest))))
    down = math.ceil(len(names) / across)
    rows = math.ceil(count / columns)
    ylabel = layout.wrapped(chart.ylabel, height - 0.9, layout.TEXT)
    room = (width - layout.more_height([ylabel], layout.TEXT)) / columns - 0.7
    titles = [layout.wrapped(panel.title, room, layout.PANEL_TITLE) for panel in chart.panels]
    legend_height = 0.2 * down + sum(layout.more_height([name], layout.TEXT) for name in names)
    size = (
        width,
        (height + layout.more_height(titles, layout.PANEL_TITLE)) * rows + 0.3 + legend_height,
    )
    figure, cells = layout.subplots(count, columns, size, [1] * rows, sharey=chart.same_scale)
    for axes, panel, title in zip(cells, chart.panels, titles, strict=True):
        _x_axis(axes, chart, panel)
        _lines(axes, chart, panel, colours, looks)
        _notes(axes, panel, colours)
        axes.set_title(title)
        axes.set_xlabel(chart.xlabel + " (log scale)" * (axes.get_xscale() != "linear"))
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
    for axes in cells[::columns]:
        axes.set_ylabel(ylabel)
    for axes, panel in zip(cells, chart.panels, strict=True):
        _limit(axes, chart)
        _names(axes, panel, height)
    if noted := max(len(_noted(panel)) for panel in chart.panels):
        for axes in cells[:1] if chart.same_scale else cells:
            low, high = axes.get_ylim()
            axes.set_ylim(low, low + (high - low) / (1 - _NOTE_ROW * noted))
    # Before 3.10, matplotlib drops names that begin with an underscore, so they go in afterwards.
    legend = figure.legend(
        [*handles, *keys],
        ["name"] * len(names),
        loc="outside lower center",
        ncols=math.ceil(len(names) / down),
        frameon=False,
        handleheight=0.5,
        handlelength=2.4,
        handletextpad=0.3,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return figure


def _looks(chart: Chart) -> dict[str, dict[str, Any]]:
    """The dashes and the marker of each style."""
    looks: dict[str, dict[str, Any]] = {}
    for line in (line for panel in chart.panels for line in panel.lines):
        if line.style not in looks:
            dashed = sum(look["linestyle"] != "none" for look in looks.values())
            marked = sum(look["marker"] != "none" for look in looks.values())
            looks[line.style] = {
                "linestyle": "none" if line.kind == "dots" else _DASHES[dashed],
                "marker": "none" if line.kind == "band" else _MARKERS[marked],
                "fillstyle": "none" if marked % 2 else "full",
            }
    return looks


def _lines(
    axes: Axes,
    chart: Chart,
    panel: Panel,
    colours: dict[str, str],
    looks: dict[str, dict[str, Any]],
) -> None:
    curves = [line for line in panel.lines if line.kind == "curve"]
    levels = [line for line in panel.lines if line.kind == "level"]
    bands = sum(line.kind == "band" for line in panel.lines)
    for line in panel.lines:
        x, x_low, x_high = _columns([point.x for point in line.points])
        y, low, high = _columns([point.y for point in line.points])
        look: dict[str, Any] = looks[line.style] | {"color": colours[line.label]}
        bars: dict[str, Any] = {"yerr": [y - low, high - y], "elinewidth": 0.8}
        if line.kind == "band":
            if len(set(x)) == 1 or chart.xaxis == "diagonal":
                look["marker"] = "."
            axes.plot(x, y, **look)
            shade = max(0.04, 0.2 / bands**0.75)
            axes.fill_between(x, low, high, color=look["color"], alpha=shade, linewidth=0)
        elif line.kind == "dots":
            axes.errorbar(x, y, xerr=[x - x_low, x_high - x], zorder=3, **bars, **look)
        else:
            if line.kind == "level":
                axes.axhline(y[0], color=look["color"], linestyle=look["linestyle"], linewidth=1)
                place = _nudged(axes, axes.get_yaxis_transform(), line, levels)
                axes.errorbar([0.95], y, transform=place, **bars, **look)
            else:
                place = _nudged(axes, axes.transData, line, curves)
                axes.errorbar(x, y, transform=place, zorder=3, **bars, **look)
            # Matplotlib takes no limits from what is drawn through another transform.
            ends = np.column_stack([np.tile(x, 3), np.concatenate([y, low, high])])
            axes.update_datalim(ends, updatex=False)


def _notes(axes: Axes, panel: Panel, colours: dict[str, str]) -> None:
    """Write the points' notes along the top, a row for each line, clear of the bars."""
    for row, line in enumerate(_noted(panel)):
        for point in line.points:
            place = (point.x.value, 0.98 - _NOTE_ROW * row, layout.clipped(point.note, 12))
            along = axes.get_xaxis_transform()
            axes.text(*place, transform=along, size=8, c=colours[line.label], ha="center", va="top")


def _names(axes: Axes, panel: Panel, inches: float) -> None:
    """Write each point's name below it and toward the middle, lower where it would collide."""
    (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
    step, taken = (high - low) * 0.16 / (inches - 0.9), list[tuple[float, float]]()
    named = [point for line in panel.lines for point in line.points if point.name]
    for point in sorted(named, key=lambda point: -point.y.value):
        x, y = point.x.value, point.y.value
        side = 1 if x < left + 0.6 * (right - left) else -1
        middle, place = x + side * 0.1 * (right - left), y - (0.7 if side > 0 else 2) * step
        for other_middle, other in taken:
            if abs(middle - other_middle) < 0.2 * (right - left):
                place = min(place, other - step)
        taken.append((middle, place))
        axes.annotate(
            layout.clipped(point.name, 20),
            (x, y),
            (x + side * 0.03 * (right - left), max(place, low + step / 2)),
            size=8,
            ha="left" if side > 0 else "right",
            va="center",
            arrowprops={"arrowstyle": "-", "color": "0.6", "lw": 0.6, "relpos": (side < 0, 0.5)},
        )


def _noted(panel: Panel) -> list[Line]:
    return [line for line in panel.lines if any(point.note for point in line.points)]


def _nudged(axes: Axes, transform: Any, line: Line, among: list[Line]) -> Any:
    """Moves a line sideways by a hair, so that its bars do not hide those of the others."""
    step = min(3.5, 14 / len(among)) / 72
    offset = (among.index(line) - (len(among) - 1) / 2) * step
    return transform + ScaledTranslation(offset, 0, axes.figure.dpi_scale_trans)


def _columns(means: Sequence[Mean]) -> np.ndarray:
    """Values, lower ends and upper ends. An interval that does not exist is NaN, and not drawn."""
    return np.array([[mean.value, *(mean.interval or (np.nan, np.nan))] for mean in means]).T


def _x_axis(axes: Axes, chart: Chart, panel: Panel) -> None:
    if chart.xaxis == "diagonal":
        axes.plot([0, 100], [0, 100], ":", color="0.5", linewidth=1)
    elif chart.xaxis == "epochs":
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    elif chart.xaxis == "steps":
        steps = sorted({p.x.value for x in panel.lines if x.kind == "curve" for p in x.points})
        least = min((step for step in steps if step > 0), default=math.inf)
        if chart.xlabel == "α" and steps[-1] >= 8 * least:
            axes.set_xscale("symlog", base=2, linthresh=least, linscale=0.5)
        ticks = steps[:: math.ceil(len(steps) / _MOST_TICKS)]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        scale = axes.xaxis.get_transform()
        first, last = scale.transform(np.array([steps[0], steps[-1]]))
        span, levels = (last - first) or 1, any(line.kind == "level" for line in panel.lines)
        ends = np.array([first - 0.1 * span, last + (0.2 if levels else 0.1) * span])
        axes.set_xlim(*scale.inverted().transform(ends))


def _limit(axes: Axes, chart: Chart) -> None:
    """Set the axes' limits. An interval over few seeds can run far past 0% or 100%."""
    if chart.xaxis == "diagonal":
        axes.set(xlim=(0, 101), ylim=(0, 101))
        return
    axes.autoscale_view()
    if chart.ylabel.endswith("(%)"):
        axes.set_ylim(*_within_rates(*axes.get_ylim()))
    if chart.xaxis == "rate":
        axes.set_xlim(*_within_rates(*axes.get_xlim()))


def _within_rates(low: float, high: float) -> tuple[float, float]:
    room = 0.03 * (min(high, 100) - max(low, 0))
    return max(low, -room), min(high, 100 + room)
