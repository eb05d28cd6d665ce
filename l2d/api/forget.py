"""`l2d.forget`: erasing cases from a store."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from l2d.api.log import existing_store
from l2d.core.errors import InputError, listing
from l2d.core.files import StrPath
from l2d.core.progress import log
from l2d.serving.bodies import Identified
from l2d.serving.calendar import stamp
from l2d.tables.records import validated


def forget(store: StrPath, *, id: Any = None, before: str | date | None = None) -> int:
    """Erase cases from a store for good, with their fields, answers and labels.

    store: a SQLite file or a PostgreSQL URL. Servers may be using it.
    id: one id or several. That of a group, such as a customer, stands for all its cases.
    before: a date or a time, in UTC unless it has a zone. All cases decided earlier are erased.

    Returns the number of cases that were erased.

    >>> with l2d.Router(run, store="decisions.db") as router:
    ...     _ = router.decide(case)
    >>> l2d.forget("decisions.db", id="P1")
    1
    """
    if (id is None) == (before is None):
        raise InputError("Say which cases to erase. Give either --id ID or --before DATE.")
    with existing_store(store) as opened:
        if before is not None:
            return opened.erase(before=stamp(before))
        given = id if isinstance(id, Iterable) and not isinstance(id, str) else [id]
        ids = {validated(Identified, None, {"id": each}).id for each in given}
        cases = opened.named_by(ids)
        if absent := sorted(ids - {*cases, *cases.values()}):
            log.warning(f"The store has no case of {listing(absent)}. Ids are case-sensitive.")
        return opened.erase(cases)
