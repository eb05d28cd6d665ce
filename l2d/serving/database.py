"""What differs between SQLite and PostgreSQL: addresses, connections, migrating and scrubbing."""

import os
import sqlite3
import threading
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from l2d.core.errors import InputError, import_extra
from l2d.core.files import StrPath
from l2d.serving import faults

VERSIONS = "l2d_version"
_SECONDS = 5  # To wait for a connection or for another replica's turn.
_MIGRATING = threading.Lock()  # Alembic keeps the migration under way in a global.


def url_of(where: StrPath) -> sa.URL:
    text = str(where)
    try:
        url = sa.make_url(text) if "://" in text else sa.URL.create("sqlite", database=text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        import_extra("psycopg", "serve")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InputError(
        "A store is a SQLite file, as in sqlite:///decisions.db, or a PostgreSQL database, as in "
        "postgresql://USER@HOST/NAME. Give one of those."
    )


def engine_of(url: sa.URL) -> sa.Engine:
    return _sqlite(url) if url.get_backend_name() == "sqlite" else _postgresql(url)


def prepare(connection: sa.Connection, name: str) -> None:
    """Make a database fit to take decisions, or refuse it."""
    if connection.dialect.name == "sqlite":
        _use_write_ahead_log(connection)
        return
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):  # The second keeps whatever bytes it is given.
        raise InputError(
            f"The database {name} has the encoding {encoding}, which cannot hold every id. Give "
            "one from: createdb --encoding UTF8 --template template0. pg_dump moves a store there."
        )


def migrate(connection: sa.Connection, revision: str) -> None:
    """In one transaction, and in one replica at a time."""
    import alembic.command
    import alembic.config

    is_sqlite = connection.dialect.name == "sqlite"
    lock = "BEGIN IMMEDIATE" if is_sqlite else "SELECT pg_advisory_xact_lock(1224)"
    config = alembic.config.Config(attributes={"connection": connection, "versions": VERSIONS})
    config.set_main_option("script_location", "l2d.serving:migrations")
    with _MIGRATING:
        connection.exec_driver_sql(lock)
        alembic.command.upgrade(config, revision)
        connection.commit()


def scrub(connection: sa.Connection, tables: list[str]) -> bool:
    """Write tables' files anew, without their deleted rows. False if a reader held on to them."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("VACUUM")
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    # Unlike VACUUM FULL, this runs in a transaction, and so under its timeout.
    for table in tables:
        connection.exec_driver_sql(f"CLUSTER {table} USING {table}_pkey")
        connection.exec_driver_sql(f"ANALYZE {table}")  # The planner's statistics quote rows.
    connection.commit()
    return True


def _postgresql(url: sa.URL) -> sa.Engine:
    """A pooler may give each transaction another session, so nothing is set or prepared on one."""
    waits = {"connect_timeout": _SECONDS, "tcp_user_timeout": 2000 * _SECONDS}
    unset = {name: value for name, value in waits.items() if name not in url.query}
    fixed = {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}
    engine = sa.create_engine(url, connect_args=unset | fixed)
    timeouts = {"lock_timeout": _SECONDS, "idle_in_transaction_session_timeout": 60}
    own = str(url.query.get("options"))
    settings = [f"SET LOCAL {name} = '{n}s'" for name, n in timeouts.items() if name not in own]
    # At a stricter level, a replica that has waited for its turn fails in place of taking it.
    opening = "; ".join(["BEGIN ISOLATION LEVEL READ COMMITTED", *settings])
    # A listener for "begin" would do the same, and slow every statement.
    dialect: Any = engine.dialect
    dialect.do_begin = lambda connection: connection.execute(opening)
    return engine


def _sqlite(url: sa.URL) -> sa.Engine:
    file = Path(url.database or "").resolve()
    is_writable = os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
    if file.is_file() and not is_writable and not Path(f"{file}-wal").exists():
        # Nobody has it open, and SQLite would otherwise make two files beside it, even to read.
        url = url.set(database=file.as_uri(), query={"uri": "true", "immutable": "1"})
    engine = sa.create_engine(url, connect_args={"timeout": _SECONDS})

    @sa.event.listens_for(engine, "connect")
    def durable(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=ON")

    return engine


def _use_write_ahead_log(connection: sa.Connection) -> None:
    """The file keeps this mode. SQLite does not wait for another process that is setting it."""
    deadline = time.monotonic() + _SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except sa.exc.OperationalError as error:
            if faults.sqlite_code(error.orig) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
