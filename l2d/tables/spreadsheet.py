"""Writing columns as CSV, TSV, Excel or Parquet. Text stays text, and a file is whole or absent."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import cannot_write, replacing, write_whole
from l2d.tables.numerals import written
from l2d.tables.text_file import FORMULA

Columns = Mapping[str, Any]

FORMATS = (".csv", ".tsv", ".xlsx", ".parquet")

_GUARDED = re.compile(rf"(?![+-]?\d+([.,]\d+)?$){FORMULA}")
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_575, 32_767


def write_columns(path: Path, columns: Columns) -> None:
    """Write NumPy columns of text, truths or numbers. NaN and "" become empty cells."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        _write_parquet(path, columns)
    elif suffix == ".xlsx":
        write_whole(path, _workbook(columns))
    else:
        delimiter = "\t" if suffix == ".tsv" else ","
        write_whole(path, csv_text(list(columns), _rows(columns), delimiter))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str = ",") -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    lines = _Lines()
    # The writer quotes a cell that holds any character of its line end, so that has both.
    writer = csv.writer(lines, delimiter=delimiter, lineterminator="\r\n")
    writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)
    return "".join(lines)


class _Lines(list[str]):
    def write(self, line: str) -> None:
        self.append(line.removesuffix("\r\n") + "\n")


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return written(cell)
    return f"'{cell}" if isinstance(cell, str) and _GUARDED.match(cell) else cell


def _rows(columns: Columns) -> Iterator[list[Any]]:
    for row in zip(*(values.tolist() for values in columns.values()), strict=True):
        yield [None if cell != cell or cell == "" else cell for cell in row]


def _workbook(columns: Columns) -> bytes:
    import xlsxwriter

    if len(next(iter(columns.values()))) > _EXCEL_ROWS:
        raise InputError(f"An Excel sheet holds {_EXCEL_ROWS:,} rows. Write .csv or .parquet.")
    for name, values in columns.items():
        if values.dtype == object and max(map(len, values), default=0) > _EXCEL_CHARACTERS:
            raise InputError(
                f"A cell of {name} has more than the {_EXCEL_CHARACTERS:,} characters that Excel "
                "holds, and would be cut. Write .csv or .parquet."
            )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("queue")
        # Left to itself, `write` makes formulas and links of text that looks like them.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, list(columns), book.add_format({"bold": True}))
        for position, row in enumerate(_rows(columns), 1):
            sheet.write_row(position, 0, row)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 18)
    return content.getvalue()


def _write_parquet(path: Path, columns: Columns) -> None:
    import duckdb

    from l2d.tables.loading import connect

    cells = []
    for position, (name, values) in enumerate(columns.items()):
        cell = f"nullif(c{position}::VARCHAR, '')" if values.dtype == object else f"c{position}"
        cells.append(cell + ' AS "' + name.replace('"', '""') + '"')
    with connect() as database, replacing(path) as scratch:
        source = {f"c{i}": each for i, each in enumerate(columns.values())}
        database.register("source", source | {"place": np.arange(len(source["c0"]))})
        try:
            rows = database.sql(f"SELECT {', '.join(cells)} FROM source ORDER BY place")
            rows.write_parquet(str(scratch))
        except duckdb.IOException as error:
            raise cannot_write(path, error) from error
