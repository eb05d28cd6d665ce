"""A user's table. Its columns keep their types until they are asked for as something else."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from l2d.core.errors import InputError, listing, suggestion
from l2d.core.files import existing_file, files_of
from l2d.core.progress import log
from l2d.data.cases import Column
from l2d.data.names import MISSING_WORDS, SPACE, key
from l2d.tables import loading
from l2d.tables.frames import frame_columns
from l2d.tables.header import MAX_COLUMNS
from l2d.tables.json_file import json_columns
from l2d.tables.json_records import is_json
from l2d.tables.loading import connect
from l2d.tables.sheets import WORKBOOKS, Sheet, read_sheets
from l2d.tables.stray_rows import rows_of_cases
from l2d.tables.text_file import TextFile

_AT_ONCE = 25  # DuckDB plans a query of hashes in a time that grows with the cube of its columns.
_CELLS_AT_ONCE = 2_000_000


class Table:
    """A CSV, TSV, JSON, Excel or Parquet file, several of those in a row, or a data frame.

    Its header is the row with the `wanted` names, which it must have, and the `hints`. A
    workbook's sheets that hold the same table count as files. `lacking` has each file's name
    with the columns that only the others have.
    """

    def __init__(
        self,
        source: Any,
        wanted: Sequence[str] = (),
        hints: Sequence[str] = (),
        may_be_empty: bool = False,
    ) -> None:
        self._database = connect()
        self._file: TextFile | None = None
        self._records = np.arange(0)  # Each row's place among those that were loaded.
        self._origins: np.ndarray | None = None  # For JSON, the record that each of those is from.
        self._texts: dict[int, Column] = {}
        self._parts: list[tuple[int, Callable[[int], str]]] = []
        self.delimiter: str | None = None  # None where the cells came typed.
        self._first_row, self._parquet = 1, False
        self.name, self.folder = "the data frame", Path()
        self.lacking: dict[str, list[str]] = {}
        if isinstance(source, Sheet):
            self._load_sheet(source, wanted)
        elif len(paths := files_of(source)) > 1:
            self.name, self.folder = f"{paths[0]} and {len(paths) - 1} more", Path(paths[0]).parent
            self._load_several(paths, wanted, hints)
        elif paths:
            self.name, self.folder = paths[0], Path(paths[0]).parent
            self._load_file(existing_file(paths[0]), wanted, hints)
        else:
            columns = frame_columns(source)
            self._set_header(list(columns), wanted)
            loading.load_columns(self._database, list(columns.values()))
            self._survey()
        if not (len(self) or may_be_empty):
            raise InputError(f"{self.name} has no rows under its header. Add some.")

    def __len__(self) -> int:
        return len(self._records)

    def __contains__(self, name: str) -> bool:
        return key(name) in self._positions

    @property
    def files(self) -> list[slice]:
        """The rows that came from each file or sheet."""
        starts = np.searchsorted(self._records, [start for start, _ in self._parts] or [0]).tolist()
        return [slice(*ends) for ends in itertools.pairwise([*starts, len(self)])]

    def column(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        return self.columns[self._position(name)]

    def kind(self, name: str) -> str:
        """How a column came: as "float", "whole", "time" or "text"."""
        return self._kinds[self._position(name)]

    def where(self, row: int) -> str:
        """A row's place, for a message."""
        record = int(self._records[row])
        for start, where in reversed(self._parts):
            if record >= start:
                return where(record - start)
        if self._origins is not None:
            return f"{self.name}, record {self._origins[record] + 1}"
        if self._file is not None:
            return f"{self.name}, line {self._file.line_of(record)}"
        return f"{self.name}, row {self._first_row + record}"

    def words(self, name: str) -> Column:
        """A column's cells as they were typed, with "" for an empty one."""
        position = self._position(name)
        if position not in self._texts:
            (cells,) = self._fetch([f"coalesce({self._as_text(position)}, '')"])
            self._texts[position] = Column.of(cells, sort=False)
        return self._texts[position]

    def text(self, name: str) -> Column:
        """A column's cells, with "" also for a word that programs write for a missing value."""
        return self.words(name).without(MISSING_WORDS)

    def typed(self, names: Sequence[str], sql_type: str) -> list[np.ndarray]:
        """Columns that came as numbers or times, as masked arrays of this type."""
        cells = [f"c{self._position(name)}::{sql_type}" for name in names]
        return self._fetch(cells) if cells else []

    def select(self, expressions: Sequence[str], names: Sequence[str]) -> list[np.ndarray]:
        """Each SQL expression's values as rows × these columns. In it, `cell` is a cell's text."""
        texts, n = ", ".join(self._as_text(self._position(name)) for name in names), len(names)
        stacked = f"SELECT unnest([{texts}]) AS cell, rowid * {n} + unnest(range({n})) AS place"
        cells = f"(SELECT {_unless_missing('cell')} AS cell, place FROM ({stacked} FROM t))"
        return [values.reshape(-1, n) for values in self._fetch(expressions, cells, "place")]

    def with_few_values(self, names: Sequence[str], most: int) -> list[str]:
        """Those of these columns whose first rows hold at most so many values."""
        if not names:
            return []
        counts = ", ".join(f"len(list_distinct(list(c{self._position(name)})))" for name in names)
        (row,) = self._database.execute(f"SELECT {counts} FROM (FROM t LIMIT 5000)").fetchall()
        return [name for name, count in zip(names, row, strict=True) if count <= most]

    def row_hashes(self, names: Sequence[str]) -> np.ndarray:
        """Equal for rows that agree in these columns."""
        hashes = np.zeros(len(self), np.uint64)
        for start in range(0, len(names), _AT_ONCE):
            if start and len(np.unique(hashes)) == len(hashes):
                break
            cells = ", ".join(map(self._folded, names[start : start + _AT_ONCE]))
            hashes = hashes * np.uint64(1_000_003) + self._fetch([f"hash({cells})"])[0]
        return hashes

    def column_hashes(self, names: Sequence[str]) -> Iterator[np.ndarray]:
        """For each of these columns in turn, equal for rows that agree in it."""
        step = min(_AT_ONCE, 1 + _CELLS_AT_ONCE // max(len(self), 1))
        for some in (names[start : start + step] for start in range(0, len(names), step)):
            yield from self._fetch([f"hash({self._folded(name)})" for name in some])

    def digest(self, names: Sequence[str]) -> str:
        """A digest of these columns. Unlike `row_hashes`, it is the same in every DuckDB."""
        each = f"md5_number({self._cells(names, 'rowid')})"
        with self._database.cursor() as cursor:
            ((total,),) = cursor.execute(f"SELECT bit_xor({each}) FROM t").fetchall()
        return str((total or 0) % 2**128)  # Some versions give it a sign.

    def row_digests(self, names: Sequence[str]) -> np.ndarray:
        """A short one for each row, which no spreadsheet takes for a number."""
        return self._fetch([f"'x' || md5({self._cells(names)})[:6]"])[0]

    def merge(self, earlier: np.ndarray, later: np.ndarray) -> None:
        """Drop the rows `earlier`, after each has filled the empty cells of its row in `later`."""
        self._database.register("pairs", {"earlier": earlier, "later": later})
        columns = [f"c{position}" for position in range(len(self.columns))]
        latest = ", ".join(f"arg_max({c}, earlier) AS {c}" for c in columns)
        fills = f"SELECT later, {latest} FROM t JOIN pairs ON t.rowid = earlier GROUP BY later"
        cells = ", ".join(f"coalesce(t.{c}, fills.{c}) AS {c}" for c in columns)
        source = f"SELECT {cells} FROM t LEFT JOIN ({fills}) AS fills ON t.rowid = later"
        self._keep(np.setdiff1d(np.arange(len(self)), earlier), source)

    def _folded(self, name: str) -> str:
        cell, is_text = f"c{self._position(name)}", self.kind(name) == "text"
        return f"lower({_unless_missing(cell)})" if is_text else cell

    def _cells(self, names: Sequence[str], first: str = "''") -> str:
        """A row's cells as one text after `first`, with no word for a missing value."""
        texts = "".join(f", chr(31), {self._as_text(self._position(name))}" for name in names)
        cells, missing = f"concat({first}{texts})", rf"'\x1f(?:{'|'.join(MISSING_WORDS)})(\x1f|$)'"
        for _ in range(2):  # Neighbours share a separator, so one pass finds every other word.
            cells = rf"regexp_replace({cells}, {missing}, chr(31) || '\1', 'g')"
        return cells

    def _keep(self, rows: np.ndarray, source: str = "FROM t") -> None:
        self._database.register("kept", {"record": rows})
        kept = f"{source} WHERE t.rowid IN (FROM kept) ORDER BY t.rowid"
        self._database.execute(f"CREATE OR REPLACE TABLE t AS {kept}")
        self._records, self._texts = self._records[rows], {}

    def _fetch(
        self, expressions: Sequence[str], source: str = "t", place: str = "rowid"
    ) -> list[np.ndarray]:
        """The one way from SQL to arrays, which are in the order of `place`.

        On several threads DuckDB returns a long table's rows in any order, so each brings its own.
        """
        named = [f"{each} AS v{i}" for i, each in enumerate([place, *expressions])]
        with self._database.cursor() as cursor:  # Of its own, for any thread.
            found = cursor.execute(f"SELECT {', '.join(named)} FROM {source}").fetchnumpy()
        places, *columns = found.values()
        if (places[1:] > places[:-1]).all():
            return columns
        order = np.argsort(places, kind="stable")
        return [values[order] for values in columns]

    def _position(self, name: str) -> int:
        if name not in self:
            advice = suggestion(name, self.columns) or f"It has {listing(self.columns, 30)}."
            fix = "Mend the name, or rename the column."
            raise InputError(f"{self.name} has no column {name!r}. {advice} {fix}")
        return self._positions[key(name)]

    def _as_text(self, position: int) -> str:
        if self._kinds[position] == "float" and not self._parquet:
            # Frames and workbooks hold whole numbers as floats, which nobody wrote as 7.0.
            text = f"c{position}::VARCHAR"
            return f"CASE WHEN {text} LIKE '%.0' THEN ({text})[:-3] ELSE {text} END"
        return f"c{position}::VARCHAR"

    def _load_file(self, path: Path, wanted: Sequence[str], hints: Sequence[str]) -> None:
        suffix = path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            self._parquet = True
            self._set_header(loading.load_parquet(self._database, path), wanted)
            self._survey()
            return
        if is_json(path):
            columns, self._origins = json_columns(path, [*wanted, *hints])
            self._set_header(list(columns), wanted)
            loading.load_columns(self._database, list(columns.values()))
            self._survey()
            return
        if suffix in WORKBOOKS:
            if len(sheets := read_sheets(path, [*wanted, *hints])) == 1:
                self._load_sheet(sheets[0], wanted)
            else:
                log.info(f"{len(sheets):,} sheets of {path} have the same columns. All are read.")
                self._load_several(sheets, wanted, hints)
            return
        self._file = TextFile(path, [*wanted, *hints])
        self.delimiter = self._file.delimiter
        self._set_header(self._file.header, wanted)
        loading.load_text(self._database, self._file)
        self._survey()
        self._drop_rows_that_are_no_case()

    def _load_sheet(self, sheet: Sheet, wanted: Sequence[str]) -> None:
        self.name, self._first_row = sheet.name, sheet.first_row
        self._set_header(sheet.header, wanted)
        loading.load_columns(self._database, sheet.columns)
        self._survey()
        self._drop_rows_that_are_no_case()

    def _load_several(
        self, sources: Sequence[str | Sheet], wanted: Sequence[str], hints: Sequence[str]
    ) -> None:
        """Columns are matched by name, and are empty in the rows of a file that lacks them."""
        parts = [Table(each, hints=[*wanted, *hints], may_be_empty=True) for each in sources]
        parts = [part for part in parts if len(part)] or parts
        self.delimiter = next((part.delimiter for part in parts if part.delimiter), None)
        spelled = {key(n): n for part in parts for n in part.columns if n not in part.unnamed}
        self._set_header(list(spelled.values()), wanted)
        start = 0
        for part in parts:
            self.lacking |= part.lacking
            if lacking := [name for name in self.columns if name not in part]:
                log.info(f"{part.name} has no column {listing(lacking)}, which counts as empty.")
                self.lacking[part.name] = lacking
            for rows in part.files:
                self._parts.append((start + rows.start, partial(_where, part, rows.start)))
            start += len(part)
        loading.load_columns(self._database, [_joined(parts, name) for name in self.columns])
        self._survey()

    def _set_header(self, header: Sequence[str], wanted: Sequence[str]) -> None:
        if not 0 < len(header) <= MAX_COLUMNS:
            raise InputError(
                f"{self.name} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Give it a column for each feature and a row for each case."
            )
        names = [name.strip(SPACE) for name in header]
        self.unnamed = [f"column {i + 1}" for i, name in enumerate(names) if not name]
        self.columns = [name or f"column {i + 1}" for i, name in enumerate(names)]
        self._positions = {key(name): position for position, name in enumerate(self.columns)}
        for name in wanted:
            self.column(name)
        keys = list(map(key, self.columns))
        if twice := [name for i, name in enumerate(keys) if self._positions[name] != i]:
            spellings = dict.fromkeys(c for c in self.columns if key(c) == twice[0])
            alike = f" ({' and '.join(spellings)}: letter case does not tell names apart)"
            raise InputError(
                f"{self.name} has several columns named {listing(twice)}"
                f"{alike if len(spellings) > 1 else ''}. Rename or remove one."
            )

    def _survey(self) -> None:
        self._kinds = list(map(loading.kind_of, self._database.table("t").types))
        ((count,),) = self._database.execute("SELECT count(*) FROM t").fetchall()
        self._records = np.arange(count)

    def _drop_rows_that_are_no_case(self) -> None:
        texts = [self._as_text(position) for position in range(len(self.columns))]
        header = ["" if name in self.unnamed else name for name in self.columns]
        if len(kept := rows_of_cases(self._fetch, texts, header, self.name)) < len(self):
            self._keep(kept)


def _where(table: Table, start: int, row: int) -> str:
    return table.where(start + row)


def _unless_missing(text: str) -> str:
    # DuckDB plans a long IN as a join, and one for each of many columns takes minutes.
    is_long = f"strlen({text}) > {max(map(len, MISSING_WORDS))}"
    is_missing = f"list_contains({list(MISSING_WORDS)}, {text})"
    return f"CASE WHEN {is_long} OR NOT {is_missing} THEN {text} END"


def _joined(parts: Sequence[Table], name: str) -> np.ndarray:
    """One column of several tables, in which cells that came as floats stay floats."""
    columns = []
    for part in parts:
        if name not in part:
            columns.append(np.full(len(part), np.nan))
        elif part.kind(name) == "float":
            columns.append(np.ma.filled(part.typed([name], "DOUBLE")[0], np.nan))
        else:
            columns.append(part.words(name).values())
    return np.concatenate(columns)
