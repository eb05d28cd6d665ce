"""DuckDB, as this project uses it: in memory and offline."""

import duckdb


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
