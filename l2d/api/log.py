"""`l2d.log`: what a store holds, as next week's review log."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from l2d.core.errors import InputError, import_extra
from l2d.core.files import StrPath, cannot_write, check_output
from l2d.inference.columns import Columns
from l2d.serving.calendar import stamp
from l2d.serving.ledger import StoreDown
from l2d.serving.log import Layout, SpooledLog
from l2d.tables import spreadsheet

if TYPE_CHECKING:
    from l2d.serving.store import Store


def log(store: StrPath, *, out: StrPath | None = None, since: str | date | None = None) -> Columns:
    """A store as a review log, laid out as that of the run which decided last.

    store: a SQLite file or a PostgreSQL URL.
    out: a file to write the log to.
    since: a date or a time, in UTC unless it has a zone. Cases decided earlier are left out.

    Returns NumPy columns, with a row for each case and answer, and its propensities.

    >>> with l2d.Router(run, store="decisions.db") as router:
    ...     _ = router.decide(case)
    >>> l2d.log("decisions.db")["payment"].tolist()
    ['P1']
    """
    with spooled_log(store, out, since) as spooled:
        parts = list(spooled.parts())
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@contextmanager
def spooled_log(
    store: StrPath, out: StrPath | None, since: str | date | None
) -> Iterator[SpooledLog]:
    """The log, read in flat memory and written to any `out`."""
    path, start = None if out is None else Path(out), "" if since is None else stamp(since)
    # Beside the output, since the system's own scratch folder may be in memory.
    folder = path and next(each for each in path.resolve().parents if each.is_dir())
    with existing_store(store) as opened:
        if path is not None:
            check_output(path, [opened.file], spreadsheet.FORMATS)
        if not (latest := opened.latest(1)):
            raise InputError(f"The store {opened.name} holds no decision yet. Send it some cases.")
        layout = Layout(**opened.layout_of(latest[0].run))
        try:
            with tempfile.TemporaryFile(dir=folder) as scratch:
                spooled = SpooledLog(opened.records(start), layout, scratch)
                if not spooled.rows:
                    raise InputError(
                        f"The store {opened.name} holds no decision since {since}. Its last is of "
                        f"{latest[0].decided_at}. Give an earlier date."
                    )
                if path is not None:
                    spreadsheet.write_parts(path, spooled.parts())
                yield spooled
        except OSError as error:
            raise cannot_write(path or Path(tempfile.gettempdir()), error) from error


@contextmanager
def existing_store(store: StrPath) -> Iterator["Store"]:
    """A store as it is, for one command. That it is down is then bad input."""
    import_extra("alembic", "serve")
    from l2d.serving.store import Store

    try:
        with closing(Store(store, create=False)) as opened:
            yield opened
    except StoreDown as error:
        raise InputError(str(error)) from error
