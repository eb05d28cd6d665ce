"""The objects of a JSON array or of JSON Lines, one at a time and within limits."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from l2d.core.errors import InputError
from l2d.core.files import Json, read_text

MOST_BYTES, MOST_LEVELS = 1_000_000_000, 64
TOO_DEEP = f"is nested more than {MOST_LEVELS} levels deep. Flatten it, or leave that field out."

_SPACE = re.compile(r"\s*")
_LAYOUT = "It must be a list of objects, or have one object on each line."


def is_json(path: Path) -> bool:
    return Path(path.name.lower().removesuffix(".gz")).suffix in (".json", ".jsonl", ".ndjson")


def is_too_deep(value: Any) -> bool:
    """Whether objects and lists lie in each other more than `MOST_LEVELS` deep."""
    level = [value]
    for _ in range(MOST_LEVELS):
        inner = (each.values() if isinstance(each, Mapping) else each for each in level)
        if not (level := [v for each in inner for v in each if isinstance(v, dict | list)]):
            return False
    return True


class JsonFile:
    """Iterates over a file's records. A fault is raised when its record is reached."""

    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path, MOST_BYTES)
        self._decoder = json.JSONDecoder(object_pairs_hook=_once_each)

    def __iter__(self) -> Iterator[Json]:
        text, at = self._text, self._after_space(0)
        if at == len(text):
            raise InputError(f"{self.path} is empty. {_LAYOUT}")
        if text[at] != "[":
            while at < len(text):
                record, at = self._record(at)
                yield record
            return
        at = self._after_space(at + 1)
        while not text.startswith("]", at):
            record, at = self._record(at)
            yield record
            if text.startswith(",", at):
                at = self._after_space(at + 1)
            elif not text.startswith("]", at):
                raise self._broken(at, "Expecting ',' or ']'")
        if (at := self._after_space(at + 1)) < len(text):
            raise self._broken(at, "More follows the list")

    def _record(self, start: int) -> tuple[Json, int]:
        """The object that begins here, and the place of whatever follows it."""
        text = self._text
        try:
            record, end = self._decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise self._broken(error.pos, error.msg.removesuffix(" at")) from error
        except ValueError as error:
            raise self._broken(start, str(error).partition(":")[0]) from error
        except RecursionError as error:
            raise InputError(f"{self._where(start)}: the record {TOO_DEEP}") from error
        if not isinstance(record, dict):
            raise InputError(f"{self._where(start)}: this is no object. {_LAYOUT}")
        brackets = text.count("{", start, end) + text.count("[", start, end)
        if brackets > MOST_LEVELS and is_too_deep(record):
            raise InputError(f"{self._where(start)}: the record {TOO_DEEP}")
        return record, self._after_space(end)

    def _after_space(self, at: int) -> int:
        space = _SPACE.match(self._text, at)
        return space.end() if space else at

    def _where(self, at: int) -> str:
        line = self._text.count("\n", 0, at) + 1
        return f"{self.path}, line {line}"

    def _broken(self, at: int, cause: str) -> InputError:
        return InputError(
            f"{self._where(at)}, does not open as JSON ({cause}). If the file was cut off, export "
            f"it again. {_LAYOUT}"
        )


def _once_each(pairs: list[tuple[str, Any]]) -> Json:
    if len(fields := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        twice = next(name for name, own in zip(names, [*fields, None], strict=False) if name != own)
        raise ValueError(f"An object has the field {twice!r} twice")
    return fields
