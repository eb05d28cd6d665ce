"""Error costs: what it costs to say one class when another is true."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from l2d.base.errors import InputError, listing, unknown
from l2d.base.files import read_yaml
from l2d.base.progress import log
from l2d.data.names import key

_TRUTHS = {"true": ("yes", "on"), "false": ("no", "off")}


def read_costs(costs: Any, classes: Sequence[str], decimal: str = "auto") -> np.ndarray:
    """The K×K matrix, from a table, a YAML file, a mapping `{true: {said: cost}}` or a matrix.

    A pair that a mapping or a table leaves out costs 1 if it is an error, and 0 if it is not.
    """
    if isinstance(costs, str | os.PathLike):
        plain = Path(costs).suffix.lower() in (".yaml", ".yml", ".json")
        costs = read_yaml(costs) if plain else _table_costs(costs, classes, decimal)
    k = len(classes)
    try:
        matrix = _matrix(costs, classes) if isinstance(costs, Mapping) else np.array(costs, float)
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError):
        matrix = np.empty(0)
    if matrix.shape != (k, k) or not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise InputError(
            f"Costs must be numbers of 0 or more, in a row for each true class and a column for "
            f"each answer ({listing(classes)})."
        )
    true, said = divmod(int(matrix.argmax()), k)
    log.info(
        f"The dearest error, at {matrix.max():g}, is to say {classes[said]!r} "
        f"when the truth is {classes[true]!r}."
    )
    if np.diag(matrix).any():
        raise InputError(
            "A right answer must cost 0. Subtract its cost from every cost in the same row, "
            "which changes no decision."
        )
    return matrix


def _matrix(costs: Mapping[Any, Any], classes: Sequence[str]) -> np.ndarray:
    keys = list(map(key, classes))

    def position(name: object) -> int:
        # YAML reads a bare yes or no as a truth value.
        for spelling in (key(name), *_TRUTHS.get(key(name), ())):
            if spelling in keys:
                return keys.index(spelling)
        raise unknown("class in the costs:", name, classes)

    matrix, given = 1 - np.eye(len(classes)), np.eye(len(classes), dtype=bool)
    for true, row in costs.items():
        for said, cost in row.items():
            pair = position(true), position(said)
            matrix[pair], given[pair] = float(cost), True
    if not given.all():
        log.info(f"The costs leave out {(~given).sum():,} of the possible errors. Each costs 1.")
    return matrix


def _table_costs(path: Any, classes: Sequence[str], decimal: str) -> dict[str, dict[str, float]]:
    from l2d.tables.numbers import Numbers
    from l2d.tables.table import Table

    table = Table(path, hints=classes)
    numbers = Numbers(table, decimal)
    filled = [name for name in table.columns if numbers.census(name).empty < len(table)]
    first, *columns = sorted(filled, key=lambda name: key(name) in map(key, classes))
    # A column of remarks may stand beside the costs. One of numbers must name a class.
    columns = [c for c in columns if key(c) in map(key, classes) or numbers.census(c).numeric_share]
    true = table.text(first).values()
    if len(set(map(key, true))) < len(true) or not columns:
        raise InputError(
            f"{path} must have one row for each true class, with its name in the first column, "
            "and a column named after each class that can be said."
        )
    cells = {said: numbers.require(said, "a cost of 0 or more", np.inf) for said in columns}
    return {
        name: {said: costs[row] for said, costs in cells.items() if np.isfinite(costs[row])}
        for row, name in enumerate(true)
    }
