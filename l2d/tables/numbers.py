"""Numbers as people write them: decimal commas, thousands marks, percentages and currencies."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from l2d.core.errors import InputError
from l2d.tables.table import Table

_GROUP = " \u00a0\u202f''’"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_GROUP}]\d{{3}})+)"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"
    unit = "[$€£¥% \u00a0\u202f]*"
    return rf"[+−-]?{unit}[+−-]?{number}{unit}|\({unit}{number}{unit}\)|{number}-"


_AS_POINT = f"regexp_full_match(cell, '{_pattern('.', ',')}')"
_AS_COMMA = f"regexp_full_match(cell, '{_pattern(',', '.')}')"
_EMPTY, _TEXT, _WHOLE, _POINT, _COMMA, _OPEN = range(6)
# A cell such as 12 or -0.25 needs no pattern. 1.234 does: its mark may set off thousands.
_PLAIN = r"regexp_full_match(cell, '-?\d+(\.(\d{1,2}|\d{4,}))?')"
_KIND = f"""CASE WHEN cell IS NULL THEN {_EMPTY}
    WHEN {_PLAIN} THEN CASE WHEN contains(cell, '.') THEN {_POINT} ELSE {_WHOLE} END
    WHEN NOT {_AS_POINT} THEN CASE WHEN {_AS_COMMA} THEN {_COMMA} ELSE {_TEXT} END
    WHEN NOT {_AS_COMMA} THEN {_POINT}
    WHEN contains(cell, '.') OR contains(cell, ',') THEN {_OPEN} ELSE {_WHOLE} END"""
_CELLS_AT_ONCE = 2_000_000
# Of a weight, a cost or a price. Sums of squares of larger ones lose all the others.
LARGEST = 1e15


def _value(decimal: str, thousands: str) -> str:
    """SQL for the number in `cell`."""
    signed = "CASE WHEN cell LIKE '%-' THEN '-' || cell[:-2] ELSE cell END"
    bare = f"translate({signed}, '{decimal}−({thousands})$€£¥%{_GROUP}', '.--')"
    written = f"try_cast({bare} AS DOUBLE) / (CASE WHEN contains(cell, '%') THEN 100 ELSE 1 END)"
    plain = "try_cast(cell AS DOUBLE), " if decimal == "." else ""
    return f"coalesce({plain}{written}, 'nan'::DOUBLE)"


_VALUE = f"""CASE WHEN kind <= {_TEXT} THEN 'nan'::DOUBLE
    WHEN kind = {_COMMA} THEN {_value(",", ".")} ELSE {_value(".", ",")} END""".replace(
    "kind", "v1"
)


class Census(NamedTuple):
    """How many cells of a column are of each kind."""

    empty: int
    text: int
    whole: int
    point: int
    comma: int
    open: int

    @property
    def numeric_share(self) -> float:
        numbers = self.whole + self.point + self.comma + self.open
        return numbers / max(numbers + self.text, 1)


class Numbers:
    """Reads a table's columns as numbers. `decimal` is "point", "comma" or "auto".

    `expect_commas` says that an earlier file had decimal commas, so that 8.500 may be 8,500.
    """

    def __init__(self, table: Table, decimal: str = "auto", expect_commas: bool = False) -> None:
        self.table, self._decimal = table, decimal
        self._expect_commas = expect_commas or table.delimiter == ";"
        self._kinds: dict[str, np.ndarray] = {}
        self._values: dict[str, np.ndarray] = {}

    def parse(self, names: Sequence[str]) -> None:
        """Read these columns together. Those that came as numbers are taken as they are."""
        new = [name for name in dict.fromkeys(names) if name not in self._kinds]
        typed = [name for name in new if self.table.kind(name) in ("float", "whole")]
        for name, values in zip(typed, self.table.typed(typed, "DOUBLE"), strict=True):
            self._values[name] = np.ma.filled(values, np.nan)
            self._kinds[name] = np.where(np.ma.getmaskarray(values), _EMPTY, _WHOLE).astype(np.int8)
        texts = [name for name in new if name not in self._kinds]
        step = 1 + _CELLS_AT_ONCE // max(len(self.table), 1)
        for start in range(0, len(texts), step):
            block = texts[start : start + step]
            kinds, values = self.table.select([f"({_KIND})::TINYINT", _VALUE], block)
            for i, name in enumerate(block):
                self._kinds[name], self._values[name] = kinds[:, i].copy(), values[:, i].copy()
        for name in new:
            self._values[name][np.isinf(self._values[name])] = np.nan

    def census(self, name: str) -> Census:
        return Census(*np.bincount(self._kind(name), minlength=6).tolist())

    def saw_commas(self, names: Sequence[str]) -> bool:
        """Whether any of these columns has a decimal comma."""
        return self._decimal == "comma" or any(self.census(name).comma for name in names)

    def empty(self, name: str) -> np.ndarray:
        """Whether each cell is empty."""
        return self._kind(name) == _EMPTY

    def unreadable(self, name: str) -> np.ndarray:
        """The rows whose cell is neither empty nor a number."""
        return np.flatnonzero(self._kind(name) == _TEXT)

    def read(self, name: str) -> np.ndarray:
        """The column, with NaN for a cell that is empty or is no number."""
        is_open = self._kind(name) == _OPEN
        if is_open.any() and self._mark(name) == "comma":
            (values,) = self.table.select([_value(",", ".")], [name])
            return np.where(is_open, values[:, 0], self._values[name])
        return self._values[name]

    def require(self, name: str, wanted: str, empty: float = np.nan) -> np.ndarray:
        """A column of numbers that are 0 or more. `empty` stands for an empty cell, if allowed."""
        values = np.where(self.empty(name), empty, self.read(name))
        self.refuse(name, ~(values >= 0), wanted)
        self.refuse(name, (values > LARGEST) & ~self.empty(name), f"a number up to {LARGEST:g}")
        return values

    def refuse(self, name: str, wrong: np.ndarray, wanted: str) -> None:
        """Stop at the first cell that is `wrong`, and say what is `wanted` there."""
        for row in np.flatnonzero(wrong)[:1]:
            cell = self.table.text(name).values()[row]
            raise InputError(f"{self.table.where(row)}: {name} is {cell!r}. Write {wanted} there.")

    def _kind(self, name: str) -> np.ndarray:
        self.parse([name])
        return self._kinds[name]

    def _mark(self, name: str) -> str:
        """The decimal mark of cells such as 1,234: as set, or as the column or the file shows."""
        if self._decimal != "auto":
            return self._decimal
        census = self.census(name)
        point, comma = census.point, census.comma
        if bool(point) != bool(comma) and self.table.delimiter:
            return "point" if point else "comma"
        rows = np.flatnonzero(self._kind(name) == _OPEN)
        commas = any("," in cell for cell in self.table.text(name).values()[rows])
        if not commas and self.table.delimiter is None:
            return "point"
        point, comma = (point, comma) if point + comma else self._in_file
        if bool(point) != bool(comma):
            return "point" if point else "comma"
        if not (commas or comma or self._expect_commas):
            return "point"
        cells = self.table.text(name).values()[rows]
        raise InputError(
            f"{self.table.where(rows[0])}: in {name}, the mark in {cells[0]!r} may set off "
            "decimals or thousands. Add --set decimal=point or --set decimal=comma."
        )

    @cached_property
    def _in_file(self) -> tuple[int, int]:
        self.parse(self.table.columns)
        numeric = [c for c in map(self.census, self.table.columns) if c.numeric_share > 0.5]
        return sum(c.point for c in numeric), sum(c.comma for c in numeric)
