"""A sweep file, and the cells that it spans."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from l2d.core.errors import InputError
from l2d.core.files import StrPath, read_yaml
from l2d.core.settings import specs
from l2d.core.settings.config import HARDWARE, PARTS, ROLES, setting_name

MAX_CELLS = 100_000
FIRST_STAGE = "first_stage"

# The settings that say which cases there are and how they are split.
_OF_THE_DATA = ("dataset", "seed", "validation", "test", "calibration", "train_cases", *ROLES)

Result = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """One run: the settings that all cells share, and those that are its own.

    `first_stage` has those of the classifier that it freezes, if the sweep trains that too.
    """

    shared: dict[str, Any]
    own: dict[str, Any]
    first_stage: dict[str, Any] | None = None

    def __str__(self) -> str:
        teams = {k: "+".join(map(str, v)) for k, v in self.own.items() if isinstance(v, list)}
        return " ".join(f"{k}={v}" for k, v in (self.own | teams).items()) or "the one cell"


@dataclass(frozen=True)
class Grid:
    cells: list[Cell]
    runs: str | None
    slurm: dict[str, Any]


def result(cell: Cell, state: str, run: str | None = None, error: str | None = None) -> Result:
    return {"cell": str(cell), "state": state, "run": run, "error": error, "warnings": []}


def read_grid(path: StrPath) -> Grid:
    """Read a sweep file. Top-level settings hold for all cells, and `grid` lists those that vary.

    It may also be a list of such grids, whose cells are put together. `first_stage` describes
    a classifier for the cells that say `frozen: first_stage`, or for all if none speaks of that.
    """
    content = read_yaml(path)
    grids = _listed(content.pop("grid", None))
    runs, slurm = content.pop("runs", None), content.pop("slurm", {})
    if not all(isinstance(grid, Mapping) for grid in grids) or not isinstance(slurm, dict):
        raise InputError(
            f"{path} needs a key 'grid' with a list of values under each setting, as in "
            "'grid: {alpha: [0, 1], seed: [0, 1, 2]}'. 'slurm', if there, is a mapping too."
        )
    first = content.pop(FIRST_STAGE, None)
    if not isinstance(first, dict | None):
        raise InputError(f"In {path}, {FIRST_STAGE} must hold settings, as in {{epochs: 20}}.")
    if first is not None and not any("frozen" in each for each in (content, *grids)):
        content["frozen"] = FIRST_STAGE
    for name in (*content, *(first or ())):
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
            if (cell.shared | cell.own).get("frozen") == FIRST_STAGE and first is not None:
                cell = replace(cell, first_stage=_first_stage(cell, first))
            cells.setdefault(str(cell), cell)
    return Grid(list(cells.values()), runs, slurm)


def _first_stage(cell: Cell, given: dict[str, Any]) -> dict[str, Any]:
    """A first stage's settings: the cell's data and seed, and the experts if all share them."""

    def some(settings: dict[str, Any], *names: str) -> dict[str, Any]:
        named = {setting_name(name): value for name, value in settings.items()}
        return {name: value for name, value in named.items() if name.partition(".")[0] in names}

    shared = some(cell.shared, *_OF_THE_DATA, *HARDWARE, "experts")
    if some(cell.own, "experts"):
        shared = some(shared, *_OF_THE_DATA, *HARDWARE) | {"experts": []}
    own = {setting_name(name): value for name, value in given.items()}
    return shared | own | some(cell.own, *_OF_THE_DATA)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _values(name: str, values: Any) -> list[Any]:
    """The values of one axis. For experts, an inner list is a team."""
    if setting_name(name) not in PARTS:
        return _listed(values)
    if isinstance(values, Mapping) and "name" not in values:
        values = [{part: params} for part, params in values.items()]
    spanned: list[Any] = []
    for value in _listed(values):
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
    options = map(_listed, (*spec.first, *spec.params.values()))
    n = len(spec.first)
    return [
        str(specs.Spec(spec.name, chosen[:n], dict(zip(spec.params, chosen[n:], strict=True))))
        for chosen in itertools.product(*options)
    ]
