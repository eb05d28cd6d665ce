"""Fetching a file into the data folder, whole or not at all."""

import hashlib
import os
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import urlopen

from l2d.core.errors import InputError
from l2d.core.files import StrPath, data_folder, replacing
from l2d.core.progress import meter


class _Failed(Exception):
    """The transfer went wrong. Not an OSError, which `replacing` would blame on the disk."""


def download(url: str, path: StrPath, *, checksum: str | None = None, timeout: float = 30) -> Path:
    """Fetch a file into the data folder, unless it is there already.

    url: its address. If `L2D_MIRROR` is set, the last part is fetched from that base URL instead.
    path: where it goes, within the data folder.
    checksum: "ALGORITHM:DIGEST", such as "sha256:9f86…". A file already there must match too.
    timeout: how many seconds the server may stay silent.
    Returns the file's full path.

    >>> l2d.download((example / "roster.csv").as_uri(), "mine/roster.csv").is_file()
    True
    """
    target = data_folder() / path
    if os.path.isfile(target):  # noqa: PTH113 (Path.is_file raises if the folder is unreadable)
        _check_copy(target, url, checksum)
        return target

    mirror = os.environ.get("L2D_MIRROR")
    name = urlsplit(url).path.rpartition("/")[2]
    source = f"{mirror.rstrip('/')}/{name}" if mirror else url
    try:
        with replacing(target) as scratch:
            with scratch.open("wb") as file:
                file.writelines(_chunks(source, f"Downloading {name}", timeout))
            if not _matches(scratch, checksum):
                raise _Failed("what arrived does not have the expected checksum")
    except _Failed as error:
        raise InputError(
            f"Cannot download {source}{' (L2D_MIRROR)' if mirror else ''}: {error}. "
            f"Try again, or fetch {url} yourself and save it as {target}"
        ) from error
    return target


def _chunks(url: str, title: str, timeout: float) -> Iterator[bytes]:
    try:
        with urlopen(url, timeout=timeout) as response:
            size = int(response.headers.get("Content-Length", 0))
            received = 0
            with meter(title, size or None) as shown:
                while chunk := response.read(1 << 16):
                    received += len(chunk)
                    shown.advance(len(chunk))
                    shown.show(f"{received / 1e6:.1f} MB")
                    yield chunk
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if type(error) is URLError else error
        if isinstance(cause, TimeoutError):
            cause = f"no answer for {timeout:g} s"
        raise _Failed(cause) from error
    if received < size:
        raise _Failed(f"the connection was cut after {received:,} of {size:,} bytes")


def _check_copy(path: Path, url: str, checksum: str | None) -> None:
    try:
        intact = _matches(path, checksum)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    if not intact:
        raise InputError(
            f"{path} is damaged: it does not have the expected checksum. "
            f"Delete it to have it downloaded again, or replace it with {url}"
        )


def _matches(path: Path, checksum: str | None) -> bool:
    if checksum is None:
        return True
    algorithm, _, digest = checksum.partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == digest.lower()
