"""What a figure shows, as plain values, and how much of it fits on a page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from l2d.comparison.groups import estimate
from l2d.core.errors import listing

MOST_PANELS = 9
MOST_COLOURS = 10
MOST_STYLES = 6


@dataclass(frozen=True)
class Mean:
    """A mean over seeds. One seed gives no interval."""

    value: float
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, values: Iterable[float | None], scale: float = 1) -> Self | None:
        """None where no value is defined."""
        found = estimate(None if value is None else scale * value for value in values)
        interval = found["interval"] and tuple(found["interval"])
        return None if found["mean"] is None else cls(found["mean"], interval)


@dataclass(frozen=True)
class Point:
    """A point of a line. `note` is written along the top of the panel, and `name` beside it."""

    x: Mean
    y: Mean
    note: str = ""
    name: str = ""


@dataclass(frozen=True)
class Line:
    """One series of points. `label` picks the colour, and `style` the dashes and the marker.

    Intervals are bars on a "curve" and on "dots", and shading on a "band". A "level" has one
    point, whose x means nothing, and spans the panel. `alias` is the label that the same method
    has in other charts.
    """

    label: str
    style: str
    kind: Literal["curve", "band", "dots", "level"]
    points: list[Point]
    alias: str = ""

    @property
    def subject(self) -> str:
        return self.alias or self.label


@dataclass(frozen=True)
class Panel:
    title: str
    lines: list[Line]


@dataclass(frozen=True)
class Grid:
    """A heat map's panel: a share in per cent, or None, for each row and column."""

    title: str
    rows: list[str]
    columns: list[str]
    shares: list[list[float | None]]


@dataclass(frozen=True)
class Chart:
    """One figure. `name` is the stem of its files, and `left_out` says what did not fit."""

    name: str
    title: str
    caption: str
    xlabel: str
    ylabel: str
    panels: Sequence[Panel] = ()
    grids: Sequence[Grid] = ()
    xaxis: Literal["steps", "epochs", "rate", "diagonal", "amount"] = "steps"
    same_scale: bool = False
    left_out: list[str] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(line.label for panel in self.panels for line in panel.lines))

    @property
    def styles(self) -> list[str]:
        return list(dict.fromkeys(line.style for panel in self.panels for line in panel.lines))


def fitted(chart: Chart) -> list[Chart]:
    """The chart cut down to what stays legible, or nothing if it is empty."""
    chart = _with_lines(chart, chart.labels, chart.styles)
    left_out = list(chart.left_out)
    everything: list[Panel | Grid] = [*chart.panels, *chart.grids]
    if rest := [panel.title for panel in everything[MOST_PANELS:]]:
        left_out.append(f"{len(rest):,} of {len(everything):,} panels ({_some(rest)})")
    chart = replace(chart, panels=chart.panels[:MOST_PANELS], grids=chart.grids[:MOST_PANELS])
    labels, styles = _taking_turns(chart.labels), chart.styles
    if rest := [*labels[MOST_COLOURS:], *styles[MOST_STYLES:]]:
        left_out.append(f"the lines of {_some(rest)}")
    chart = _with_lines(chart, labels[:MOST_COLOURS], styles[:MOST_STYLES])
    return [replace(chart, left_out=left_out)] if chart.panels or chart.grids else []


def _with_lines(chart: Chart, labels: Sequence[str], styles: Sequence[str]) -> Chart:
    panels = []
    for panel in chart.panels:
        lines = [x for x in panel.lines if x.points and x.label in labels and x.style in styles]
        if lines:
            panels.append(Panel(panel.title, lines))
    return replace(chart, panels=panels)


def _taking_turns(labels: Sequence[str]) -> list[str]:
    """Each surrogate's first variant, then each one's second, so that none crowds another out."""
    seen: Counter[str] = Counter()
    turns = {}
    for label in labels:
        surrogate = label.partition(",")[0]
        turns[label] = seen[surrogate]
        seen[surrogate] += 1
    return sorted(labels, key=turns.__getitem__)


def _some(names: Sequence[str]) -> str:
    return listing((f"“{name}”" for name in names), 4)
