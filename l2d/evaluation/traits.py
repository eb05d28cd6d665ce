"""The user's own columns as numbers to find segments in, and segments back in their words."""

import math
from collections.abc import Mapping

import numpy as np

from l2d.data.cases import Cases, Column
from l2d.data.segments import Bound, Segment, Segmenter, members


class Traits:
    """The cases' numbers and columns of few values, and `more` of either kind."""

    def __init__(self, cases: Cases, more: Mapping[str, np.ndarray | Column]) -> None:
        # Each column's name, and the value that it stands for if it is one of a category's.
        self._names: list[tuple[str, str | None]] = []
        columns = [np.empty((len(cases), 0))]
        for name, values in sorted({**cases.groups, **cases.numbers, **more}.items()):
            if isinstance(values, Column):
                self._names += [(name, value or "empty") for value in values.names]
                columns.append(values.codes[:, None] == np.arange(len(values.names)))
            else:
                self._names.append((name, None))
                columns.append(np.where(np.isnan(values), -np.inf, values)[:, None])
        self.inputs = np.hstack(columns)
        self.segmenter = Segmenter(self.inputs)

    def members(self, segment: Segment) -> np.ndarray:
        return members(segment, self.inputs)

    def is_number(self, bound: Bound) -> bool:
        return self._names[bound.column][1] is None

    def in_words(self, segment: Segment) -> str:
        """A segment as a phrase. Of two bounds on one side of a column, the later is tighter."""
        bounds = {(bound.column, bound.above): bound for bound in segment}
        return " and ".join(map(self._bound, bounds.values()))

    def _bound(self, bound: Bound) -> str:
        name, value = self._names[bound.column]
        if value is None and math.isinf(bound.value):
            return f"{name} filled in" if bound.above else f"{name} empty"
        if value is None:
            return f"{name} {self._side(bound)}"
        others = [each for column, each in self._names if column == name and each != value]
        if bound.above or len(others) == 1:
            return f"{name} {value if bound.above else others[0]}"
        return f"{name} other than {value}"

    def _side(self, bound: Bound) -> str:
        values = self.inputs[:, bound.column]
        if not (values[np.isfinite(values)] % 1 == 0).all():
            return f"{'over' if bound.above else 'under'} {float(f'{bound.value:.3g}'):,.12g}"
        last = math.floor(bound.value)
        return f"over {last:,}" if bound.above else f"under {last + 1:,}"
