"""The store: the ledger in SQLite or PostgreSQL. What is returned has been committed."""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from l2d.core.errors import InputError
from l2d.core.files import Json, StrPath
from l2d.data.names import id_key
from l2d.policy.usage import Usage
from l2d.serving import database, faults
from l2d.serving.bodies import MOST_BYTES
from l2d.serving.ledger import Page, Record, State, StoreDown
from l2d.serving.tables import (
    ADD,
    BOOKS,
    CASES,
    FIRST_COLUMNS,
    OFFERS,
    RUNS,
    Tables,
    in_parts,
    record_of,
    row_of,
)
from l2d.tables.frames import cell_text

T = TypeVar("T")

REVISION = "2"
_PROBE_BYTES = 20_000

# Writing the one row of books is the lock that puts all replicas in a line.
_TOUCH_BOOKS = BOOKS.update().values(id=BOOKS.c.id)
_TAKE_TURN = _TOUCH_BOOKS.returning(BOOKS.c.content)
_KEEP_BOOKS = BOOKS.update().values(content=sa.bindparam("new"))


class Store:
    """`where` is a URL or a SQLite file's path.

    With `create` it is to take decisions, and is made or migrated. Without, opening writes nothing.
    """

    def __init__(self, where: StrPath, create: bool = True) -> None:
        url = database.url_of(where)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        shown = url.difference_update_query(["password", "sslpassword"])
        self.name = str(self.file or shown.render_as_string(hide_password=True))
        if self.file is not None and not (create or self.file.is_file()):
            raise InputError(f"There is no store {self.name}. Give the one that l2d serve printed.")
        self._engine, self._has_failed = database.engine_of(url), False
        try:
            self._open(create)
        except StoreDown as error:
            self.close()
            raise InputError(str(error)) from error
        except InputError:
            self.close()
            raise

    def transact(self, work: Callable[[Page], T]) -> T:
        with self._turn() as (connection, before):
            tables = Tables(connection, self._record)
            with self._parsing("its counts"):
                page = Page(_state(json.loads(before)), tables)
            result = work(page)
            tables.write(page)
            if (after := json.dumps(page.state, default=vars)) != before:
                connection.execute(_KEEP_BOOKS, {"new": after})
        return result

    def name_run(self, run: str, layout: Json) -> None:
        with self._turn() as (connection, _):
            connection.execute(RUNS.delete().where(RUNS.c.run == run))
            connection.execute(RUNS.insert(), {"run": run, "layout": json.dumps(layout)})

    def latest(self, count: int) -> list[Record]:
        return list(self._select(self._cases.order_by(CASES.c.number.desc()).limit(count)))

    def probe(self) -> None:
        """Write a case and take it out again. After a failure, it is as large as any request."""
        padding = os.urandom((MOST_BYTES if self._has_failed else _PROBE_BYTES) // 2).hex()
        with self._turn() as (connection, _):
            connection.execute(ADD, row_of(Record("", "", "", {"": padding}, {}, [])))
            connection.execute(CASES.delete().where(CASES.c.id == ""))
        self._has_failed = False

    def layout_of(self, run: str) -> Json:
        with self._connected() as connection:
            found = connection.execute(sa.select(RUNS.c.layout).where(RUNS.c.run == run))
            with self._parsing(f"the columns of {run}"):
                return json.loads(found.scalar_one())

    def records(self, since: str = "") -> Iterator[Record]:
        """In the order in which they were decided. It holds up no decision."""
        wanted = self._cases.where(CASES.c.decided_at >= since)
        return self._select(wanted.order_by(CASES.c.number))

    def named_by(self, ids: Collection[str]) -> dict[str, str]:
        """The cases that have one of these ids or are of such a group, each with that id."""
        with self._connected() as connection:
            runs = connection.scalars(sa.select(RUNS.c.run)).all()
            parts = (sa.select(CASES.c.id).where(CASES.c.id.in_(some)) for some in in_parts(ids))
            found = {case: case for part in parts for case in connection.scalars(part)}
        for column in {self.layout_of(run)["id"] for run in runs}:
            has_it = CASES.c.inputs.contains(json.dumps(column), autoescape=True)
            for record in self._select(self._cases.where(has_it)):
                if (group := id_key(cell_text(record.inputs.get(column)))) in ids:
                    found.setdefault(record.id, group)
        return found

    def erase(self, ids: Collection[str] = (), before: str = "") -> int:
        """Take out these cases and all older ones, and count them. No file keeps their bytes."""
        chosen = [CASES.c.decided_at < before, *map(CASES.c.id.in_, in_parts(ids))]
        with self._turn() as (connection, _):
            for each in chosen if self._is_current else ():
                erased = sa.select(CASES.c.id).where(each)
                connection.execute(OFFERS.delete().where(OFFERS.c.id.in_(erased)))
            count = sum(connection.execute(CASES.delete().where(each)).rowcount for each in chosen)
        again = "The cases are out of the store, but may still be in its files. Run this again."
        try:
            with self._connected() as connection:
                is_clean = database.scrub(
                    connection, [CASES.name, *[OFFERS.name] * self._is_current]
                )
        except StoreDown as error:
            raise StoreDown(f"{error} {again}") from error
        if not is_clean:
            raise StoreDown(f"Another program is reading {self.name}. Let it finish. {again}")
        return count

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _turn(self) -> Iterator[tuple[sa.Connection, str]]:
        with self._connected() as connection:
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
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            self._has_failed = True
            self._engine.dispose()
            raise faults.store_down(self.name, getattr(error, "orig", error)) from error

    @contextmanager
    def _parsing(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError) as error:
            raise faults.damaged(self.name, f"{what} cannot be read") from error

    def _select(self, query: sa.Select[Any]) -> Iterator[Record]:
        streamed = query.execution_options(yield_per=500)
        with self._connected() as connection, connection.execute(streamed) as rows:
            yield from map(self._record, rows)

    def _record(self, row: Any) -> Record:
        with self._parsing(f"the case {row.id!r}"):
            return record_of(row)

    @property
    def _cases(self) -> sa.Select[Any]:
        return CASES.select() if self._is_current else sa.select(*FIRST_COLUMNS)

    def _open(self, create: bool) -> None:
        with self._connected() as connection:
            found = None
            if sa.inspect(connection).has_table(database.VERSIONS):
                versions = sa.table(database.VERSIONS, sa.column("version_num"))
                found = connection.scalar(versions.select())
            connection.rollback()
            if found is None and not create:
                raise InputError(f"{self.name} is no store. Give the one that l2d serve printed.")
            with self._parsing("its format"):
                is_newer = found is not None and int(found) > int(REVISION)
            if is_newer:
                raise InputError(
                    f"The store {self.name} is from a newer l2d. Upgrade l2d to open it."
                )
            self._is_current = create or found == REVISION
            if create:
                database.prepare(connection, self.name)
            if create and found != REVISION:
                with self._parsing("its counts"):
                    database.migrate(connection, REVISION)


def _take_turn(connection: sa.Connection) -> str:
    """Lock the books, and read them. SQLite has had RETURNING only since 3.35."""
    if connection.dialect.update_returning:
        return connection.execute(_TAKE_TURN).scalar_one()
    connection.execute(_TOUCH_BOOKS)
    return connection.execute(sa.select(BOOKS.c.content)).scalar_one()


def _state(stored: Json) -> State:
    stored["usage"] = Usage(**stored["usage"])
    stored["others"] = {period: Usage(**used) for period, used in dict(stored["others"]).items()}
    return State(**stored)
