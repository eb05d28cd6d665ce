"""`l2d.log`: what a store holds, as next week's review log."""

from pathlib import Path

from l2d.core.errors import InputError, import_extra
from l2d.core.files import StrPath, check_output
from l2d.inference.columns import Columns
from l2d.serving.ledger import StoreDown
from l2d.serving.log import Layout, log_columns
from l2d.tables import spreadsheet


def log(store: StrPath, *, out: StrPath | None = None) -> Columns:
    """A store as a review log, laid out as that of the run which decided last.

    store: a SQLite file or a PostgreSQL URL.
    out: a file to write the log to.

    Returns NumPy columns, with a row for each case and answer, and its propensities.

    >>> with l2d.Router(run, store="decisions.db") as router:
    ...     _ = router.decide(case)
    >>> l2d.log("decisions.db")["payment"].tolist()
    ['P1']
    """
    import_extra("alembic", "serve")
    from l2d.serving.store import Store

    opened = Store(store, create=False)
    try:
        if out is not None:
            check_output(Path(out), [opened.file], spreadsheet.FORMATS)
        if (run := opened.last_run()) is None:
            raise InputError(f"The store {opened.name} holds no decision yet. Send it some cases.")
        columns = log_columns(opened.records(), Layout(**opened.layout_of(run)))
    except StoreDown as error:
        raise InputError(str(error)) from error
    finally:
        opened.close()
    if out is not None:
        spreadsheet.write_columns(Path(out), columns)
    return columns
