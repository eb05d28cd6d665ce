"""Recognising an export, and making columns of it or of one live task."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import Json
from l2d.data.names import key
from l2d.tables.exports.argilla import Argilla
from l2d.tables.exports.export import ONE_CHOICE, Export
from l2d.tables.exports.harness import Harness
from l2d.tables.exports.label_studio import LabelStudio
from l2d.tables.exports.prodigy import Prodigy
from l2d.tables.json_records import TOO_DEEP, JsonFile, is_too_deep

_TOOLS: tuple[type[Export], ...] = (LabelStudio, Argilla, Harness, Prodigy)
_OF_ANSWERS = re.compile(r"^annotations\.|^responses\.|\.responses(\.users)?$")


def open_export(file: JsonFile, named: Iterable[str]) -> Export | None:
    """None for any other JSON."""
    first = next(iter(file), {})
    if not (tools := [tool for tool in _TOOLS if tool.is_task(first)]):
        return None
    records = list(file)
    for export in (tool(file.path, records, named) for tool in tools):
        with well_formed(export.path, export.tool):
            if export.fits():
                return export
    return None


@contextmanager
def well_formed(source: object, tool: str) -> Iterator[None]:
    """Turn a field that is missing or of another type into a message."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        cause = f"a field {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{source} looks like {tool}'s, but is not laid out as that writes it ({cause}). "
            "Export it again."
        ) from error


def export_columns(export: Export) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The inputs and the named columns, and the record that each row came from.

    A case has a row for each review if a column of the reviews is named.
    """
    with well_formed(export.path, export.tool):
        cases = list(export.read())
    of_reviews = {name for _, _, reviews in cases for review in reviews for name in review}
    by_review = export.named & set(map(key, of_reviews))
    rows = [(i, case, r) for i, case, reviews in cases for r in (by_review and reviews) or [{}]]
    found = dict.fromkeys(name for _, case, review in rows for name in (*case, *review))
    columns = {}
    for name in (name for name in found if key(name) in export.named or export.is_input(name)):
        cells = [(place, review.get(name, case.get(name))) for place, case, review in rows]
        if key(name) in export.named or not any(isinstance(cell, list) for _, cell in cells):
            columns[name] = np.array([_single(export, name, *each) for each in cells], object)
    if not of_reviews:  # A file of new tasks lacks answers, and not their columns.
        unanswered = sorted(filter(_OF_ANSWERS.search, export.named))
        columns = dict.fromkeys(unanswered, np.full(len(rows), None)) | columns
    return columns, np.array([place for place, _, _ in rows])


def task_fields(task: Mapping[str, Any], read: Collection[str]) -> Mapping[str, Any]:
    """A tool's live task by dotted names, without the lists whose keys are not in `read`."""
    if (tool := next((each for each in _TOOLS if each.is_task(task)), None)) is None:
        return task
    if is_too_deep(task):
        raise InputError(f"A case {TOO_DEEP}")
    with well_formed("A case", tool.tool):
        found = tool.fields(task)
    fields: Json = {}
    for name, value in found.items():
        if not isinstance(value, list):
            fields[name] = value
        elif key(name) in read:
            fields[name] = value[0] if len(value) == 1 else value or None
    return fields


def _single(export: Export, name: str, place: int, cell: Any) -> Any:
    """A list of one value is that value. Half an emoji, where a browser cut a text, is a ?."""
    values = cell if isinstance(cell, list) else [cell]
    if len(values) > 1 or any(isinstance(each, dict | list) for each in values):
        raise InputError(
            f"{export.path}, record {place + 1}: {name} holds several values or spans. "
            f"{ONE_CHOICE} Ask a question with a single choice, and train a run for each."
        )
    value = values[0] if values else None
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
