"""The header and the rows of a text file, a workbook or a data frame."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.base.files import open_text
from l2d.base.progress import log
from l2d.tables.names import key

_HEADER_WITHIN = 100


class Rows(NamedTuple):
    """`body` yields line numbers and cells. `delimiter` is None where cells came typed."""

    header: list[str]
    body: Iterable[tuple[int, Sequence[str]]]
    delimiter: str | None = None


def text_rows(path: Path, wanted: Sequence[str]) -> Rows:
    """The header is the first row that holds the wanted columns, and it shows the delimiter."""
    csv.field_size_limit(2**30)
    lines = _lines(path)
    head = list(itertools.islice(lines, _HEADER_WITHIN))
    readings = {mark: [_cells(line, mark) for line in head] for mark in ",;\t|"}
    delimiter, line = _find_header(readings, wanted, path)
    body = _text_body(path, itertools.chain(head[line + 1 :], lines), delimiter, line + 1)
    return Rows(readings[delimiter][line], body, delimiter)


def workbook_rows(path: Path, wanted: Sequence[str]) -> Rows:
    """The rows of the sheet that holds the wanted columns."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_path(str(path))
        sheets = {
            name: [
                list(map(cell_text, row)) for row in book.get_sheet_by_name(name).to_python(False)
            ]
            for name in book.sheet_names
        }
    except calamine.CalamineError as error:
        raise InputError(f"{path} does not open as a workbook ({error}). Save it again.") from error
    sheet, line = _find_header(
        {n: rows[:_HEADER_WITHIN] for n, rows in sheets.items()}, wanted, path
    )
    header = set(filter(None, sheets[sheet][line]))
    alike = [
        n for n, rows in sheets.items() if any(header <= set(r) for r in rows[:_HEADER_WITHIN])
    ]
    if others := [name for name in alike if name != sheet]:
        log.warning(
            f"Only the sheet {sheet} of {path} is read. Left out, with the same header: "
            f"{listing(others)}. Put all rows on one sheet."
        )
    return Rows(sheets[sheet][line], enumerate(sheets[sheet][line + 1 :], line + 2))


def frame_rows(frame: Any) -> Rows:
    columns = frame_columns(frame)
    cells = zip(*(map(cell_text, values) for values in columns.values()), strict=True)
    return Rows(list(columns), enumerate(cells, 1))


def frame_columns(frame: Any, prefix: str = "x") -> dict[str, Any]:
    """The columns of a data frame, a mapping or an array, whose columns are numbered."""
    if hasattr(frame, "columns") or (hasattr(frame, "keys") and not hasattr(frame, "ndim")):
        names = list(getattr(frame, "columns", frame))
        columns = {str(name): _values(frame[name]) for name in names}
    else:
        array = _values(frame)
        array = array.reshape(len(array), int(np.prod(array.shape[1:])))
        names = [f"{prefix}{position}" for position in range(array.shape[1])]
        columns = dict(zip(names, array.T, strict=True))
    if len(columns) < len(names) or len({values.shape for values in columns.values()}) > 1:
        raise InputError("Give each column a name of its own, and all of them the same length.")
    return columns


def _values(values: Any) -> np.ndarray:
    if hasattr(values, "toarray"):
        return values.toarray()
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def cell_text(cell: Any) -> str:
    """A typed cell as the text that a CSV file would hold."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    return "" if cell is None else str(cell)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        yield from file


def _text_body(
    path: Path, lines: Iterable[str], delimiter: str, above: int
) -> Iterator[tuple[int, list[str]]]:
    after_quote = re.compile(f'" +(?=[{delimiter}\n]|$)')
    lines = (after_quote.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = above + 1
    try:
        for row in reader:
            yield start, row
            start = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quotation mark is not closed, or text follows it. "
            'Close it, and write a quotation mark inside a quoted cell as "".'
        ) from error


def _find_header(
    readings: dict[str, list[list[str]]], wanted: Sequence[str], path: Path
) -> tuple[str, int]:
    """The reading and the row with the most wanted names; among equals, the widest and first."""
    keys = set(map(key, wanted))
    merits = {
        (reading, line): (len(keys & set(map(key, row))), sum(map(bool, row)) > 1, -line, len(row))
        for reading, rows in readings.items()
        for line, row in enumerate(rows)
        if any(row)
    }
    if not merits:
        raise InputError(f"{path} is empty. Give a table with a header and a row for each case.")
    return max(merits, key=merits.__getitem__)
