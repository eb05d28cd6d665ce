"""Writing files whole or not at all, and reading the text of users' files."""

import glob
import gzip
import hashlib
import io
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from l2d.core.errors import InputError
from l2d.core.progress import log

Json = dict[str, Any]
StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only once the block has written all of it."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error


def write_whole(path: Path, content: bytes | str) -> None:
    """Write a file atomically. Text is written as UTF-8."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def check_output(path: Path, inputs: Iterable[Any], suffixes: Sequence[str]) -> None:
    """Refuse an output that cannot be written, or that would replace an input."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        endings = " or ".join(suffixes)
        raise InputError(f"Cannot write {path}. Give a file name that ends in {endings}.")
    for source in (Path(file) for each in inputs for file in files_of(each)):
        if source.is_dir() and source.resolve() in path.resolve().parents:
            raise InputError(
                f"{path} lies in the run {source}, which stays as it is. Write elsewhere."
            )
        if source.exists() and path.exists() and path.samefile(source):
            raise InputError(f"{path} is one of the inputs. Give the output another name.")


def cannot_write(path: Path, error: Exception) -> InputError:
    """The error for a full disk or a read-only folder."""
    cause = getattr(error, "strerror", None) or error
    return InputError(f"Cannot write {path}: {cause}. Free some space or choose another folder.")


def sha256(path: Path) -> str:
    """The hex digest of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def existing_file(path: StrPath) -> Path:
    """`path`, once it is known to be a file."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    return Path(path)


def read_text(path: Path, most_bytes: int | None = None) -> str:
    """The text of a file, gzipped or not, with a line feed for every kind of line end."""
    from bs4 import UnicodeDammit

    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if most_bytes is not None:
                _check_size(file, path, most_bytes)
            content = file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} does not unpack ({error}). Compress it again.") from error
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if not (decoded.original_encoding or "utf").startswith("utf"):
        log.warning(
            f"{path} is not Unicode, and is read as {decoded.original_encoding}. "
            "If its letters come out wrong, save it as UTF-8."
        )
    return (decoded.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")


def _check_size(file: io.BufferedIOBase, path: Path, most_bytes: int) -> None:
    """It looks past the limit, and so keeps nothing of a file that is too large."""
    file.seek(most_bytes)
    if file.read(1):
        raise InputError(
            f"{path} holds more than {most_bytes:,} bytes, which is the limit for its format. "
            "Split it into several files, or save it as Parquet or CSV."
        )
    file.seek(0)


def read_yaml(path: StrPath) -> dict[str, Any]:
    """The mapping in a YAML file. 12:00:00 is text, where YAML 1.1 reads a number in base 60."""
    import yaml

    class Loader(yaml.SafeLoader):
        def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
            tag = super().resolve(kind, value, implicit)
            is_clock = tag.endswith((":int", ":float")) and ":" in value
            return self.DEFAULT_SCALAR_TAG if is_clock else tag

    try:
        content = yaml.load(read_text(existing_file(path)), Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold lines of the form 'key: value'.")
    return {str(key): value for key, value in (content or {}).items()}


def data_folder() -> Path:
    """Where data sets and cached features live.

    Returns the folder that the variable `L2D_DATA` names, or else one in the user's cache.

    >>> l2d.data_folder().is_absolute()
    True
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("L2D_DATA") or cache / "l2d").expanduser()


def files_of(source: Any) -> list[str]:
    """The paths that a setting names: one, a list, or a pattern such as logs/*.csv."""
    paths = []
    for each in source if isinstance(source, list | tuple) else [source]:
        if isinstance(each, str | os.PathLike):
            path = os.fspath(each)
            is_pattern = "*" in path and not Path(path).exists()
            paths += (is_pattern and sorted(glob.glob(path))) or [path]  # noqa: PTH207
    return paths


def short_name(source: str | list[str]) -> str:
    """A file's name, or the first of several and their number."""
    if isinstance(source, str):
        return PurePath(source).name
    return f"{PurePath(source[0]).name} and {len(source) - 1} more"
