"""The store: the ledger in SQLite or PostgreSQL. What is returned has been committed."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from l2d.core.errors import InputError, import_extra
from l2d.core.files import Json, StrPath
from l2d.policy.usage import Usage
from l2d.serving import faults
from l2d.serving.ledger import Ask, Page, Record, State, StoreDown

T = TypeVar("T")

REVISION = "2"
VERSIONS = "l2d_version"
_SECONDS = 5  # To wait for a connection or for another replica's turn.
_IDS_AT_ONCE = 1000
_MIGRATING = threading.Lock()  # Alembic keeps the migration under way in a global.

# JSON is kept as ASCII text, which holds any character in any database.
TABLES = sa.MetaData()
_BOOKS = sa.Table(
    "l2d_books",
    TABLES,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("content", sa.Text, nullable=False),
)
_RUNS = sa.Table(
    "l2d_runs",
    TABLES,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("layout", sa.Text, nullable=False),
)
_CASES = sa.Table(
    "l2d_cases",
    TABLES,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    *(
        sa.Column(name, sa.Text, nullable=False)
        for name in ("run", "decided_at", "inputs", "decision", "asks", "latest", "label")
    ),
)
_JSON = ("inputs", "decision", "latest", "label")
_CHANGING = ("asks", "latest", "label")

# Writing the one row of books is the lock that puts all replicas in a line.
_TOUCH_BOOKS = _BOOKS.update().values(id=_BOOKS.c.id)
_TAKE_TURN = _TOUCH_BOOKS.returning(_BOOKS.c.content)
_KEEP_BOOKS = _BOOKS.update().values(content=sa.bindparam("new"))
_FIND = _CASES.select().where(_CASES.c.id.in_(sa.bindparam("ids", expanding=True)))
_ADD = _CASES.insert().inline()
_CHANGE = _CASES.update().where(_CASES.c.id == sa.bindparam("case"))


class Store:
    """`where` is a URL or a SQLite file's path. With `create`, one is made if there is none."""

    def __init__(self, where: StrPath, create: bool = True) -> None:
        url = url_of(where)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        shown = url.difference_update_query(["password", "sslpassword"])
        self.name = str(self.file or shown.render_as_string(hide_password=True))
        if self.file is not None and not (create or self.file.is_file()):
            raise InputError(f"There is no store {self.name}. Give the one that l2d serve printed.")
        self._engine = _engine(url)
        try:
            self._bring_up_to_date(create)
        except StoreDown as error:
            raise InputError(str(error)) from error
        except InputError:
            self.close()
            raise

    def transact(self, ids: Iterable[str], work: Callable[[Page], T]) -> T:
        ids = list(dict.fromkeys(ids))
        with self._turn() as (connection, before):
            known: dict[str, Record] = {}
            for start in range(0, len(ids), _IDS_AT_ONCE):
                found = connection.execute(_FIND, {"ids": ids[start : start + _IDS_AT_ONCE]})
                known |= {row.id: self._record(row) for row in found}
            with self._parsing("its counts"):
                stored = json.loads(before)
                page = Page(State(**stored | {"usage": Usage(**stored["usage"])}), known)
            result = work(page)
            if page.added:
                connection.execute(_ADD, list(map(_row, page.added)))
            if page.changed:
                rows = map(_row, page.changed.values())
                changes = [{"case": row["id"], **{n: row[n] for n in _CHANGING}} for row in rows]
                connection.execute(_CHANGE, changes)
            if (after := json.dumps(page.state, default=vars)) != before:
                connection.execute(_KEEP_BOOKS, {"new": after})
        return result

    def name_run(self, run: str, layout: Json) -> None:
        with self._turn() as (connection, _):
            connection.execute(_RUNS.delete().where(_RUNS.c.run == run))
            connection.execute(_RUNS.insert(), {"run": run, "layout": json.dumps(layout)})

    def last_run(self) -> str | None:
        """The name of the run that decided the latest case."""
        latest = sa.select(_CASES.c.run).order_by(_CASES.c.number.desc()).limit(1)
        with self._reaching(), self._engine.connect() as connection:
            return connection.scalar(latest)

    def layout_of(self, run: str) -> Json:
        with self._reaching(), self._engine.connect() as connection:
            found = connection.execute(sa.select(_RUNS.c.layout).where(_RUNS.c.run == run))
            with self._parsing(f"the columns of {run}"):
                return json.loads(found.scalar_one())

    def records(self) -> Iterator[Record]:
        """In the order in which they were decided. It holds up no decision."""
        with self._reaching(), self._engine.connect() as connection:
            ordered = _CASES.select().order_by(_CASES.c.number)
            with connection.execution_options(yield_per=2000).execute(ordered) as rows:
                yield from map(self._record, rows)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _turn(self) -> Iterator[tuple[sa.Connection, str]]:
        with self._reaching(), self._engine.connect() as connection:
            try:
                state = _take_turn(connection)
            except sa.exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                connection.rollback()  # The database has restarted since the last turn.
                state = _take_turn(connection)
            yield connection, state
            connection.commit()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.SQLAlchemyError as error:
            self._engine.dispose()
            raise faults.store_down(self.name, getattr(error, "orig", error)) from error

    @contextmanager
    def _parsing(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError) as error:
            raise faults.damaged(self.name, f"{what} cannot be read") from error

    def _record(self, row: Any) -> Record:
        with self._parsing(f"the case {row.id!r}"):
            asks = [Ask(**each) for each in json.loads(row.asks)]
            parts = {name: json.loads(getattr(row, name)) for name in _JSON}
        return Record(row.id, row.run, row.decided_at, asks=asks, **parts)

    def _bring_up_to_date(self, create: bool) -> None:
        with self._reaching(), self._engine.connect() as connection:
            found = None
            if sa.inspect(connection).has_table(VERSIONS):
                revision: Any = sa.select(sa.column("version_num")).select_from(sa.table(VERSIONS))
                found = connection.scalar(revision)
            connection.rollback()
            if found is None and not create:
                raise InputError(f"{self.name} is no store. Give the one that l2d serve printed.")
            with self._parsing("its format"):
                is_newer = found is not None and int(found) > int(REVISION)
            if is_newer:
                raise InputError(
                    f"The store {self.name} is from a newer l2d. Upgrade l2d to open it."
                )
            if create and self.file is not None:
                _use_write_ahead_log(connection)
            if found != REVISION:
                with _MIGRATING, self._parsing("its counts"):
                    _migrate(connection)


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


def _engine(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() == "postgresql":
        patience = f"-c lock_timeout={_SECONDS}s -c idle_in_transaction_session_timeout=60s"
        waits = {"connect_timeout": _SECONDS, "tcp_user_timeout": 2000 * _SECONDS}
        unset = {k: v for k, v in {**waits, "options": patience}.items() if k not in url.query}
        return sa.create_engine(url, connect_args=unset)
    engine = sa.create_engine(url, connect_args={"timeout": _SECONDS})

    @sa.event.listens_for(engine, "connect")
    def durable(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA synchronous=FULL")

    return engine


def _take_turn(connection: sa.Connection) -> str:
    """Lock the books, and read them. SQLite has had RETURNING only since 3.35."""
    if connection.dialect.update_returning:
        return connection.execute(_TAKE_TURN).scalar_one()
    connection.execute(_TOUCH_BOOKS)
    return connection.execute(sa.select(_BOOKS.c.content)).scalar_one()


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


def _migrate(connection: sa.Connection) -> None:
    """In one transaction, and in one replica at a time."""
    import alembic.command
    import alembic.config

    is_sqlite = connection.dialect.name == "sqlite"
    lock = "BEGIN IMMEDIATE" if is_sqlite else "SELECT pg_advisory_xact_lock(1224)"
    connection.exec_driver_sql(lock)
    config = alembic.config.Config(attributes={"connection": connection, "versions": VERSIONS})
    config.set_main_option("script_location", "l2d.serving:migrations")
    alembic.command.upgrade(config, REVISION)
    connection.commit()


def _row(record: Record) -> Json:
    row = vars(record) | {"asks": json.dumps([vars(ask) for ask in record.asks])}
    return row | {name: json.dumps(row[name]) for name in _JSON}
