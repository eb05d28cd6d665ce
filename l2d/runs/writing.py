"""Making a run folder, holding it against other processes, and finishing it."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors.numpy

from l2d.core.errors import InputError
from l2d.core.files import cannot_write, write_whole
from l2d.runs import heldout, layout
from l2d.runs.folder import RunFolder
from l2d.runs.stored import Header, Results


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


def start(path: Path, header: Header, first_stage: RunFolder | None) -> None:
    """Make a claimed run's folder appear with its header in it, so that it can always resume."""
    scratch = path.with_name(f".{path.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        write_whole(scratch / layout.HEADER, _json({"format": layout.FORMAT, **asdict(header)}))
        for name, content in first_stage.contents() if first_stage else ():
            write_whole(scratch / layout.FIRST_STAGE / name, content)
        scratch.rename(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def checkpoint_of(path: Path) -> Path:
    """Where an unfinished run keeps its state."""
    return path / layout.CHECKPOINT


def finish(path: Path, results: Results) -> None:
    """Write the results, and then the manifest that says they are whole."""
    files = _files(results)
    for name, content in files.items():
        write_whole(path / name, content)
    listed = {
        name: {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in {layout.HEADER: (path / layout.HEADER).read_bytes(), **files}.items()
    }
    write_whole(path / layout.MANIFEST, _json({"format": layout.FORMAT, "files": listed}))
    for leftover in [path / layout.CHECKPOINT, *path.glob(".*.partial")]:
        leftover.unlink(missing_ok=True)


def _files(results: Results) -> dict[str, bytes]:
    model, names = results.model, {}
    arrays: heldout.Arrays = {}
    parts = {
        "evidence": heldout.pack_evidence(results.evidence),
        "test": heldout.pack(results.test),
    }
    if results.refit is not None:
        parts["refit"] = heldout.pack_evidence(results.refit)
    for part, (packed, named) in parts.items():
        arrays |= heldout.prefixed(part, packed)
        names[part] = named
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    files = {
        layout.MODEL: _json(vars(replace(model, weights=None, graphs=())), indent=None),
        layout.WEIGHTS: model.weights,
        **{layout.GRAPH.format(i): graph for i, graph in enumerate(model.graphs)},
        layout.HELDOUT: safetensors.numpy.save(tensors),
        layout.CASES: json.dumps({"training_ids": results.training_ids, **names}).encode(),
        layout.HISTORY: _json(results.history),
        layout.METRICS: _json(results.metrics),
    }
    return {name: content for name, content in files.items() if content is not None}


def _json(value: Any, indent: int | None = 1) -> bytes:
    return json.dumps(value, indent=indent, allow_nan=False, default=asdict).encode()
