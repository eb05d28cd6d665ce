"""Making a run folder, holding it against other processes, and finishing it."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from l2d.base.errors import InputError
from l2d.base.files import cannot_write, write_whole
from l2d.runs import layout
from l2d.runs.run import Run


class Busy(InputError):
    """Another process holds this run."""


@contextmanager
def claimed(path: Path, wait: bool = False) -> Iterator[None]:
    """Hold an OS lock on a run. It ends with the process, however that ends."""
    locks = path.resolve().parent / ".locks"
    lock = filelock.FileLock(locks / f"{path.resolve().name}.lock")
    try:
        locks.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=wait)
    except filelock.Timeout as error:
        raise Busy(f"Another process is training {path}. Wait for it, or stop it.") from error
    except OSError as error:
        raise cannot_write(path.parent, error) from error
    try:
        yield
    finally:
        lock.release()


def start(path: Path, header: Mapping[str, Any], first_stage: Run | None) -> None:
    """Make a claimed run's folder appear with its header in it, so that it can always resume."""
    scratch = path.with_name(f".{path.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        write_whole(scratch / layout.HEADER, as_json({"format": layout.FORMAT, **header}))
        if first_stage is not None:
            shutil.copytree(first_stage.path, scratch / layout.FIRST_STAGE)
        scratch.rename(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def finish(path: Path, files: Mapping[str, bytes]) -> Run:
    """Write the results, and then the manifest that says they are whole."""
    for name, content in files.items():
        write_whole(path / name, content)
    listed = {
        name: {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in {layout.HEADER: (path / layout.HEADER).read_bytes(), **files}.items()
    }
    write_whole(path / layout.MANIFEST, as_json({"format": layout.FORMAT, "files": listed}))
    for leftover in [path / layout.CHECKPOINT, *path.glob(".*.partial")]:
        leftover.unlink(missing_ok=True)
    return Run(path)


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()
