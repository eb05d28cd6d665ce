"""When two spellings name the same class, person, column or case."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from l2d.data.cases import Column

SPACE = " \t\n\r\u00a0\u202f\u200b\ufeff"
# What programs write for a missing value.
MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null")
# The positions of an empty cell, and of a name that is not among the known ones.
EMPTY, OTHER = -1, -2

_WHOLE = re.compile(r"([+-]?\d+)(?:\.0+|,00?)")

_INITIALS = {"y": "yes", "n": "no"}
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "1"), True),
    **dict.fromkeys(("false", "f", "no", "0"), False),
}


def id_key(text: str) -> str:
    """Ids are exact, except that 7.0 is 7."""
    whole = ("." in text or "," in text) and _WHOLE.fullmatch(text)
    return whole[1] if whole else unicodedata.normalize("NFC", text)


def key(text: object) -> str:
    """Names also ignore letter case and spacing."""
    text = str(text)
    return _remembered_key(text) if len(text) < 100 else _key(text)


def _key(text: str) -> str:
    return id_key(" ".join(unicodedata.normalize("NFKC", text).casefold().split()))


_remembered_key = lru_cache(maxsize=16_384)(_key)


def is_truth(text: str) -> bool:
    """Whether a word is a yes or a no."""
    return _value_key(text) in _TRUTHS


def _value_key(text: str) -> str:
    """In cells, Y and N are also yes and no."""
    name = key(text)
    return _INITIALS.get(name, name)


def distinct(
    column: Column,
    rows: np.ndarray | slice = slice(None),
    merge_truths: bool = False,
    apart: Collection[str] = (),
) -> list[str]:
    """The names in these rows, each in its most common spelling, in an order that ignores it.

    With `merge_truths`, a column of nothing but yeses and noes has two names. The spellings
    `apart` are names of their own, though they differ only in letter case.
    """
    counts = np.bincount(column.codes[rows], minlength=len(column.names))
    spelled: dict[str, str] = {}
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        name = column.names[code]
        spelled.setdefault(name if name in apart else _value_key(name), name)
    spelled.pop("", None)
    truths = {_TRUTHS.get(name) for name in spelled}
    if merge_truths and truths == {True, False}:
        commonest = {_TRUTHS[name]: name for name in reversed(spelled)}
        spelled = {name: spelled[name] for name in commonest.values()}
    return [spelled[name] for name in Column.of(np.array(list(spelled), object)).names]


def positions(column: Column, names: Sequence[str]) -> np.ndarray:
    """Each cell's position in `names`, or `EMPTY` or `OTHER`.

    An exact spelling comes first. Where the names are a yes and a no, any spelling of those will
    do: TRUE, 1, Y. A code such as 00501 is found without its zeros, which spreadsheets drop,
    and a name with a stray full stop, comma, colon or semicolon after it.
    """
    known = _places(tuple(names))
    return np.array([_place(name, known) for name in column.names], np.int64)[column.codes]


def position(word: str, names: Sequence[str]) -> int:
    """One word's position in `names`, or `EMPTY` or `OTHER`, matched as in `positions`."""
    return _place(word, _places(tuple(names)))


def _place(word: str, known: dict[str, int]) -> int:
    if word in known:
        return known[word]
    name = _value_key(word)
    return known[name] if name in known else known.get(name.rstrip(".,;:") or name, OTHER)


@lru_cache(maxsize=1024)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    known = {_value_key(name): position for position, name in enumerate(names)}
    truths = {_TRUTHS.get(name): position for name, position in known.items()}
    if len(names) == 2 and truths.keys() == {True, False}:
        known |= {word: truths[truth] for word, truth in _TRUTHS.items()}
    codes = {name.lstrip("0") or "0": place for name, place in known.items() if name.isdecimal()}
    return codes | known | {name: place for place, name in enumerate(names)} | {"": EMPTY}
