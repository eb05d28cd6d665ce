"""One cell, in a worker: skipped if it is finished, resumed if it was stopped, or else trained."""

import itertools
import logging
import sys
import traceback
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from l2d.core.errors import InputError
from l2d.core.progress import log
from l2d.runs import writing
from l2d.runs.folder import RunFolder, is_finished, read_header
from l2d.sweeps.grid import Cell, Result, result
from l2d.training.job import Job
from l2d.training.plan import make_plan

_FIRST_STAGES = ".first-stages"  # Hidden, so that a comparison shows the cells alone.


def run_cell(cell: Cell, runs: Path, hardware: dict[str, Any], wait: bool) -> Result:
    """Run a cell, with a fault as its result. Without `wait`, one held elsewhere is "busy"."""
    warnings = BufferingHandler(sys.maxsize)  # The sweep shows them, once each.
    warnings.setLevel(logging.WARNING)
    log.addHandler(warnings)
    try:
        # The worker's own GPU beats the file's `device: cuda`; the file's threads beat its share.
        device = {name: value for name, value in hardware.items() if name == "device"}
        frozen = {}
        if cell.first_stage is not None:
            first = Job(make_plan(hardware, cell.first_stage, device))
            # The path is part of what a run is, so it is spelled one way however `runs` was given.
            frozen["frozen"] = _from_here(_complete(first, runs / _FIRST_STAGES, wait)[1])
        job = Job(make_plan(hardware, cell.shared, device, cell.own, frozen))
        state, path = _complete(job, runs, wait)
        messages = [record.getMessage() for record in warnings.buffer]
        return result(cell, state, run=str(path)) | {"warnings": messages}
    except writing.Busy:
        return result(cell, "busy")
    except (InputError, MemoryError) as error:
        return result(cell, "failed", error=str(error) or type(error).__name__)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
        return result(cell, "failed", error=cause)
    finally:
        log.removeHandler(warnings)


def _from_here(path: Path) -> str:
    path = path.resolve()
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _complete(job: Job, runs: Path, wait: bool) -> tuple[str, Path]:
    for number in itertools.count(1):
        path = job.identity.folder(runs, number)
        with writing.claimed(path, wait):
            if not path.exists():
                job.start(path)
                job.run(path)
                return "trained", path
            try:
                read_header(path)
                if is_finished(path):
                    return "skipped", RunFolder(path).path
            except InputError as error:
                log.warning(f"{error} It is left as it is, and the cell gets a new folder.")
                continue
            job.run(path)
            return "resumed", path
    raise AssertionError("unreachable")
