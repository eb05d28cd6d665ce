"""DuckDB, as this project uses it: in memory, offline, and fed with CSV that we wrote ourselves."""

from collections.abc import Sequence

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    """A database that downloads nothing and spills nothing into the user's folder."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={**offline, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    return database


def csv_reader(types: Sequence[str], empty: Sequence[str] = ("",)) -> str:
    """SQL that reads `csv.writer`'s output, at the path `?`, as the columns c0, c1, …"""
    columns = {f"c{position}": name for position, name in enumerate(types)}
    dialect = "delim=',', quote='\"', escape='\"', new_line='\\n', max_line_size=16000000"
    options = f"columns={columns}, nullstr={list(empty)}, header=false, auto_detect=false"
    return f"read_csv(?, {options}, {dialect})"
