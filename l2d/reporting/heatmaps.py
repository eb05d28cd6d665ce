"""Charts of shares by class, drawn as heat maps."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from l2d.reporting import layout
from l2d.reporting.charts import Chart, Grid

_CELL_TEXT: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, "in_layout": False}


def heat_maps(chart: Chart) -> Figure:
    grids = chart.grids
    classes = max(len(grid.columns) for grid in grids)
    columns = 2 if len(grids) > 3 and classes <= 10 else 1
    longest_row = max(
        layout.width_of(layout.clipped(name, 36), layout.TEXT)
        for grid in grids
        for name in grid.rows
    )
    longest_column = max(len(layout.clipped(name, 20)) for grid in grids for name in grid.columns)
    width = max(6.4, columns * (max(0.34 * classes, 2.4) + longest_row + 0.3) + 1)
    room = (width - 1) / columns - longest_row - 0.2
    titles = [layout.wrapped(grid.title, room, layout.PANEL_TITLE) for grid in grids]
    starts = range(0, len(grids), columns)
    rows = [0.23 * max(len(grid.rows) for grid in grids[i : i + columns]) for i in starts]
    height = max(2.2, sum(rows) + len(rows) * (0.6 + 0.05 * longest_column) + 0.6)
    size = (
        width,
        height
        + sum(layout.more_height(titles[i : i + columns], layout.PANEL_TITLE) for i in starts),
    )
    figure, cells = layout.subplots(len(grids), columns, size, rows)
    for axes, grid, title in zip(cells, grids, titles, strict=True):
        _heat_map(axes, grid)
        axes.set_title(title)
    for axes in cells[-columns:]:
        axes.set_xlabel(chart.xlabel)
    bar = figure.colorbar(cells[0].images[0], ax=cells, shrink=min(1, 2.5 / size[1]), pad=0.02)
    bar.set_label(chart.ylabel)
    return figure


def _heat_map(axes: Axes, grid: Grid) -> None:
    shares = np.array(grid.shares, float)
    axes.imshow(shares, "Blues", vmin=0, vmax=100, aspect="auto", interpolation="none")
    for (row, column), share in np.ndenumerate(shares):
        text = "n/a" if np.isnan(share) else "<1" if 0 < share < 1 else f"{share:.0f}"
        colour = "white" if share > 60 else "black" if share > 0 else "0.55"
        axes.text(column, row, text, color=colour, **_CELL_TEXT)
    columns = [layout.clipped(name, 20) for name in grid.columns]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(columns)), columns, **slant if max(map(len, columns)) > 3 else {})
    axes.set_yticks(range(len(grid.rows)), [layout.clipped(name, 36) for name in grid.rows])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
