"""A sweep file, and the cells that it spans."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from l2d.base.errors import InputError
from l2d.base.files import StrPath, read_yaml
from l2d.settings import specs
from l2d.settings.config import PARTS, setting_name

MAX_CELLS = 100_000

Result = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """One run: the settings that all cells share, and those that are its own."""

    shared: dict[str, Any]
    own: dict[str, Any]

    def __str__(self) -> str:
        words = [
            f"{name}={'+'.join(map(str, value)) if isinstance(value, list) else value}"
            for name, value in self.own.items()
        ]
        return " ".join(words) or "the one cell"


@dataclass(frozen=True)
class Grid:
    cells: list[Cell]
    runs: str | None
    slurm: dict[str, Any]


def result(cell: Cell, state: str, run: str | None = None, error: str | None = None) -> Result:
    return {"cell": str(cell), "state": state, "run": run, "error": error, "warnings": []}


def read_grid(path: StrPath) -> Grid:
    """Top-level settings hold for all cells. `grid` maps settings to the values that they take.

    It may also be a list of such mappings, whose cells are put together.
    """
    content = read_yaml(path)
    grids, runs, slurm = (
        content.pop("grid", None),
        content.pop("runs", None),
        content.pop("slurm", {}),
    )
    grids = grids if isinstance(grids, list) else [grids]
    if not all(isinstance(grid, Mapping) for grid in grids) or not isinstance(slurm, dict):
        raise InputError(
            f"{path} needs a key 'grid' with a list of values under each setting, as in "
            "'grid: {alpha: [0, 1], seed: [0, 1, 2]}'. 'slurm', if there, is a mapping too."
        )
    for name in content:
        setting_name(name)
    cells: dict[str, Cell] = {}
    for grid in grids:
        axes = {name: _values(name, values) for name, values in grid.items()}
        if (count := math.prod(map(len, axes.values()))) > MAX_CELLS or not count:
            raise InputError(
                f"A grid in {path} has {count:,} cells. Give each setting a value or more, "
                f"and stay within {MAX_CELLS:,} cells."
            )
        for values in itertools.product(*axes.values()):
            cell = Cell(content, dict(zip(axes, values, strict=True)))
            cells.setdefault(str(cell), cell)
    return Grid(list(cells.values()), runs, slurm)


def _values(name: str, values: Any) -> list[Any]:
    """The values of one axis. For experts, an inner list is a team."""
    if setting_name(name) not in PARTS:
        return values if isinstance(values, list) else [values]
    if isinstance(values, Mapping) and "name" not in values:
        values = [{part: params} for part, params in values.items()]
    spanned: list[Any] = []
    for value in values if isinstance(values, list) else [values]:
        if isinstance(value, list):
            spanned += map(list, itertools.product(*map(_specs, value)))
        else:
            spanned += _specs(value)
    return spanned


def _specs(value: Any) -> list[Any]:
    """The specs of `{lova: {alpha: [0, 1]}}`. Text is one spec already."""
    if not isinstance(value, Mapping):
        return [value]
    spec = specs.parse(value)
    options = [
        each if isinstance(each, list) else [each] for each in (*spec.first, *spec.params.values())
    ]
    n = len(spec.first)
    return [
        str(specs.Spec(spec.name, chosen[:n], dict(zip(spec.params, chosen[n:], strict=True))))
        for chosen in itertools.product(*options)
    ]
