"""The sheet of a workbook that holds a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.tables.frames import cell_text
from l2d.tables.header import HEADER_WITHIN, find_header

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Sheet(NamedTuple):
    """`first_row` is the number that a spreadsheet shows beside the first row of `columns`."""

    header: list[str]
    columns: list[np.ndarray]
    first_row: int


def read_sheet(path: Path, wanted: Sequence[str]) -> Sheet:
    """The first sheet that holds the wanted columns."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_path(str(path))
        sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in book.sheet_names}
    except calamine.CalamineError as error:
        raise InputError(f"{path} does not open as a workbook ({error}). Save it again.") from error
    top_rows = {name: rows[:HEADER_WITHIN] for name, rows in sheets.items()}
    tops = {name: [list(map(cell_text, row)) for row in rows] for name, rows in top_rows.items()}
    sheet, line = find_header(tops, wanted, path)
    header = tops[sheet][line]
    named = set(filter(None, header))
    alike = [name for name, rows in tops.items() if any(named <= set(row) for row in rows)]
    if others := [name for name in alike if name != sheet]:
        log.warning(
            f"Only the sheet {sheet} of {path} is read. Left out, with the same header: "
            f"{listing(others)}. Put all rows on one sheet."
        )
    cells = np.array(sheets[sheet][line + 1 :], object).reshape(-1, len(header))
    cells[cells == ""] = None
    return Sheet(header, list(cells.T), line + 2)
