"""A JSON array or JSON Lines as a table: nested fields get dotted names, and reviews get rows."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.files import cannot_write, read_text
from l2d.data.names import key
from l2d.tables.exports.reading import export_columns, open_export
from l2d.tables.loading import Database, kind_of, load_columns, load_select, quoted

# Every record counts for the types, and objects with many or rare fields stay objects.
_SURVEY = "sample_size=-1, map_inference_threshold=-1, field_appearance_threshold=0"


class _Field(NamedTuple):
    """A column's name, the SQL that gives it, and its DuckDB type."""

    name: str
    sql: str
    type: Any


def is_json(path: Path) -> bool:
    return Path(path.name.lower().removesuffix(".gz")).suffix in (".json", ".jsonl", ".ndjson")


def load_json(
    database: Database, path: Path, wanted: Sequence[str]
) -> tuple[list[str], np.ndarray]:
    """Returns the header, and the record that each row came from.

    A list of objects gives a row for each item if a `wanted` column lies in it, or is left out.
    """
    text = read_text(path)
    if export := open_export(path, text, wanted):
        columns, origins = export_columns(export)
        if columns:
            load_columns(database, list(columns.values()))
            return list(columns), origins
    _read_records(database, path, text)
    records = database.table("records")
    fields = list(_flattened("", "", zip(records.columns, records.types, strict=True)))
    lists = [each for each in fields if each.type.id == "list" and each.type.child.id == "struct"]
    fields = [each for each in fields if each not in lists]
    named = [each for each in lists if any(key(n).startswith(f"{key(each.name)}.") for n in wanted)]
    if len(named) > 1:
        raise InputError(
            f"In {path}, {listing(each.name for each in named)} are lists, and only one can give "
            "the rows. Name columns from one of them."
        )
    source = '(SELECT *, rowid AS "(record)", 0 AS "(place)" FROM records)'
    for each in named:
        items = f"CASE WHEN len({each.sql}) > 0 THEN {each.sql} ELSE [NULL] END"
        more = f'unnest({items}) AS "(item)", generate_subscripts({items}, 1) AS "(place)"'
        source = f'(SELECT *, rowid AS "(record)", {more} FROM records)'
        fields += _flattened(f"{each.name}.", '"(item)".', each.type.child.children)
    source += ' ORDER BY "(record)", "(place)"'
    for each in fields:
        if each.type.id == "list" and key(each.name) in map(key, wanted):
            _refuse_several(database, path, each, source)
    if not fields:
        raise InputError(f"{path} holds only lists. Make it a list of objects, one for each case.")
    cells = [f"{_cell(each)} AS c{i}" for i, each in enumerate(fields)]
    load_select(database, f"(SELECT {', '.join(cells)} FROM {source})")
    (origins,) = database.execute(f'SELECT "(record)" FROM {source}').fetchnumpy().values()
    database.execute("DROP TABLE records")
    return [each.name for each in fields], origins


def _read_records(database: Database, path: Path, text: str) -> None:
    """The table `records`. Text stays text, however much it looks like a date or an identifier."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "records.json")
        try:
            copy.write_bytes(text.encode())
            found = database.sql(f"FROM read_json({quoted(copy)}, records=true, {_SURVEY})")
            types = zip(found.columns, found.types, strict=True)
            columns = ", ".join(f"{quoted(name)}: {quoted(_as_given(own))}" for name, own in types)
            source = (
                f"read_json({quoted(copy)}, records=true, format='auto', columns={{{columns}}})"
            )
            database.execute(f"CREATE TABLE records AS FROM {source}")
        except OSError as error:
            raise cannot_write(copy, error) from error
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0].replace(str(copy), path.name)
            raise InputError(
                f"{path} does not open as JSON ({cause.partition('. Try')[0].strip('. ')}). "
                "It must be a list of objects, or have one object on each line."
            ) from error


def _as_given(sql_type: Any) -> str:
    if sql_type.id == "struct":
        return (
            f"STRUCT({', '.join(f'{_name(n)} {_as_given(own)}' for n, own in sql_type.children)})"
        )
    if sql_type.id == "list":
        return f"{_as_given(sql_type.child)}[]"
    return str(sql_type) if kind_of(sql_type) in ("float", "whole") else "VARCHAR"


def _flattened(prefix: str, within: str, children: Any) -> Iterator[_Field]:
    for name, sql_type in children:
        field = _Field(prefix + name, within + _name(name), sql_type)
        if sql_type.id == "struct":
            yield from _flattened(f"{field.name}.", f"{field.sql}.", sql_type.children)
        else:
            yield field


def _cell(field: _Field) -> str:
    """A list of one value is that value."""
    is_list = field.type.id == "list"
    return f"array_to_string({field.sql}, ', ')" if is_list else field.sql


def _refuse_several(database: Database, path: Path, field: _Field, source: str) -> None:
    several = f'SELECT min("(record)") FROM (FROM {source}) WHERE len({field.sql}) > 1'
    if (record := database.execute(several).fetchall()[0][0]) is not None:
        raise InputError(
            f"{path}, record {record + 1}: {field.name} holds several values, and a case has one "
            "label and one answer from each expert. Keep one, or train a run for each."
        )


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
