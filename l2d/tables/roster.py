"""A roster: who is in, which cases and how many each may take, and at what price."""

import difflib
import itertools
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from l2d.core.clock import Shift
from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.data.names import MISSING_WORDS, key
from l2d.data.terms import Limit, Seat
from l2d.tables.amounts import read_amounts
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table

_LIMIT = re.compile(r"(only|min|max)[_ -](.+)", re.IGNORECASE)
_LIMIT_WORDS = {
    **dict.fromkeys(("only", "allowed"), "only"),
    **dict.fromkeys(("max", "maximum", "limit", "upper"), "max"),
    **dict.fromkeys(("min", "minimum", "lower"), "min"),
}
# Other names for a term.
_SYNONYMS = {
    **dict.fromkeys(("cap", "quota"), "capacity"),
    **dict.fromkeys(("cost", "fee"), "price"),
    **dict.fromkeys(("start", "end", "from", "until", "schedule"), "shift"),
    "hours": "shift or minutes",
}
_NO_LIMITS = ("main", "mins", "owner", "power", "super")
_FIXES = {
    "capacity": "Write 0 for an absence, or leave the cell empty for no limit",
    "price": "Write 0 if asking is free, and remove the row for an absence",
    "shift": "Leave the cell empty for any hour, and remove the row for an absence",
    "minutes": "Write 0 for an absence, or leave the cell empty for no limit",
}
_TERMS = ("capacity", "price", "shift", "minutes", "pace")


def read_roster(source: Any, decimal: str = "auto") -> list[Seat]:
    """From a table, a list of its rows, or `{name: capacity}`. An empty cell is no limit."""
    table = Table(_as_columns(source), ["expert"], hints=["capacity", "price"])
    numbers = Numbers(table, decimal)
    limited = [name for name in table.columns if _LIMIT.fullmatch(name)]
    used = {*map(key, limited), "expert", *_TERMS, *table.unnamed}
    if others := [name for name in table.columns if key(name) not in used]:
        if not any(name in table for name in ("shift", "minutes")):
            table.column("capacity")  # One of them may be it, misspelt.
        for name in others:
            if meant := _meant_as(name):
                raise InputError(
                    f"{table.name} has a column {name!r}, which would set no term. Rename it "
                    f"{meant}, or remove it."
                )
        log.warning(
            f"A roster has expert, {listing(_TERMS)}, only_COL, min_COL and max_COL. "
            f"Not used: {listing(others)}."
        )
    for name, fix in _FIXES.items():
        _refuse_missing_words(table, name, fix)
    prices = read_amounts(numbers, "price") if "price" in table else [None] * len(table)
    limits = [_limits(numbers, name) for name in limited]
    rows = zip(_names(table), _capacities(numbers), prices, _times(numbers), *limits, strict=True)
    seats = [
        Seat(name, most, price, tuple(filter(None, own)), *times)
        for name, most, price, times, *own in rows
    ]
    for seat in seats:
        for first, second in itertools.permutations(seat.limits, 2):
            if key(first.column) == key(second.column) and first.low > second.high:
                raise InputError(f"{first.where} is above the maximum in that row. Swap the two.")
    return seats


def _meant_as(name: str) -> str | None:
    """The term that an unknown column looks like. To pass over a limit would break it."""
    if key(name) in _SYNONYMS:
        return _SYNONYMS[key(name)]
    words = re.findall(r"[^\W_]+", key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    for term in _TERMS[:4]:
        if difflib.get_close_matches(key(name), [term], cutoff=0.8) or term in words:
            return term
    for word in words:
        rest = "_".join(other for other in words if other != word and other not in _LIMIT_WORDS)
        for near in difflib.get_close_matches(word, _LIMIT_WORDS, n=1, cutoff=0.75):
            is_typo = rest and abs(len(near) - len(word)) <= 1 and word not in _NO_LIMITS
            if near == word or is_typo:
                return f"{_LIMIT_WORDS[near]}_{rest or 'COL'}"
    joined = re.fullmatch(r"(only|max|min(?!ut|or|d))(?:imum)?(\w{3,})", key(name))
    return joined and f"{joined[1]}_{joined[2]}"


def _as_columns(source: Any) -> Any:
    if isinstance(source, Mapping) and not {"expert", "capacity"} & source.keys():
        return {"expert": list(source), "capacity": list(source.values())}
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        columns = dict.fromkeys(["expert", *(name for row in source for name in row)])
        return {name: [row.get(name) for row in source] for name in columns}
    return source


def _refuse_missing_words(table: Table, name: str, fix: str) -> None:
    """Here a word such as N/A has two readings, which lead to opposite queues."""
    cells = table.words(name).values() if name in table else ()
    for row, cell in enumerate(cells):
        if cell in MISSING_WORDS:
            found = f"{table.where(row)}: {name} is {cell!r}"
            raise InputError(f"{found}, which has two readings. {fix}.")


def _names(table: Table) -> list[str]:
    names = table.words("expert").values().tolist()
    keys = list(map(key, names))
    for row, name in enumerate(names):
        if not any(character.isalnum() for character in name):
            raise InputError(f"{table.where(row)} names no expert. Fill it in, or remove the row.")
        if keys.index(keys[row]) < row:
            raise InputError(f"{table.name} lists {name} more than once. Keep one row.")
    return names


def _capacities(numbers: Numbers) -> list[float]:
    table = numbers.table
    if "capacity" not in table:
        return [math.inf] * len(table)
    capacities = numbers.require("capacity", "a number of cases", empty=np.inf)
    for row in np.flatnonzero(capacities != np.floor(capacities))[:1]:
        raise InputError(f"{table.where(row)}: a capacity is a whole number of cases. Round it.")
    return capacities.tolist()


def _times(numbers: Numbers) -> list[tuple[Shift | None, float, float | None]]:
    """Each row's shift, capacity in minutes and pace."""
    table, n = numbers.table, len(numbers.table)
    cells = table.words("shift").values() if "shift" in table else [""] * n
    shifts = [
        Shift.parse(cell, table.where(row)) if cell else None for row, cell in enumerate(cells)
    ]
    minutes, paces = (
        numbers.require(name, "a number of minutes", empty=np.inf)
        if name in table
        else np.full(n, np.inf)
        for name in ("minutes", "pace")
    )
    if "pace" in table:
        numbers.refuse("pace", paces == 0, "the minutes for a case, which are more than 0,")
    known = [None if math.isinf(pace) else pace for pace in paces.tolist()]
    return list(zip(shifts, minutes.tolist(), known, strict=True))


def _limits(numbers: Numbers, name: str) -> list[Limit | None]:
    """What one column of limits says in each row."""
    table = numbers.table
    kind, column = _LIMIT.findall(name)[0]
    if key(kind) == "only":
        fix = "Leave it empty for no limit, or add | after a value of that name"
        _refuse_missing_words(table, name, fix)
    else:
        numbers.refuse(name, np.isnan(numbers.read(name)) & ~numbers.empty(name), "a number")
    limits: list[Limit | None] = []
    for row, cell in enumerate(table.text(name).values()):
        where = f"{table.where(row)}, {name}"
        if not cell:
            limits.append(None)
        elif key(kind) == "only":
            limits.append(Limit(column, where, only=_values(cell, where)))
        elif key(kind) == "min":
            limits.append(Limit(column, where, low=float(numbers.read(name)[row])))
        else:
            limits.append(Limit(column, where, high=float(numbers.read(name)[row])))
    return limits


def _values(cell: str, where: str) -> list[str]:
    if values := [each.strip() for each in cell.split("|") if each.strip()]:
        return values
    raise InputError(f"{where}: {cell!r} names no value. Leave the cell empty for no limit.")
