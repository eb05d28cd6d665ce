"""Whether somebody has written in a file that is about to be replaced."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.data.names import id_key, key
from l2d.tables.spreadsheet import Columns
from l2d.tables.table import Table

_FIX = "Move it, remove it, or give the output another name."


def check_not_filled_in(path: Path, columns: Columns, own: Iterable[str] = ()) -> None:
    """Refuse to replace a file that has cells which these columns, ids first, would leave empty.

    `own` are further columns that only a program fills, and that may go.
    """
    if not path.is_file() or not path.stat().st_size:
        return
    id_name, ids = next(iter(columns.items()))
    try:
        table = Table(path, hints=list(columns), may_be_empty=True)
    except InputError as error:
        raise InputError(
            f"{path} is there already, and may hold somebody's work. {_FIX}"
        ) from error
    id_name = id_name if id_name in table else table.columns[0]
    new, spared = {key(name): columns[name] for name in columns}, set(map(key, [id_name, *own]))

    def would_lose(name: str) -> bool:
        filled = table.words(name).values() != ""
        empty = _is_empty(new[key(name)]) if key(name) in new else np.ones(len(ids), bool)
        if empty.all() or not empty.any():
            return bool(filled.any() and empty.all())
        theirs = set(map(id_key, table.words(id_name).values()[filled]))
        return not theirs.isdisjoint(id_key(str(each)) for each in ids[empty])

    if lost := [name for name in table.columns if key(name) not in spared and would_lose(name)]:
        raise InputError(f"{path} has been filled in, under {listing(lost)}. {_FIX}")


def _is_empty(values: np.ndarray) -> np.ndarray:
    return values == "" if values.dtype.kind in "OU" else np.isnan(values)
