"""A sweep as a Slurm job array, with a task for each cell."""

import json
import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from l2d.base.errors import InputError, import_extra
from l2d.base.files import write_whole
from l2d.base.progress import log
from l2d.sweeps.grid import Cell, Result, result

_SECONDS_BETWEEN_LOOKS = 2
_LOOKS_BETWEEN_QUERIES = 10


def run_on_slurm(
    cells: Sequence[Cell], runs: Path, options: dict[str, Any], workers: int | None
) -> Iterator[tuple[int, Result]]:
    """Yield each cell's position and result as it ends. `options` are submitit's for Slurm.

    Results are read from the runs folder, since without accounting Slurm forgets ended jobs.
    """
    submitit = import_extra("submitit", "slurm")
    if not shutil.which("sbatch"):
        raise InputError("There is no sbatch here. Run this on a login node, or leave out --slurm.")
    folder = runs.resolve() / ".slurm" / uuid.uuid4().hex[:8]
    executor = submitit.SlurmExecutor(folder=folder)
    limit = {"array_parallelism": workers} if workers else {}
    reports = [folder / f"cell-{position}.json" for position in range(len(cells))]
    try:
        executor.update_parameters(**({"job_name": "l2d", "time": 720} | options | limit))
        jobs = executor.map_array(_task, cells, [runs.resolve()] * len(cells), reports)
    except (ValueError, submitit.core.utils.FailedJobError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Slurm did not take the jobs ({cause}). Check the file's 'slurm'."
        ) from error
    array = jobs[0].job_id.partition("_")[0]
    log.info(f"Submitted Slurm job {array}. It goes on if you stop this; its logs are in {folder}")
    pending, looks = dict(enumerate(reports)), 0
    while pending:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        looks += 1
        over = looks % _LOOKS_BETWEEN_QUERIES == 0 and _has_ended(array)
        for position, report in list(pending.items()):
            if report.exists():
                yield position, json.loads(pending.pop(position).read_bytes())
            elif over:
                del pending[position]
                cause = f"Its job ended early; see {jobs[position].paths.stderr}."
                yield position, result(cells[position], "failed", error=cause)


def _task(cell: Cell, runs: Path, report: Path) -> None:
    from l2d.sweeps.cell import run_cell

    write_whole(report, json.dumps(run_cell(cell, runs, {}, wait=True)))


def _has_ended(array: str) -> bool:
    listed = subprocess.run(
        ["squeue", "--noheader", "--jobs", array], capture_output=True, text=True
    )
    return not listed.stdout.strip() and (
        not listed.returncode or "Invalid job id" in listed.stderr
    )
