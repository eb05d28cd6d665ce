"""`l2d.sweep`: every cell of a grid, each once."""

from pathlib import Path

from l2d.core.errors import InputError
from l2d.core.files import StrPath
from l2d.sweeps.finishing import finished
from l2d.sweeps.grid import Cell, Result, read_grid, result
from l2d.sweeps.slurm import run_on_slurm
from l2d.sweeps.workers import run_locally


def sweep(
    file: StrPath,
    *,
    workers: int | None = None,
    runs: StrPath | None = None,
    dry_run: bool = False,
    slurm: bool = False,
) -> list[Result]:
    """Train a run for each cell of a grid. One that fails does not stop the others.

    file: YAML with the settings that all cells share, and under `grid` those that vary.
    workers: how many cells run at once. By default, one for each GPU or core.
    runs: where the run folders go. By default the file's `runs`, or else ./runs.
    dry_run: only list the cells and check their settings.
    slurm: run the cells as Slurm job arrays.
    Returns each cell's `cell` (a label), `run` (a path), `error`, `warnings` and `state`:
    "trained", "resumed", "skipped", "failed", or "planned" in a dry run.

    >>> with open("grid.yaml", "w") as file:
    ...     print("{dataset: gaussians, grid: {seed: [0, 1]}}", file=file)
    >>> [each["cell"] for each in l2d.sweep("grid.yaml", dry_run=True)]
    ['seed=0', 'seed=1']
    """
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be 1 or more, not {workers}.")
    grid = read_grid(file)
    cells, folder = grid.cells, Path(runs or grid.runs or "runs")
    if dry_run:
        results = [result(cell, "planned") for cell in cells]
        for cell, planned in zip(cells, results, strict=True):
            try:
                _try_settings(cell)
            except InputError as error:
                planned.update(state="failed", error=str(error))
        return results
    if slurm:
        ending = run_on_slurm(cells, folder, grid.slurm, workers)
    else:
        ending = run_locally(cells, folder, workers)
    return finished(ending, len(cells), "Sweep")


def _try_settings(cell: Cell) -> None:
    from l2d.training.plan import make_plan

    if cell.first_stage is None:
        make_plan(cell.shared, cell.own)
    else:
        make_plan(cell.first_stage)
        make_plan(cell.shared, cell.own, {"frozen": None})
