"""One colour for each method, in every figure of a report."""

import colorsys
import itertools
from collections.abc import Iterator, Sequence

from matplotlib.colors import to_hex

from l2d.reporting.charts import Chart

# Okabe and Ito's colours without the yellow, then four of Tol's.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#aa4499"),
)
_GOLDEN_TURN = 0.382

Colours = dict[str, str]


def colours_of(charts: Sequence[Chart]) -> Colours:
    """A colour for each line's `subject`. No two share one, and softmax, the baseline, is black."""
    lines = (line for chart in charts for panel in chart.panels for line in panel.lines)
    subjects = dict.fromkeys(line.subject for line in lines if line.subject != "softmax")
    return dict(zip(subjects, _palette(), strict=False)) | {"softmax": "black"}


def _palette() -> Iterator[str]:
    yield from _COLOURS
    for step in itertools.count():
        yield to_hex(colorsys.hls_to_rgb(step * _GOLDEN_TURN % 1, (0.3, 0.6)[step % 2], 0.75))
