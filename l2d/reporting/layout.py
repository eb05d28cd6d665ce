"""Panels on a figure, and text that fits them."""

import re
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

_DPI = 125
# Sizes of type, in points.
TEXT, PANEL_TITLE, TITLE = 9, 9.5, 11
# Anywhere but beside an equals sign.
_BREAK = re.compile(r"(?<!=) (?!=)")


def subplots(
    count: int, columns: int, size: tuple[float, float], rows: Sequence[float], sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure of `size` inches and its panels. `rows` has each row's relative height."""
    figure, cells = Figure(size, _DPI, layout="constrained"), list[Axes]()
    places = figure.add_gridspec(len(rows), columns, height_ratios=rows)
    for i in range(count):
        cells.append(figure.add_subplot(places[i], sharey=cells[0] if sharey and cells else None))
    return figure, cells


def clipped(text: str, most: int) -> str:
    """Text on one line, cut in the middle, since long names tend to differ at an end."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def wrapped(text: str, inches: float, size: float) -> str:
    """All of the text, on as many lines of this width as it takes."""
    lines: list[str] = []
    for word in _BREAK.split(" ".join(text.split())):
        if lines and width_of(f"{lines[-1]} {word}", size) <= inches:
            lines[-1] += f" {word}"
            continue
        while len(word) > 1 and (width := width_of(word, size)) > inches:
            fits = max(1, int(len(word) * inches / width))
            while fits > 1 and width_of(word[:fits], size) > inches:
                fits -= 1
            lines.append(word[:fits])
            word = word[fits:]
        lines.append(word)
    return "\n".join(lines)


def width_of(text: str, size: float) -> float:
    """The inches of the longest line. Hinting makes drawn text a little wider than its outline."""
    font = FontProperties(size=size)
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, False)[0] for line in text.split("\n")) * 1.04 / 72


def more_height(texts: Sequence[str], size: float) -> float:
    """The inches that the tallest of these takes beyond its first line."""
    return max(text.count("\n") for text in texts) * size * 1.25 / 72
