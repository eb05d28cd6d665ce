"""When two spellings name the same class, person, column or case."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from l2d.data.cases import Column

# The positions of an empty cell, and of a name that is not among the known ones.
EMPTY, OTHER = -1, -2

_WHOLE = re.compile(r"([+-]?\d+)(?:\.0+|,00?)")


def id_key(text: str) -> str:
    """Ids are exact, except that 7.0 is 7."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else unicodedata.normalize("NFC", text)


def key(text: object) -> str:
    """Names also ignore letter case and spacing."""
    return id_key(" ".join(unicodedata.normalize("NFKC", str(text)).casefold().split()))


def _value_key(text: str) -> str:
    """In cells, Y and N are also yes and no."""
    name = key(text)
    return {"y": "yes", "n": "no"}.get(name, name)


def distinct(column: Column, rows: np.ndarray | slice = slice(None)) -> list[str]:
    """The names in these rows, each in its most common spelling, in an order that ignores it."""
    counts = np.bincount(column.codes[rows], minlength=len(column.names))
    spelled: dict[str, str] = {}
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        spelled.setdefault(_value_key(column.names[code]), column.names[code])
    spelled.pop("", None)
    return [spelled[name] for name in Column.of(np.array(list(spelled), object)).names]


def positions(column: Column, names: Sequence[str]) -> np.ndarray:
    """Each cell's position in `names`, or `EMPTY` or `OTHER`."""
    known = {_value_key(name): position for position, name in enumerate(names)} | {"": EMPTY}
    found = [known.get(_value_key(name), OTHER) for name in column.names]
    return np.array(found, np.int64)[column.codes]
