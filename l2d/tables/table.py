"""A user's table, held as text until a column is asked for as names, numbers or times."""

import csv
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from l2d.base.errors import InputError, listing, suggestion
from l2d.base.files import cannot_write, existing_file
from l2d.evaluation.cases import Column
from l2d.tables.database import connect, csv_reader
from l2d.tables.names import id_key, key
from l2d.tables.rows import Rows, frame_rows, text_rows, workbook_rows
from l2d.tables.tidying import EMPTY, SPACE, tidy_rows

MAX_COLUMNS = 10_000

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Table:
    """A CSV, TSV, Excel or Parquet file, or a data frame.

    Its header is the row with the `wanted` names, which it must have, and the `hints`.
    """

    def __init__(self, source: Any, wanted: Sequence[str] = (), hints: Sequence[str] = ()) -> None:
        self._database = connect()
        self.delimiter: str | None = None
        self.name, self.folder = "the data frame", Path()
        if not isinstance(source, str | os.PathLike):
            self._load_rows(frame_rows(source), wanted, from_file=False)
            return
        path = existing_file(source)
        self.name, self.folder = str(source), path.parent
        if path.suffix.lower() in (".parquet", ".pq"):
            self._load_parquet(path, wanted)
        else:
            read = workbook_rows if path.suffix.lower() in _WORKBOOKS else text_rows
            self._load_rows(read(path, [*wanted, *hints]), wanted, from_file=True)

    def __len__(self) -> int:
        return len(self._lines)

    def __contains__(self, name: str) -> bool:
        return key(name) in self._positions

    def column(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        if name not in self:
            advice = suggestion(name, self.columns) or f"It has {listing(self.columns, 30)}."
            raise InputError(
                f"{self.name} has no column {name!r}. {advice} Mend the name, or rename the column."
            )
        return self.columns[self._positions[key(name)]]

    def where(self, row: int) -> str:
        """A row's place, for a message."""
        return f"{self.name}, {'line' if self.delimiter else 'row'} {self._lines[row]}"

    def text(self, name: str) -> Column:
        """A column's cells, with "" for an empty one."""
        return Column.of(self.select("coalesce(cell, '')", name), sort=False)

    def ids(self, name: str) -> np.ndarray:
        """A column of ids. A row with none is a case of its own."""
        column = self.text(name)
        ids = np.array([id_key(each) for each in column.names], object)[column.codes]
        for row in np.flatnonzero(ids == ""):
            ids[row] = f"(row {row + 1})"
        return ids

    def select(self, expression: str, name: str) -> np.ndarray:
        """The values of an SQL expression in `cell`, which is NULL where the cell is empty."""
        return self.query(f"SELECT {expression} AS value FROM cells", name).fetchnumpy()["value"]

    def query(self, select: str, name: str) -> Any:
        """Run SQL on `cells`, a view of one column."""
        position = self._positions[key(self.column(name))]
        return self._database.execute(f"WITH cells AS (SELECT c{position} AS cell FROM t) {select}")

    def row_hashes(self, names: Sequence[str]) -> np.ndarray:
        """Equal for rows that agree in these columns."""
        cells = ", ".join(f"lower(c{self._positions[key(name)]})" for name in names)
        return self._database.execute(f"SELECT hash({cells}) AS h FROM t").fetchnumpy()["h"]

    def digest(self, names: Sequence[str]) -> str:
        """A digest of these columns. Unlike `row_hashes`, it is the same in every DuckDB."""
        cells = ", ".join(f"coalesce(c{self._positions[key(name)]}, '')" for name in names)
        each = f"md5_number(concat_ws(chr(31), rowid, {cells}))"
        ((total,),) = self._database.execute(f"SELECT bit_xor({each}) FROM t").fetchall()
        return str(total % 2**128)  # Some versions give it a sign.

    def _set_header(self, header: Sequence[str], wanted: Sequence[str]) -> None:
        if len(header) > MAX_COLUMNS:
            raise InputError(
                f"{self.name} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Remove some, or check that its cases are rows."
            )
        names = [name.strip(SPACE) for name in header]
        self.unnamed = [f"column {i + 1}" for i, name in enumerate(names) if not name]
        self.columns = [name or f"column {i + 1}" for i, name in enumerate(names)]
        self._positions = {key(name): position for position, name in enumerate(self.columns)}
        for name in wanted:
            self.column(name)
        if twice := [name for name, n in Counter(map(key, self.columns)).items() if n > 1]:
            raise InputError(
                f"{self.name} has several columns named {listing(twice)}. Rename or remove one."
            )

    def _load_rows(self, rows: Rows, wanted: Sequence[str], from_file: bool) -> None:
        self._set_header(rows.header, wanted)
        self.delimiter, lines = rows.delimiter, []
        with tempfile.TemporaryDirectory() as folder:
            clean = Path(folder, "clean.csv")
            try:
                with clean.open("w", encoding="utf-8", newline="") as file:
                    writer = csv.writer(file, lineterminator="\n")
                    for line, row in tidy_rows(rows, self.name, from_file):
                        lines.append(line)
                        writer.writerow(row)
            except OSError as error:
                raise cannot_write(clean, error) from error
            self._lines = np.array(lines)
            self._require_rows()
            reader = csv_reader(["VARCHAR"] * len(self.columns), EMPTY)
            self._database.execute(f"CREATE TABLE t AS FROM {reader}", [str(clean)])

    def _load_parquet(self, path: Path, wanted: Sequence[str]) -> None:
        # DuckDB reads a path as a pattern, in which brackets make a character literal.
        literal = "".join(f"[{c}]" if c in "*?[" else c for c in str(path.resolve()))
        try:
            self._set_header(self._database.read_parquet(literal).columns, wanted)
            names = ", ".join(f"c{position}" for position in range(len(self.columns)))
            source = f"SELECT trim(COLUMNS(*)::VARCHAR) FROM read_parquet(?) AS source({names})"
            filled = f"CASE WHEN COLUMNS(*) NOT IN {EMPTY} THEN COLUMNS(*) END"
            select = f"SELECT {filled} FROM ({source}) AS trimmed({names})"
            self._database.execute(f"CREATE TABLE t({names}) AS {select}", [literal])
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"{path} does not open as Parquet ({cause}). Save it again."
            ) from error
        (count,) = self._database.execute("SELECT count(*) FROM t").fetchall()[0]
        self._lines = np.arange(1, count + 1)
        self._require_rows()

    def _require_rows(self) -> None:
        if not len(self):
            raise InputError(f"{self.name} has no rows under its header. Add a row for each case.")
