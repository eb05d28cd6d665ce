"""One pass over lazy inputs, which finds those that cannot be read and tells data sets apart."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from l2d.core import progress
from l2d.core.digests import digest
from l2d.core.errors import InputError, listing
from l2d.core.files import StrPath, data_folder, sha256, write_whole
from l2d.core.parts import loaders
from l2d.core.parts.reader import Reader, undisturbed

_FILES_AT_ONCE = 256


def of_items(
    reader: Reader, cuts: Sequence[np.ndarray], files: Sequence[StrPath] | None, processes: int
) -> str:
    """A digest of the files' bytes, which holds on any machine, or else of the inputs themselves.

    That of files is remembered until one of them changes its path, size or time.
    """
    form = f"{len(reader.items)} {reader.example.shape} {reader.example.dtype}"
    if files is None:
        return digest(form, _survey(reader, cuts, processes))
    try:
        note = data_folder() / "fingerprints" / digest(form, *map(_stamp, files))
    except OSError as error:
        raise _unreadable(error) from error
    with suppress(OSError):
        return note.read_text()
    _survey(reader, cuts, processes)
    some = [files[i : i + _FILES_AT_ONCE] for i in range(0, len(files), _FILES_AT_ONCE)]
    fingerprint = digest(form, *loaders.mapped(_contents, some, processes))
    with suppress(InputError):  # A data folder that is read-only costs only time.
        write_whole(note, fingerprint)
    return fingerprint


def _survey(reader: Reader, cuts: Sequence[np.ndarray], processes: int) -> str:
    """A digest of every input. All that cannot be read are named in one error."""
    digests, faults = [], dict[int, str]()
    with progress.meter("Checking the inputs", len(reader.items)) as meter:
        results = loaders.mapped(partial(_tried, reader), cuts, processes)
        for rows, (some, failed) in zip(cuts, results, strict=True):
            digests.append(some)
            faults |= failed
            meter.advance(len(rows))
    if faults:
        first, *others = faults
        more = f" {len(others):,} more cannot be read: {listing(map(reader.name, others))}."
        raise InputError(faults[first] + more * bool(others))
    return digest(*digests)


def _tried(reader: Reader, rows: np.ndarray) -> tuple[str, dict[int, str]]:
    running, faults = hashlib.sha256(), {}
    with undisturbed():
        for row in rows.tolist():
            try:
                running.update(reader.checked(row, None).tobytes())
            except InputError as error:
                faults[row] = str(error)
    return running.hexdigest(), faults


def _stamp(file: StrPath) -> str:
    status = (path := Path(file).absolute()).stat()
    # The time of the last change of status shows an edit that kept the time of modification.
    return ascii((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _contents(files: Sequence[StrPath]) -> str:
    try:
        return digest(*(sha256(Path(file)) for file in files))
    except OSError as error:
        raise _unreadable(error) from error


def _unreadable(error: OSError) -> InputError:
    return InputError(f"Cannot read {error.filename} ({error.strerror}). Replace or remove it.")
