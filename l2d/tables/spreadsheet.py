"""Writing columns as CSV, TSV, Excel or Parquet. Text stays text, and a file is whole or absent."""

import csv
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import cannot_write, replacing
from l2d.tables.numerals import written
from l2d.tables.text_file import FORMULA

Columns = Mapping[str, Any]

FORMATS = (".csv", ".tsv", ".xlsx", ".parquet")

_GUARDED = re.compile(rf"(?![+-]?\d+([.,]\d+)?$){FORMULA}")
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_575, 32_767


def write_columns(path: Path, columns: Columns) -> None:
    """Write NumPy columns of text, truths or numbers. NaN and "" become empty cells."""
    write_parts(path, [columns])


def write_parts(path: Path, parts: Iterable[Columns]) -> None:
    """Write one table from runs of its rows, holding one at a time. There is at least one."""
    suffix = path.suffix.lower()
    with replacing(path) as scratch:
        if suffix == ".parquet":
            _write_parquet(scratch, parts, path)
        elif suffix == ".xlsx":
            _write_workbook(scratch, parts, path)
        else:
            delimiter = "\t" if suffix == ".tsv" else ","
            with scratch.open("w", encoding="utf-8", newline="") as file:
                for number, part in enumerate(parts):
                    rows = itertools.chain([] if number else [list(part)], _rows(part))
                    file.write(_csv_lines(rows, delimiter))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str = ",") -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    return _csv_lines([header, *rows], delimiter)


def _csv_lines(rows: Iterable[Sequence[Any]], delimiter: str) -> str:
    lines = _Lines()
    # The writer quotes a cell that holds any character of its line end, so that has both.
    writer = csv.writer(lines, delimiter=delimiter, lineterminator="\r\n")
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


def _write_workbook(scratch: Path, parts: Iterable[Columns], path: Path) -> None:
    import xlsxwriter

    try:
        with (
            _folder_beside(scratch) as folder,
            xlsxwriter.Workbook(scratch, {"constant_memory": True, "tmpdir": folder}) as book,
        ):
            sheet, written_rows = book.add_worksheet("queue"), 0
            # Left to itself, `write` makes formulas and links of text that looks like them.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            sheet.freeze_panes(1, 0)
            for part in parts:
                _check_fits_excel(part, written_rows)
                if not written_rows:
                    sheet.set_column(0, len(part) - 1, 18)
                    sheet.write_row(0, 0, list(part), book.add_format({"bold": True}))
                for row in _rows(part):
                    written_rows += 1
                    sheet.write_row(written_rows, 0, row)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise cannot_write(path, error.args[0]) from error


def _check_fits_excel(columns: Columns, rows_above: int) -> None:
    if rows_above + len(next(iter(columns.values()))) > _EXCEL_ROWS:
        raise InputError(f"An Excel sheet holds {_EXCEL_ROWS:,} rows. Write .csv or .parquet.")
    for name, values in columns.items():
        if values.dtype == object and max(map(len, values), default=0) > _EXCEL_CHARACTERS:
            raise InputError(
                f"A cell of {name} has more than the {_EXCEL_CHARACTERS:,} characters that Excel "
                "holds, and would be cut. Write .csv or .parquet."
            )


def _write_parquet(scratch: Path, parts: Iterable[Columns], path: Path) -> None:
    """The parts gather in a database on disk, since DuckDB cannot append to a Parquet file."""
    import duckdb

    from l2d.tables.loading import connect, quoted

    with _folder_beside(scratch) as folder, connect() as database:
        try:
            # On one thread, rows keep their order and none is held back for that.
            database.execute(f"SET threads = 1; ATTACH {quoted(Path(folder, 'parts'))} AS parts")
            for number, part in enumerate(parts):
                database.register("source", {f"c{i}": v for i, v in enumerate(part.values())})
                cells = ", ".join(_sql_cell(i, name, part[name]) for i, name in enumerate(part))
                into = "INSERT INTO parts.t" if number else "CREATE TABLE parts.t AS"
                database.execute(f"{into} SELECT {cells} FROM source")
            database.sql("FROM parts.t").write_parquet(str(scratch))
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
            raise cannot_write(path, error) from error


def _sql_cell(position: int, name: str, values: np.ndarray) -> str:
    cell = f"nullif(c{position}::VARCHAR, '')" if values.dtype == object else f"c{position}"
    return cell + ' AS "' + name.replace('"', '""') + '"'


def _folder_beside(scratch: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(".partial", ".", scratch.parent)
