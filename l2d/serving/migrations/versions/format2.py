"""The second format: each period has its own usage, and a roster's price of 0 means free."""

import json

import sqlalchemy as sa
from alembic import op

revision, down_revision = "2", "1"


def upgrade() -> None:
    books = sa.table("l2d_books", sa.column("content"))
    state = json.loads(op.get_bind().execute(books.select()).scalar_one())
    usage = {name: state.pop(name, 0) for name in ("cases", "deferred", "money")}
    state["usage"] = usage | {"loads": state.pop("places", {})}
    before = state.pop("before", None)
    state["others"] = {"": {"cases": before}} if before else {}
    state["is_chosen"] = bool(state.get("roster") or state.get("started_with"))
    for seat in (*(state.get("roster") or ()), *(state.get("started_with") or ())):
        seat["price"] = seat.get("price") or None  # 0 stood for no price.
    op.execute(books.update().values(content=json.dumps(state)))
