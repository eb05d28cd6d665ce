"""Values that could name a person, which a run must not hold: rare words and long numbers."""

from dataclasses import replace

import numpy as np

from l2d.data import names
from l2d.data.cases import Cases, Column
from l2d.data.terms import Terms

FEWEST = 5  # The cases that must share a value.
RARE = "(rare)"

_LONG, _DIGITS = 1e8, 6


def are_common(codes: np.ndarray, units: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` values, whether enough cases have it, and not all of them of one id."""
    someones = np.zeros(count, units.dtype)
    someones[codes] = units
    is_shared = np.bincount(codes[units != someones[codes]], minlength=count) > 0
    return is_shared & (np.bincount(codes, minlength=count) >= FEWEST)


def without_rare_words(cases: Cases, terms: Terms) -> Cases:
    """With one word for all rare values, in the columns that held-out cases keep.

    Those that the terms name stay, so that a limit admits the same cases.
    """

    def merged(name: str, column: Column) -> Column:
        named = [v for each in terms.limits if names.key(each.column) == name for v in each.only]
        kept = are_common(column.codes, cases.units, len(column.names))
        kept |= names.positions(Column(np.arange(len(kept)), column.names), named) != names.OTHER
        if kept.all():
            return column
        words = Column.of(np.where(kept, np.array(column.names, object), RARE))
        return Column(words.codes[column.codes], words.names)

    groups = {name: merged(names.key(name), column) for name, column in cases.groups.items()}
    limited = {n: merged(names.key(own), cases.texts[n]) for n, own in terms.on_words.items()}
    return replace(cases, groups=groups, texts={**cases.texts, **limited})


def blurred(values: np.ndarray) -> np.ndarray:
    """With only the first six digits of a whole number of nine or more, such as a card's."""
    is_long = np.isfinite(values) & (np.abs(values) >= _LONG) & (values == np.floor(values))
    if not is_long.any():
        return values
    step = 10 ** (np.floor(np.log10(np.abs(np.where(is_long, values, _LONG)))) + 1 - _DIGITS)
    return np.where(is_long, np.round(values / step) * step, values)
