"""Error costs: what it costs to say one class when another is true."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from l2d.core.errors import InputError, listing, unknown
from l2d.core.files import read_yaml
from l2d.core.progress import log
from l2d.data.cases import Column
from l2d.data.names import key, positions
from l2d.data.terms import Amount, Costs
from l2d.tables.amounts import parse_amount, read_amounts
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table

_YAML = {"true": ("yes", "on"), "false": ("no", "off"), "none": ("null",)}


def read_costs(costs: Any, classes: Sequence[str], decimal: str = "auto") -> Costs:
    """From a table, a YAML file, a mapping `{true: {said: cost}}` or a matrix.

    A pair that a mapping or a table leaves out costs 1 if it is an error, and 0 if it is not.
    """
    source = "The costs"
    if isinstance(costs, str | os.PathLike):
        source, is_yaml = str(costs), Path(costs).suffix.lower() in (".yaml", ".yml", ".json")
        costs = read_yaml(costs) if is_yaml else _table_costs(costs, classes, decimal)
    cells = _cells(costs, classes)
    fixed, by_case = 1 - np.eye(len(classes)), {}
    for (true, said), cell in cells.items():
        where = f"{source}, row {classes[true]}"
        amount = cell if isinstance(cell, Amount) else parse_amount(cell, where)
        if true == said and amount.spelled() != 0:
            raise InputError(
                "A right answer must cost 0. Subtract its cost from every cost in the same row, "
                "which changes no decision."
            )
        fixed[true, said] = amount.base
        if amount.column:
            by_case[true, said] = amount
    if left_out := len(classes) * (len(classes) - 1) - sum(true != said for true, said in cells):
        log.info(f"The costs leave out {left_out:,} of the possible errors. Each costs 1.")
    return Costs(fixed, by_case)


def announce_costs(costs: Costs, classes: Sequence[str]) -> None:
    """Say one cost back in words, which shows rows and columns that were swapped."""
    true, said = next(iter(costs.by_case), divmod(int(costs.fixed.argmax()), len(classes)))
    error = f"to say {classes[said]!r} when the truth is {classes[true]!r}"
    if costs.by_case:
        log.info(f"It costs {costs.by_case[true, said].spelled()} {error}.")
    else:
        log.info(f"The dearest error, at {costs.fixed.max():g}, is {error}.")


def _cells(costs: Any, classes: Sequence[str]) -> dict[tuple[int, int], Any]:
    if isinstance(costs, Mapping) and all(isinstance(row, Mapping) for row in costs.values()):
        return {
            (_position(true, classes), _position(said, classes)): cell
            for true, row in costs.items()
            for said, cell in row.items()
        }
    matrix = np.array(costs, object)
    if matrix.shape != (len(classes), len(classes)):
        raise InputError(
            f"Costs need a row for each true class and a column for each answer "
            f"({listing(classes)})."
        )
    return {(true, said): cell for (true, said), cell in np.ndenumerate(matrix)}


def _position(name: object, classes: Sequence[str]) -> int:
    # YAML reads a bare yes, no, on or off as a truth value, and a bare null as none.
    for spelling in (str(name), *_YAML.get(key(name), ())):
        if (position := positions(Column.of(np.array([spelling])), classes)[0]) >= 0:
            return int(position)
    raise unknown("class in the costs:", name, classes)


def _table_costs(path: Any, classes: Sequence[str], decimal: str) -> dict[str, dict[str, Amount]]:
    table, known = Table(path, hints=classes), set(map(key, classes))
    numbers = Numbers(table, decimal)
    filled = [name for name in table.columns if not numbers.empty(name).all()]
    first, *columns = sorted(filled, key=lambda name: key(name) in known)
    # A column of remarks may stand beside the costs. One of numbers must name a class.
    columns = [c for c in columns if key(c) in known or numbers.census(c).numeric_share]
    true = table.words(first).values()
    if len(set(map(key, true))) < len(true) or not columns:
        raise InputError(
            f"{path} must have one row for each true class, with its name in the first column, "
            "and a column named after each class that can be said."
        )
    amounts = {said: read_amounts(numbers, said) for said in columns}
    return {
        name: {said: cell for said in columns if (cell := amounts[said][row]) is not None}
        for row, name in enumerate(true)
    }
