"""Numbers as people write them: decimal commas, thousands marks, percentages and currencies."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from l2d.base.errors import InputError
from l2d.tables.table import Table

_GROUP = " \u00a0\u202f''’"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_GROUP}]\d{{3}})+)"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"
    unit = "[$€£¥% \u00a0\u202f]*"
    return rf"[+−-]?{unit}[+−-]?{number}{unit}|\({unit}{number}{unit}\)|{number}-"


_AS_POINT = f"regexp_full_match(cell, '{_pattern('.', ',')}')"
_AS_COMMA = f"regexp_full_match(cell, '{_pattern(',', '.')}')"
# 0 empty; 1 not a number; 2 reads the same either way; 3 point; 4 comma; 5 open, as 1,234 is.
_KIND = f"""CASE WHEN cell IS NULL THEN 0
    WHEN NOT {_AS_POINT} THEN CASE WHEN {_AS_COMMA} THEN 4 ELSE 1 END
    WHEN NOT {_AS_COMMA} THEN 3
    WHEN contains(cell, '.') OR contains(cell, ',') THEN 5 ELSE 2 END"""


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

    def census(self, name: str) -> Census:
        return Census(*np.bincount(self._kind(name), minlength=6).tolist())

    def saw_commas(self, names: Sequence[str]) -> bool:
        """Whether any of these columns has a decimal comma."""
        return self._decimal == "comma" or any(self.census(name).comma for name in names)

    def unreadable(self, name: str) -> np.ndarray:
        """The rows whose cell is neither empty nor a number."""
        return np.flatnonzero(self._kind(name) == 1)

    def read(self, name: str) -> np.ndarray:
        """The column, with NaN for a cell that is empty or is no number."""
        kind = self._kind(name)
        comma = kind == 4
        if (kind == 5).any() and self._mark(name) == "comma":
            comma |= kind == 5
        values = self._parsed(name, ".", ",")
        if comma.any():
            values = np.where(comma, self._parsed(name, ",", "."), values)
        return np.where((kind >= 2) & np.isfinite(values), values, np.nan)

    def require(self, name: str, wanted: str, empty: float = np.nan) -> np.ndarray:
        """A column of numbers that are 0 or more. `empty` stands for an empty cell, if allowed."""
        values = np.where(self._kind(name) == 0, empty, self.read(name))
        for row in np.flatnonzero(~(values >= 0))[:1]:
            cell = self.table.text(name).values()[row]
            raise InputError(f"{self.table.where(row)}: {name} is {cell!r}. Write {wanted} there.")
        return values

    def _kind(self, name: str) -> np.ndarray:
        if name not in self._kinds:
            self._kinds[name] = self.table.select(f"({_KIND})::TINYINT", name)
        return self._kinds[name]

    def _parsed(self, name: str, decimal: str, thousands: str) -> np.ndarray:
        signed = "CASE WHEN cell LIKE '%-' THEN '-' || cell[:-2] ELSE cell END"
        bare = f"translate({signed}, '{decimal}−({thousands})$€£¥%{_GROUP}', '.--')"
        written = (
            f"try_cast({bare} AS DOUBLE) / (CASE WHEN contains(cell, '%') THEN 100 ELSE 1 END)"
        )
        plain = "try_cast(cell AS DOUBLE), " if decimal == "." else ""
        return self.table.select(f"coalesce({plain}{written}, 'nan'::DOUBLE)", name)

    def _mark(self, name: str) -> str:
        """The decimal mark of cells such as 1,234: as set, or as the column or the file shows."""
        if self._decimal != "auto":
            return self._decimal
        census = self.census(name)
        point, comma = census.point, census.comma
        if bool(point) != bool(comma) and self.table.delimiter:
            return "point" if point else "comma"
        rows = np.flatnonzero(self._kind(name) == 5)
        commas = self.table.select("coalesce(contains(cell, ','), false)", name)[rows].any()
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
        numeric = [c for c in map(self.census, self.table.columns) if c.numeric_share > 0.5]
        return sum(c.point for c in numeric), sum(c.comma for c in numeric)
