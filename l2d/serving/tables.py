"""The store's tables, a record as a row of them, and the queries of one transaction."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from l2d.core.files import Json
from l2d.serving.ledger import Ask, Offer, Page, Record, Ticket

_IDS_AT_ONCE = 1000
_NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_TEXTS = ("run", "decided_at", "inputs", "decision", "asks", "latest", "label")
_JSON = ("inputs", "decision", "latest", "label")
_CHANGING = ("asks", "latest", "label", "ticket", "wakes", "holder", "settled", "settled_at")


def _partial(name: str, *more: str) -> sa.Index:
    where = sa.text(f"{name} IS NOT NULL")
    return sa.Index(f"l2d_cases_{name}", name, *more, sqlite_where=where, postgresql_where=where)


# JSON is kept as ASCII text, which holds any character in any database.
TABLES = sa.MetaData()
BOOKS = sa.Table(
    "l2d_books",
    TABLES,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("content", sa.Text, nullable=False),
)
RUNS = sa.Table(
    "l2d_runs",
    TABLES,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("layout", sa.Text, nullable=False),
)
CASES = sa.Table(
    "l2d_cases",
    TABLES,
    sa.Column("number", _NUMBER, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    *(sa.Column(name, sa.Text, nullable=False) for name in _TEXTS),
    *(sa.Column(name, sa.Text) for name in ("ticket", "holder", "settled_at")),
    sa.Column("wakes", sa.Double),
    sa.Column("settled", sa.BigInteger),
    *(_partial("wakes", "id"), _partial("holder"), _partial("settled")),
)
OFFERS = sa.Table(
    "l2d_offers",
    TABLES,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("expert", sa.Text, primary_key=True),
    *(sa.Column(name, sa.Double, nullable=False) for name in Offer._fields[1:]),
    sa.Index("l2d_offers_best", "expert", "priority"),
)
# What a store of format 1 has, which is read as it is.
FIRST_COLUMNS = [CASES.c[name] for name in ("id", *_TEXTS)]

_IDS: sa.BindParameter[str] = sa.bindparam("ids", expanding=True)
_COUNT: sa.BindParameter[int] = sa.bindparam("count")
_FIND = CASES.select().where(CASES.c.id.in_(_IDS))
ADD = CASES.insert().inline()
_CHANGE = CASES.update().where(CASES.c.id == sa.bindparam("case"))
_UNOFFER = OFFERS.delete().where(OFFERS.c.id.in_(_IDS))
_THEIRS = OFFERS.c.expert == sa.bindparam("who")
_BEST = (
    sa.select(OFFERS.c.id, *(OFFERS.c[name] for name in Offer._fields[1:]))
    .where(_THEIRS, OFFERS.c.minutes <= sa.bindparam("time"))
    .where(OFFERS.c.bill <= sa.bindparam("money"))
    .order_by(OFFERS.c.priority.desc())
    .limit(_COUNT)
)
_BY_WAKING = CASES.select().order_by(CASES.c.wakes, CASES.c.id).limit(_COUNT)
_WOKEN = _BY_WAKING.where(CASES.c.wakes < sa.bindparam("now"))


class Tables:
    """The `Index` of one transaction. `read` makes a record of a row."""

    def __init__(self, connection: sa.Connection, read: Callable[[Any], Record]) -> None:
        self._connection, self._read = connection, read

    def records(self, ids: Iterable[str]) -> list[Record]:
        return [record for some in in_parts(ids) for record in self._select(_FIND, ids=some)]

    def offers(self, expert: str, minutes: float, money: float, count: int) -> list[Offer]:
        values = {"who": expert, "time": minutes, "money": money, "count": count}
        return list(map(Offer._make, self._connection.execute(_BEST, values)))

    def withdraw(self, expert: str, ids: Sequence[str]) -> None:
        self._connection.execute(_UNOFFER.where(_THEIRS), {"who": expert, "ids": ids})

    def woken(self, now: float, count: int) -> list[Record]:
        return self._select(_WOKEN, now=now, count=count)

    def open(self, after: tuple[float, str], count: int) -> list[Record]:
        later = CASES.c.wakes.is_not(None), sa.tuple_(CASES.c.wakes, CASES.c.id) > after
        return self._select(_BY_WAKING.where(*later), count=count)

    def settled(self, after: int, count: int) -> list[Record]:
        later = CASES.select().where(CASES.c.settled > after)
        return self._select(later.order_by(CASES.c.settled).limit(count))

    def count(self) -> tuple[int, int]:
        queued, held = (
            self._connection.execute(
                sa.select(sa.func.count()).where(each.is_not(None))
            ).scalar_one()
            for each in (CASES.c.wakes, CASES.c.holder)
        )
        return queued - held, held

    def write(self, page: Page) -> None:
        execute, changed = self._connection.execute, page.changed.values()
        if page.added:
            execute(ADD, list(map(row_of, page.added)))
        if changed:
            rows = map(row_of, changed)
            execute(
                _CHANGE, [{"case": r["id"], **{name: r[name] for name in _CHANGING}} for r in rows]
            )
        for some in in_parts(record.id for record in changed if record.ticket):
            execute(_UNOFFER, {"ids": some})
        offers = (each for record in (*page.added, *changed) for each in record.offers.items())
        if rows_of_offers := [
            {"id": own.case, "expert": who, **own._asdict()} for who, own in offers
        ]:
            execute(OFFERS.insert(), rows_of_offers)

    def _select(self, query: sa.Select[Any], **values: Any) -> list[Record]:
        return list(map(self._read, self._connection.execute(query, values)))


def in_parts(ids: Iterable[str]) -> list[list[str]]:
    ids = list(dict.fromkeys(ids))
    return [ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE)]


def row_of(record: Record) -> Json:
    ticket = record.ticket
    row = vars(record) | {"asks": json.dumps([vars(ask) for ask in record.asks])}
    row |= {"ticket": ticket and json.dumps(vars(ticket))}
    row |= {"wakes": ticket and ticket.wakes, "holder": ticket and ticket.holder}
    return row | {name: json.dumps(row[name]) for name in _JSON}


def record_of(row: Any) -> Record:
    parts = {name: json.loads(getattr(row, name)) for name in _JSON}
    parts |= {name: getattr(row, name, None) for name in ("settled", "settled_at")}
    if ticket := getattr(row, "ticket", None):
        parts["ticket"] = Ticket(**json.loads(ticket))
    asks = [Ask(**each) for each in json.loads(row.asks)]
    return Record(row.id, row.run, row.decided_at, asks=asks, **parts)
