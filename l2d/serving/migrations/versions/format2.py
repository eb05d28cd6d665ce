"""The second format: the queue, a usage for each period, and a price of 0 that means free."""

import json

import sqlalchemy as sa
from alembic import op

revision, down_revision = "2", "1"


def upgrade() -> None:
    books = sa.table("l2d_books", sa.column("content"))
    state = json.loads(op.get_bind().execute(books.select()).scalar_one())
    usage = {name: state.pop(name, 0) for name in ("cases", "deferred", "money")}
    state["usage"] = usage | {"loads": state.pop("places", {})}
    state["settled"] = _add_the_queue()
    before = state.pop("before", None)
    state["others"] = {"": {"cases": before}} if before else {}
    state["is_chosen"] = bool(state.get("roster") or state.get("started_with"))
    for seat in (*(state.get("roster") or ()), *(state.get("started_with") or ())):
        seat["price"] = seat.get("price") or None  # 0 stood for no price.
    op.execute(books.update().values(content=json.dumps(state)))


def _add_the_queue() -> int:
    """The cases that are final are settled in their order. Returns the last of those numbers."""
    kinds = dict.fromkeys(("ticket", "holder", "settled_at"), sa.Text)
    for name, kind in (kinds | {"wakes": sa.Double, "settled": sa.BigInteger}).items():
        op.add_column("l2d_cases", sa.Column(name, kind))
    is_final = """LIKE '%"deferred": false%'"""
    now = "CASE latest WHEN 'null' THEN decision ELSE latest END"
    op.execute(sa.text(f"UPDATE l2d_cases SET settled = number WHERE {now} {is_final}"))
    for name, *more in (["wakes", "id"], ["holder"], ["settled"]):
        where = sa.text(f"{name} IS NOT NULL")
        op.create_index(
            f"l2d_cases_{name}",
            "l2d_cases",
            [name, *more],
            sqlite_where=where,
            postgresql_where=where,
        )
    op.create_table(
        "l2d_offers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("expert", sa.Text, primary_key=True),
        *(sa.Column(n, sa.Double, nullable=False) for n in ("priority", "minutes", "bill", "due")),
    )
    op.create_index("l2d_offers_best", "l2d_offers", ["expert", "priority"])
    return op.get_bind().scalar(sa.text("SELECT max(settled) FROM l2d_cases")) or 0
