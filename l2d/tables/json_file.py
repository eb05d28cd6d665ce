"""A JSON array or JSON Lines as a table: nested fields get dotted names, and reviews get rows.

Each record is read by itself, so that no other record's types change its cells.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.files import Json
from l2d.data.names import key
from l2d.tables.exports.reading import export_columns, open_export
from l2d.tables.frames import cell_text
from l2d.tables.header import MAX_COLUMNS
from l2d.tables.json_records import JsonFile

MOST_CELLS = 200_000_000


def json_columns(path: Path, wanted: Sequence[str]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The columns, and the record that each row came from. A file with none has the `wanted`.

    A list of objects gives a row for each item if a `wanted` column lies in it, or is left out.
    """
    file = JsonFile(path)
    if export := open_export(file, wanted):
        found, places = export_columns(export)
        if found:
            return found, places
    reader, columns, origins = _Rows(wanted), dict[str, list[Any]](), list[int]()
    for place, record in enumerate(file):
        try:
            for row in reader.of(record):
                _append(columns, row, len(origins))
                origins.append(place)
        except ValueError as error:
            raise InputError(f"{path}, record {place + 1}: {error}") from error
    if not origins:
        columns = {name: [] for name in {key(name): name for name in wanted if name}.values()}
    # A null in the place of an object, or an empty list in that of objects, is no column.
    for name in reader.holders & columns.keys():
        if all(cell in (None, "") for cell in columns[name]):
            del columns[name]
    if not columns:
        raise InputError(f"{path} holds no single value. Give an object of those for each case.")
    arrays = {name: np.full(len(origins), None, object) for name in columns}
    for name, cells in columns.items():
        arrays[name][: len(cells)] = cells
    return arrays, np.array(origins, np.int64)


def _append(columns: dict[str, list[Any]], row: Json, n_rows: int) -> None:
    for name, cell in row.items():
        cells = columns.setdefault(name, [])
        if len(cells) < n_rows:
            cells += [None] * (n_rows - len(cells))
        cells.append(cell)
        if len(columns) > MAX_COLUMNS or len(columns) * n_rows >= MOST_CELLS:
            raise ValueError(
                f"the file has {len(columns):,} fields so far, and the limits are {MAX_COLUMNS:,} "
                f"columns and {MOST_CELLS:,} cells. Give all records the same few fields, and "
                "split a long file."
            )


class _Rows:
    """Makes rows of records. `holders` are the fields that have held objects."""

    def __init__(self, wanted: Sequence[str]) -> None:
        self._wanted = set(map(key, wanted))
        self._around = {name[:i] for name in self._wanted for i, c in enumerate(name) if c == "."}
        self._giving_rows: set[str] = set()
        self.holders: set[str] = set()

    def of(self, record: Json) -> Iterator[Json]:
        case: Json = {}
        for name, item in self._fill(case, record, "") or [("", None)]:
            row = dict(case)
            if isinstance(item, dict):
                self._fill(row, item, f"{name}.")
            elif item is not None:
                raise ValueError(f"{name} mixes objects with other values. Make each an object.")
            yield row

    def _fill(self, row: Json, fields: Json, prefix: str) -> list[tuple[str, Any]]:
        """Put the cells in the row. Returns the items that give rows, with their list's name."""
        items = []
        for own, value in fields.items():
            name = _valid(prefix + own)
            if isinstance(value, dict):
                self.holders.add(name)
                items += self._fill(row, value, f"{name}.")
            elif isinstance(value, list) and any(isinstance(each, dict) for each in value):
                self.holders.add(name)
                if key(name) in self._around:
                    self._check_only_list(name)
                    items += [(name, each) for each in value]
            elif name in row:
                raise ValueError(f"two fields have the name {name}. Rename one.")
            else:
                row[name] = self._cell(name, value)
        return items

    def _check_only_list(self, name: str) -> None:
        self._giving_rows.add(name)
        if len(self._giving_rows) > 1:
            raise ValueError(
                f"{listing(sorted(self._giving_rows))} are lists, and only one can give the rows. "
                "Name columns from one of them."
            )

    def _cell(self, name: str, value: Any) -> Any:
        """A list of one value is that value."""
        if isinstance(value, str):
            return _valid(value)
        if isinstance(value, bool):
            return str(value).lower()
        if not isinstance(value, list):
            return value
        values = [cell for each in value if (cell := self._cell(name, each)) is not None]
        if len(values) > 1 and key(name) in self._wanted:
            raise ValueError(
                f"{name} holds several values, and a case has one label and one answer from each "
                "expert. Keep one, or train a run for each."
            )
        return ", ".join(map(cell_text, values)) if len(values) > 1 else next(iter(values), None)


def _valid(text: str) -> str:
    """Half an emoji, where a browser cut a text, is a ?."""
    return text if text.isascii() else text.encode(errors="replace").decode()
