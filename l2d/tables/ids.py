"""A column of ids: which cells name a case, and which a spreadsheet has rounded."""

import re

import numpy as np

from l2d.core.errors import InputError
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Column
from l2d.data.names import MISSING_WORDS
from l2d.tables.table import Table

ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)")
_FIFTEEN_DIGITS = re.compile(r"\d{15}0+")


def typed_ids(table: Table, name: str) -> Column:
    """The ids as they were typed. Rounded ones are refused, since several cases may share one."""
    column = table.words(name)
    rounded = [each for each in column.names if "+" in each and ROUNDED.fullmatch(each)]
    long = [each for each in column.names if len(each) > 15 and each.isdecimal()]
    if len(long) >= 20 and all(map(_FIFTEEN_DIGITS.fullmatch, long)):
        rounded += [each for each in long if each[14] != "0"]
    for each in rounded[:1]:
        row = int(np.argmax(column.codes == column.names.index(each)))
        raise InputError(
            f"{table.where(row)}: the {name} {each} has been rounded, as a spreadsheet or a float "
            "rounds a long number, so it no longer names one case. Export the ids again as text."
        )
    return column


def read_ids(table: Table, config: Config) -> np.ndarray:
    """Ids as they are compared. A row with none is a case of its own.

    A word such as NA is an id like any other, unless it fills far more rows than any id does.
    """
    column = typed_ids(table, config.id or "")
    counts = dict(zip(column.names, np.bincount(column.codes).tolist(), strict=False))
    most = max((n for name, n in counts.items() if name and name not in MISSING_WORDS), default=0)
    frequent = [word for word in MISSING_WORDS if counts.get(word, 0) > max(2 * most, 2)]
    missing = [word for word in frequent if word not in config.literal]
    for word in missing:
        log.info(
            f"{counts[word]:,} rows have the {config.id} {word}, which is taken for a missing "
            f"value. If it is an id, add --set literal={word}."
        )
    keys = id_keys(column.without(missing))
    for row in np.flatnonzero(keys == ""):
        keys[row] = f"(row {row + 1})"
    return keys


def id_keys(ids: Column) -> np.ndarray:
    return np.array(list(map(names.id_key, ids.names)), object)[ids.codes]
