"""The sheets of a workbook that hold a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.data.names import key
from l2d.tables.frames import cell_text
from l2d.tables.header import HEADER_WITHIN, find_header

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Sheet:
    """`first_row` is the number that a spreadsheet shows beside the first row of `columns`."""

    name: str
    header: list[str]
    columns: list[np.ndarray]
    first_row: int


def read_sheets(path: Path, wanted: Sequence[str]) -> list[Sheet]:
    """The sheet that has the most wanted columns, and every other that goes on with its table."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_path(str(path))
        sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in book.sheet_names}
    except calamine.CalamineError as error:
        raise InputError(f"{path} does not open as a workbook ({error}). Save it again.") from error
    top_rows = {name: rows[:HEADER_WITHIN] for name, rows in sheets.items()}
    tops = {name: [list(map(cell_text, row)) for row in rows] for name, rows in top_rows.items()}
    best, line = find_header(tops, wanted, path)
    lines = _header_lines(tops, tops[best][line], wanted, path) | {best: line}
    for each in book.sheets_metadata:
        is_hidden = each.visible != calamine.SheetVisibleEnum.Visible
        if is_hidden and each.name in lines and len(lines) > 1:
            raise InputError(
                f"In {path}, the hidden sheet {each.name} has the columns of another. Show it if "
                "its rows belong to the table, or else remove it."
            )
    found = []
    for name, line in lines.items():
        cells = np.array(sheets[name][line + 1 :], object).reshape(-1, len(tops[name][line]))
        cells[cells == ""] = None
        place = f"{path}, sheet {name}" if len(lines) > 1 else str(path)
        found.append(Sheet(place, tops[name][line], list(cells.T), line + 2))
    return found


def _header_lines(
    tops: dict[str, list[list[str]]], header: Sequence[str], wanted: Sequence[str], path: Path
) -> dict[str, int]:
    """For each sheet that has most of these names in one row, that row."""
    named, lines = {key(name): name for name in header if name.strip()}, {}
    for sheet, rows in tops.items():
        shared = [named.keys() & set(map(key, row)) for row in rows]
        if 2 * len(most := max(shared, key=len, default=set())) <= len(named):
            continue
        if lacking := [named[each] for each in map(key, wanted) if each in named.keys() - most]:
            raise InputError(
                f"In {path}, the sheet {sheet} has most columns of the table, but no "
                f"{listing(dict.fromkeys(lacking))}. Add that if its rows belong to the table, or "
                "else move the sheet to another file."
            )
        lines[sheet] = shared.index(most)
    return lines
