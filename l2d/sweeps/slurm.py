"""A sweep as Slurm job arrays, with a task for each cell."""

import json
import re
import shutil
import subprocess
import time
import uuid
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from l2d.core.errors import InputError, import_extra
from l2d.core.files import write_whole
from l2d.core.progress import log
from l2d.runs.folder import is_finished
from l2d.sweeps.grid import Cell, Result, result

_SECONDS_BETWEEN_LOOKS = 2
_LOOKS_BETWEEN_QUERIES = 10
_SECONDS_FOR_LATE_FILES = 90  # By default, NFS may show a folder as it was 60 s ago.
_MOST_REQUEUES = 10
_USUAL_ARRAY_SIZE = 1000


def run_on_slurm(
    cells: Sequence[Cell], runs: Path, options: dict[str, Any], workers: int | None
) -> Generator[tuple[int, Result], None, None]:
    """Yield each cell's position and result as it ends. `options` are submitit's for Slurm.

    Results are read from the runs folder, since without accounting Slurm forgets ended jobs.
    """
    arrays = _Arrays(cells, runs.resolve(), _parameters(options, workers))
    arrays.submit()
    pending, looks = {_report_name(position): position for position in range(len(cells))}, 0
    while pending:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        looks += 1
        if looks % _LOOKS_BETWEEN_QUERIES == 0:
            arrays.update()
        written = {path.name for path in arrays.reports.iterdir()}
        for name, position in list(pending.items()):
            outcome = _read(arrays.reports / name) if name in written else None
            if (outcome and _is_visible(outcome)) or arrays.is_overdue(position):
                del pending[name]
                cause = f"Its job ended early; see {arrays.logs[position]}."
                yield position, outcome or result(cells[position], "failed", error=cause)


def _parameters(options: dict[str, Any], workers: int | None) -> dict[str, Any]:
    parameters = {"job_name": "l2d", "time": 720} | options
    if workers:
        parameters["array_parallelism"] = workers
    flags: dict[str, Any] = {"requeue": True}  # On some clusters that is not the default.
    if isinstance(parameters["time"], str):
        # As it requeues, submitit does sums with `time`, so "2-00:00" must go straight to Slurm.
        flags["time"], parameters["time"] = parameters["time"], 0
    extra = options.get("additional_parameters") or {}
    if not isinstance(extra, dict):
        raise InputError("Under 'slurm', additional_parameters must map sbatch's flags to values.")
    return parameters | {"additional_parameters": flags | extra}


class _Arrays:
    """A sweep's job arrays: those still to submit, those in the queue, and those that ended."""

    def __init__(self, cells: Sequence[Cell], runs: Path, parameters: dict[str, Any]) -> None:
        self._submitit = import_extra("submitit", "slurm")
        if not shutil.which("sbatch"):
            raise InputError(
                "There is no sbatch here. Run this on a login node, or leave out --slurm."
            )
        self._cells, self._runs, self._parameters = cells, runs, parameters
        self._folder = runs / ".slurm" / uuid.uuid4().hex[:8]
        self.reports = self._folder / "reports"
        self.logs: dict[int, Path] = {}
        positions, size = range(len(cells)), _largest_array()
        self._unsent = deque(positions[start : start + size] for start in positions[::size])
        self._queued: dict[str, range] = {}
        self._deadlines: dict[int, float] = {}

    def submit(self) -> None:
        """Submit the arrays that Slurm takes now. It may limit the jobs that one user queues."""
        while self._unsent:
            try:
                array = self._submit(self._unsent[0])
            except (ValueError, self._submitit.core.utils.FailedJobError) as error:
                cause = str(error).strip().partition("\n")[0]
                if not self._queued:
                    raise InputError(
                        f"Slurm did not take the jobs ({cause}). Check the file's 'slurm'."
                    ) from error
                log.warning(
                    f"Slurm takes no more jobs for now ({cause}). Keep this running, and it "
                    f"submits the other {sum(map(len, self._unsent)):,} cells as jobs end."
                )
                return
            self._queued[array] = self._unsent.popleft()
            log.info(
                f"Submitted Slurm job {array}. It goes on if you stop this; "
                f"its logs are in {self._folder}"
            )

    def update(self) -> None:
        """Note the arrays that have left the queue, and submit others in their place."""
        ended = list(filter(_has_ended, self._queued))
        deadline = time.monotonic() + _SECONDS_FOR_LATE_FILES
        for array in ended:
            self._deadlines |= dict.fromkeys(self._queued.pop(array), deadline)
        if ended:
            self.submit()

    def is_overdue(self, position: int) -> bool:
        """Whether this cell's job ended so long ago that its files would be visible by now."""
        return position in self._deadlines and time.monotonic() > self._deadlines[position]

    def _submit(self, positions: range) -> str:
        executor = self._submitit.SlurmExecutor(self._folder, max_num_timeout=_MOST_REQUEUES)
        executor.update_parameters(**self._parameters)
        if self._queued and "array_parallelism" in self._parameters:
            # Slurm limits each array by itself, so they take turns.
            executor.update_parameters(dependency=f"afterany:{list(self._queued)[-1]}")
        self.reports.mkdir(parents=True, exist_ok=True)
        cells = [self._cells[position] for position in positions]
        reports = [self.reports / _report_name(position) for position in positions]
        jobs = executor.map_array(_Task(self._runs), cells, reports)
        self.logs |= {p: job.paths.stderr for p, job in zip(positions, jobs, strict=True)}
        return jobs[0].job_id.partition("_")[0]


class _Task:
    """What runs on a node."""

    def __init__(self, runs: Path) -> None:
        self.runs = runs

    def __call__(self, cell: Cell, report: Path) -> None:
        from l2d.sweeps.cell import run_cell

        write_whole(report, json.dumps(run_cell(cell, self.runs, {}, wait=True)))

    def checkpoint(self, cell: Cell, report: Path) -> Any:
        """What submitit requeues at the time limit: the same call, as a stopped cell resumes."""
        return import_extra("submitit", "slurm").helpers.DelayedSubmission(self, cell, report)


def _report_name(position: int) -> str:
    return f"cell-{position}.json"


def _read(report: Path) -> Result | None:
    """A cell's result, or None. A shared file system may show a file's name before its content."""
    with suppress(OSError, ValueError):
        return json.loads(report.read_bytes())
    return None


def _is_visible(outcome: Result) -> bool:
    """Whether the run that a node finished can be opened from here."""
    return outcome["run"] is None or is_finished(Path(outcome["run"]))


def _largest_array() -> int:
    """The most tasks that this cluster allows in an array. Where that is 0, jobs go one by one."""
    config = ""
    with suppress(OSError):
        asked = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
        config = asked.stdout
    limits = re.findall(r"\b(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", config)
    return max(1, min(map(int, limits), default=_USUAL_ARRAY_SIZE))


def _has_ended(array: str) -> bool:
    command = ["squeue", "--noheader", "--jobs", array]
    listed = subprocess.run(command, capture_output=True, text=True)
    answered = not listed.returncode or "Invalid job id" in listed.stderr
    return answered and not listed.stdout.strip()
