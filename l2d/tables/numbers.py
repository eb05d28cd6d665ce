"""A table's columns as numbers, with the decimal mark that each file shows."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from l2d.core.errors import InputError
from l2d.data.terms import LARGEST
from l2d.tables import numerals
from l2d.tables.numerals import EMPTY, OPEN_COMMA, OPEN_POINT, TEXT, WHOLE
from l2d.tables.table import Table

_CELLS_AT_ONCE = 200_000
_AT_A_GLANCE = 400


class Census(NamedTuple):
    """How many cells of a column are of each kind."""

    empty: int
    text: int
    whole: int
    code: int
    point: int
    comma: int
    open_point: int
    open_comma: int

    @property
    def numeric_share(self) -> float:
        return sum(self[WHOLE:]) / max(sum(self[TEXT:]), 1)

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell shows beyond doubt."""
        return {mark for mark in ("point", "comma") if getattr(self, mark)}


class Numbers:
    """Reads a table's columns as numbers.

    decimal: the setting, "point", "comma" or "auto".
    trained: the decimal mark that each column showed in training.
    """

    def __init__(
        self, table: Table, decimal: str = "auto", trained: Mapping[str, str] | None = None
    ) -> None:
        self.table, self._decimal, self._trained = table, decimal, trained or {}
        self._kinds: dict[str, np.ndarray] = {}
        self._values: dict[str, np.ndarray] = {}
        self._at_a_glance: dict[str, int] = {}
        self._in_file: dict[int, set[str]] = {}

    def parse(self, names: Sequence[str]) -> None:
        """Read these columns together. Those that came as numbers are taken as they are."""
        new = [name for name in dict.fromkeys(names) if name not in self._kinds]
        typed = [name for name in new if self.table.kind(name) in ("float", "whole")]
        for name, values in zip(typed, self.table.typed(typed, "DOUBLE"), strict=True):
            self._values[name] = np.ma.filled(values, np.nan)
            self._kinds[name] = np.where(np.ma.getmaskarray(values), EMPTY, WHOLE).astype(np.int8)
        texts = [name for name in new if name not in self._kinds]
        step = 1 + _CELLS_AT_ONCE // max(len(self.table), 1)
        blocks = [texts[start : start + step] for start in range(0, len(texts), step)]
        select = partial(self.table.select, [numerals.PLAIN_KIND, numerals.PLAIN_VALUE])
        with ThreadPoolExecutor(2) as pool:  # DuckDB gives 122,880 rows one thread.
            for block, (kinds, values) in zip(blocks, pool.map(select, blocks), strict=True):
                for i, name in enumerate(block):
                    self._keep(name, kinds[:, i].copy(), values[:, i].copy())
        for name in new:
            infinite = np.isinf(self._values[name])
            self._kinds[name][infinite], self._values[name][infinite] = TEXT, np.nan

    def census(self, name: str, rows: slice = slice(None)) -> Census:
        return Census(*np.bincount(self._kind(name)[rows], minlength=len(numerals.KINDS)).tolist())

    def with_few_values(self, names: Sequence[str], most: int) -> list[str]:
        """As the table's, which is slow to count in thousands of columns of numbers."""
        self.parse(names)
        for name in set(names) - self._at_a_glance.keys():
            self._at_a_glance[name] = len(np.unique(self._values[name][:_AT_A_GLANCE]))
        few = [name for name in names if self._at_a_glance[name] <= most + 1]
        return self.table.with_few_values(few, most)

    def empty(self, name: str) -> np.ndarray:
        """Whether each cell is empty."""
        return self._kind(name) == EMPTY

    def unreadable(self, name: str) -> np.ndarray:
        """The rows whose cell is neither empty nor a finite number."""
        return np.flatnonzero(self._kind(name) == TEXT)

    def as_decimals(self, name: str) -> np.ndarray:
        """The column with every open mark taken as decimal, which is enough to compare rows."""
        self.parse([name])
        return self._values[name]

    def read(self, name: str) -> np.ndarray:
        """The column, with NaN for a cell that is empty or is no number."""
        kinds, values = self._kind(name), self._values[name]
        for rows in self.table.files:
            if (kinds[rows] >= OPEN_POINT).any():
                grouping = OPEN_POINT if self._mark(name, rows) == "comma" else OPEN_COMMA
                if len(thousands := rows.start + np.flatnonzero(kinds[rows] == grouping)):
                    values = values.copy()
                    values[thousands] = np.round(values[thousands] * 1e5) / 100
        return values

    def require(self, name: str, wanted: str, empty: float = np.nan) -> np.ndarray:
        """A column of numbers that are 0 or more. `empty` stands for an empty cell, if allowed."""
        values = np.where(self.empty(name), empty, self.read(name))
        self.refuse(name, ~(values >= 0), wanted)
        self.refuse(name, (values > LARGEST) & ~self.empty(name), f"a number up to {LARGEST:g}")
        return values

    def refuse(self, name: str, wrong: np.ndarray, wanted: str) -> None:
        """Stop at the first cell that is `wrong`, and say what is `wanted` there."""
        for row in np.flatnonzero(wrong)[:1]:
            cell = self.table.words(name).values()[row]
            raise InputError(f"{self.table.where(row)}: {name} is {cell!r}. Write {wanted} there.")

    def _keep(self, name: str, kinds: np.ndarray, values: np.ndarray) -> None:
        if len(odd := np.flatnonzero(kinds < 0)):
            cells = self.table.words(name).take(odd)
            kinds[odd], values[odd] = np.array(list(map(numerals.parse, cells.names)))[
                cells.codes
            ].T
        self._kinds[name], self._values[name] = kinds, values

    def _kind(self, name: str) -> np.ndarray:
        if name not in self._kinds:
            self.parse([name])
        return self._kinds[name]

    def _mark(self, name: str, rows: slice) -> str:
        """The decimal mark of one file's open cells. The nearest evidence decides."""
        own = self.census(name, rows)
        if len(own.marks) == 1:
            return own.marks.pop()
        if self._decimal != "auto":
            # The setting spoke of the training file. One whose columns changed mark is another's.
            alike = [n for n, m in self._trained.items() if m == self._decimal and n in self.table]
            shown = set().union(*(self.census(each, rows).marks for each in alike))
            return shown.pop() if len(shown) == 1 else self._decimal
        if not own.open_comma and self.table.delimiter is None:
            return "point"
        shown = own.marks or self._marks_in_file(rows) or self.census(name).marks
        if len(shown) == 1:
            return next(iter(shown))
        expects_commas = self.table.delimiter == ";" or "comma" in self._trained.values()
        if not (shown or own.open_comma or expects_commas):
            return "point"
        row = rows.start + int(np.argmax(self._kinds[name][rows] >= OPEN_POINT))
        raise InputError(
            f"{self.table.where(row)}: in {name}, the mark in "
            f"{self.table.words(name).values()[row]!r} may set off decimals or thousands. "
            "Add --set decimal=point or --set decimal=comma."
        )

    def _marks_in_file(self, rows: slice) -> set[str]:
        if rows.start not in self._in_file:
            self.parse(self.table.columns)
            columns = [self.census(name, rows) for name in self.table.columns]
            shown = (column.marks for column in columns if column.numeric_share > 0.5)
            self._in_file[rows.start] = set().union(*shown)
        return self._in_file[rows.start]
