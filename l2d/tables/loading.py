"""A file or a data frame as the DuckDB table `t`, with the columns c0, c1, …

Numbers and times keep their types. Text is stripped, and an empty cell is NULL.
"""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import duckdb
import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import cannot_write
from l2d.data.names import SPACE
from l2d.tables.frames import typed
from l2d.tables.text_file import FORMULA, TextFile

Database = duckdb.DuckDBPyConnection

_GUARD = f"^'({FORMULA})"
_LINE_BYTES = 2_000_000
_LINES_FOR_THREADS = 5  # For each column, since each thread first sets up every column.


def load_text(database: Database, file: TextFile) -> None:
    """DuckDB reads the file as it is. One whose rows or quotes are irregular is mended first."""
    if file.lines < _LINES_FOR_THREADS * len(file.header):
        database.execute("SET threads = 1")
    with tempfile.TemporaryDirectory() as folder:
        body = Path(folder, "body.csv")
        try:
            if not (file.copy_body(body) and _reads_as_it_is(database, file, body)):
                _read_csv(database, file, body, longest=file.mend(body))
        except OSError as error:
            raise cannot_write(body, error) from error


def load_columns(database: Database, columns: Sequence[np.ndarray]) -> None:
    database.register("source", {f"c{i}": typed(values) for i, values in enumerate(columns)})
    load_select(database, "source")
    database.unregister("source")


def load_parquet(database: Database, path: Path) -> list[str]:
    """Returns the header."""
    # DuckDB reads a path as a pattern, in which brackets make a character literal.
    literal = "".join(f"[{c}]" if c in "*?[" else c for c in str(path.resolve()))
    source = f"read_parquet({quoted(literal)}, hive_partitioning=false)"
    try:
        stored = database.sql(f"SELECT name FROM parquet_schema({quoted(literal)})").fetchall()
        # DuckDB numbers a name that differs from an earlier one only in letter case.
        found = database.sql(f"FROM {source}").columns
        header = [name if (name,) in stored else re.sub(r"_\d+$", "", name) for name in found]
        load_select(
            database, f"{source} AS source({', '.join(f'c{i}' for i in range(len(header)))})"
        )
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} does not open as Parquet ({cause}). Save it again.") from error
    return header


def kind_of(sql_type: object) -> str:
    """Whether a DuckDB type is a "float", a "whole" or exact number, a "time" or "text"."""
    name = str(sql_type).partition("(")[0]
    if name in ("FLOAT", "DOUBLE"):
        return "float"
    if name.endswith(("INT", "INTEGER", "DECIMAL")):
        return "whole"
    return "time" if name.startswith(("DATE", "TIMESTAMP")) and "ZONE" not in name else "text"


def _reads_as_it_is(database: Database, file: TextFile, body: Path) -> bool:
    try:
        _read_csv(database, file, body)
    except duckdb.Error:
        return False
    return True


def _read_csv(database: Database, file: TextFile, body: Path, longest: int | None = None) -> None:
    columns = {f"c{position}": "VARCHAR" for position in range(len(file.header))}
    dialect = f"delim={quoted(file.delimiter)}, quote='\"', escape='\"', new_line='\\n'"
    options = f"header=false, auto_detect=false, max_line_size={_LINE_BYTES + (longest or 0)}"
    # Threads may lose their way among quoted line breaks. One alone would drop all that follows
    # an unclosed quote without a word, so it reads only what `mend` has checked.
    options += f", parallel={longest is None}"
    source = f"read_csv({quoted(body)}, columns={columns}, {dialect}, {options})"
    if file.may_be_padded:
        bare = f"regexp_replace(COLUMNS(*), {quoted(_GUARD)}, '\\1')"
        guarded = f"CASE WHEN COLUMNS(*) LIKE '''%' THEN {bare} ELSE COLUMNS(*) END"
        load_select(database, f"(SELECT {guarded} FROM {source}) AS source({', '.join(columns)})")
    else:
        database.execute(f"CREATE TABLE t AS FROM {source}")


def load_select(database: Database, source: str) -> None:
    """From anything that can follow FROM."""
    relation = database.sql(f"FROM {source}")
    columns = zip(relation.columns, relation.types, strict=True)
    cells = [f"{_clean(name, kind_of(sql_type))} AS {name}" for name, sql_type in columns]
    database.execute(f"CREATE TABLE t AS SELECT {', '.join(cells)} FROM {source}")


def _clean(column: str, kind: str) -> str:
    if kind == "float":
        return f"CASE WHEN NOT isnan({column}) THEN {column} END"
    if kind != "text":
        return column
    text = f"{column}::VARCHAR"
    # Trimming a set of characters is slow, and most cells start and end in plain ASCII.
    plain = f"{text} >= '!' AND {text} < '~' AND right({text}, 1) BETWEEN '!' AND '~'"
    return f"CASE WHEN {plain} THEN {text} ELSE nullif(trim({text}, {quoted(SPACE)}), '') END"


def connect() -> duckdb.DuckDBPyConnection:
    """A database that downloads nothing and spills nothing into the user's folder."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={**offline, "temp_directory": ""})
    # It takes time in the square of the number of columns, and our queries share little.
    database.execute("SET disabled_optimizers = 'common_subexpressions'")
    database.execute("SET enable_progress_bar = false")
    database.execute("SET preserve_insertion_order = true")  # So a rowid is a place in the file.
    return database


def quoted(text: object) -> str:
    """An SQL string. Passing it as a parameter would make DuckDB import pandas."""
    return "'" + str(text).replace("'", "''") + "'"
