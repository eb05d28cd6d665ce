"""Panels on a figure, and text that fits them."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_DPI = 125


def subplots(
    count: int, columns: int, size: tuple[float, float], rows: Sequence[float], sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """`size` is in inches, and `rows` has the relative height of each row of panels."""
    figure, cells = Figure(size, _DPI, layout="constrained"), list[Axes]()
    places = figure.add_gridspec(len(rows), columns, height_ratios=rows)
    for i in range(count):
        cells.append(figure.add_subplot(places[i], sharey=cells[0] if sharey and cells else None))
    return figure, cells


def clipped(text: str, most: int) -> str:
    """On one line, and cut in the middle, since long names tend to differ at an end."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def wrapped(text: str, width: int, lines: int) -> str:
    return textwrap.fill(clipped(text, width * lines), width)
