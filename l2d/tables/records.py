"""Cases that come as JSON objects, given to the schema with no table in between."""

import contextlib
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import pydantic
from pydantic import Field, PlainValidator

from l2d.core.errors import InputError, suggestion
from l2d.core.files import Json
from l2d.data.cases import Cases, Column
from l2d.data.names import MISSING_WORDS, SPACE, key
from l2d.data.schema import Schema
from l2d.data.terms import Terms
from l2d.tables import numerals
from l2d.tables.exports.reading import task_fields
from l2d.tables.frames import cell_text, is_missing
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table

Model = TypeVar("Model", bound=pydantic.BaseModel)

ARRAY = "inputs"


class BadField(InputError):
    """One field of one case, answer or label. The message has the cause and the fix."""

    def __init__(self, case: str | None, field: str, message: str) -> None:
        super().__init__(f"{'A case' if case is None else f'Case {case!r}'}, {field}: {message}")
        self.case, self.field = case, field


def plain(value: Any) -> Any:
    """A single value as JSON holds it, with None for a missing one."""
    if type(value) in (float, int) and abs(value) < 1e300:
        return value
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str):
        if not value.isascii() and value.encode(errors="replace").decode() != value:
            raise ValueError("it holds half a surrogate pair. Send valid Unicode.")
        return value
    if value is None or is_missing(value):
        return None
    if isinstance(value, numbers.Real):
        if not abs(value) < 1e300:  # type: ignore[operator]
            raise ValueError("it is too large. Send a finite number, or null if it is missing.")
        return value if isinstance(value, int) else float(value)
    if hasattr(value, "isoformat") or isinstance(value, Path | numbers.Number):
        return str(value)
    raise ValueError("it is no single value. Send a number, text, true, false or null.")


def word_of(value: Any) -> str:
    """A single value as a table's cell would spell it."""
    return cell_text(plain(value)).strip(SPACE)


def number_of(value: Any, missing: Sequence[str] = ()) -> float | None:
    """A single value as a number, with an open mark taken as decimal, or None if it is missing."""
    if type(cell := plain(value)) in (float, int):
        return cell
    if (word := word_of(cell)) in ("", *MISSING_WORDS):
        return None
    if math.isfinite(number := numerals.parse(word)[1]):
        return number
    if key(word) in map(key, missing):
        return None
    raise ValueError(f"{cell!r:.60} is no number. Send one, or null if it is missing.")


Cell = Annotated[Any, PlainValidator(plain, json_schema_input_type=str | float | bool | None)]
Word = Annotated[str, PlainValidator(word_of, json_schema_input_type=str | float | bool | None)]


def validated(model: type[Model], case: str | None, fields: Any) -> Model:
    """The model's first complaint is raised as a `BadField`."""
    try:
        return model.model_validate(fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "model_type":
            raise InputError(
                f"{fields!r:.60} is no object. Send one, with named fields."
            ) from error
        field = str(next(reversed(first["loc"]), "a field's name"))
        message = str(first.get("ctx", {}).get("error", f"{first['msg'].lower()}. Send that."))
        if first["type"] == "missing":
            known = {each.alias or name for name, each in model.model_fields.items()}
            near = suggestion(field, [str(name) for name in fields if name not in known])
            advice = f" The case has {near.removeprefix('Did you mean ')[:-1]}." if near else ""
            message = f"it is missing.{advice} Send it, with null for a missing value."
        raise BadField(case, field, message) from error


class _Case(pydantic.BaseModel, extra="allow"):
    """The fields that the run reads. Any others are stored for the next log."""

    __pydantic_extra__: dict[Word, Cell]


class Parser:
    """Reads JSON objects by a schema and its terms. `model` describes such an object."""

    def __init__(self, schema: Schema, terms: Terms, decimal: str, missing: Sequence[str]) -> None:
        self._schema, self._terms, self._decimal = schema, terms, decimal
        self._numbers = schema.number_columns(terms)
        types: Json = dict.fromkeys(schema.word_columns(terms), Word)
        for name in self._numbers:
            check = partial(_checked_number, missing=(*schema.missing.get(name, ()), *missing))
            number = PlainValidator(check, json_schema_input_type=float | str | None)
            types[name] = Annotated[Any, number]
        if schema.shape is not None:
            array: Any = float
            for size in reversed(schema.shape):
                array = pydantic.conlist(array, min_length=size, max_length=size)
            check_array = PlainValidator(partial(_checked_array, shape=schema.shape), array)
            types = {ARRAY: Annotated[Any, check_array]}
        # A column may have any name, and a field of a model may not.
        self._spelled = {key(name): name for name in types}
        self._nested = {name[:i] for name in self._spelled for i, c in enumerate(name) if c == "."}
        self._fields = {f"field {i}": name for i, name in enumerate(self._spelled.values())}
        fields: Json = {f: (types[name], Field(alias=name)) for f, name in self._fields.items()}
        self.model = pydantic.create_model("Case", __base__=_Case, **fields)

    def check(self, case: str, fields: Mapping[Any, Any]) -> Json:
        """A case's fields as they are stored: plain JSON, in which each number has one reading."""
        fields = task_fields(fields, self._spelled)
        fields = dict(self._flattened(fields)) if self._nested else fields
        spelled = {n: own for n in fields if (own := self._spelled.get(key(n), n)) not in fields}
        found = validated(self.model, case, {spelled.get(n, n): v for n, v in fields.items()})
        cells = {name: vars(found)[field] for field, name in self._fields.items()}
        texts = (name for name in self._numbers if type(cells.get(name)) is str)
        for name in [n for n in texts if numerals.parse(cells[n])[0] >= numerals.OPEN_POINT]:
            cells[name] = self._settled(case, name, cells)
        return cells | (found.model_extra or {})

    def cases(self, records: Mapping[str, Json]) -> Cases:
        """From checked fields, by id."""
        ids, inputs = Column(np.arange(len(records)), list(records)), None
        if self._schema.shape is None:
            cases = self._schema.read(_Records(records, self._spelled), self._terms)
            return Cases(cases.rows, None, cases.numbers, cases.texts, ids=ids)
        inputs = np.array([each[ARRAY] for each in records.values()])
        if inputs.ndim == 4 and inputs.dtype.kind == "i":
            inputs = inputs.clip(0, 255).astype(np.uint8)
        return Cases(ids.codes, inputs, ids=ids)

    def _flattened(self, fields: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        """Objects that hold columns of the run's get dotted names, as they do in a JSON file."""
        for own, value in fields.items():
            name = f"{prefix}{own}"
            if key(name) in self._nested and isinstance(value, Mapping):
                yield from self._flattened(value, f"{name}.")
            else:
                yield name, value

    def _settled(self, case: str, name: str, cells: Json) -> float:
        """A cell such as 1,234 is read as in a table of this one case."""
        if self._decimal == "auto" and "," not in cells[name]:
            return numerals.parse(cells[name])[1]  # The same, without the time that a table takes.
        table = Table({each: [cell_text(cells[each])] for each in self._numbers if each in cells})
        try:
            return float(Numbers(table, self._decimal, self._schema.marks).read(name)[0])
        except InputError as error:
            doubt = f"the mark in {cells[name]!r} may set off decimals or thousands."
            raise BadField(case, name, f"{doubt} Send a number.") from error


class _Records:
    """Checked fields, as a `Schema` reads them."""

    folder = Path()

    def __init__(self, records: Mapping[str, Json], spelled: Mapping[str, str]) -> None:
        self._records, self._spelled = records, spelled

    def __len__(self) -> int:
        return len(self._records)

    def numbers(self, names: Sequence[str], schema: Schema, strict: bool) -> list[np.ndarray]:
        cells = map(self._cells, names)
        values = [[number_of(c) if type(c) is str else c for c in each] for each in cells]
        return list(np.array(values, float))

    def words(self, name: str) -> Column:
        return Column(np.arange(len(self)), list(map(cell_text, self._cells(name))))

    def refuse(self, name: str, wrong: np.ndarray, wanted: str) -> None:
        if np.count_nonzero(wrong):
            case, cell = list(self._records)[wrong.argmax()], self._cells(name)[wrong.argmax()]
            raise BadField(case, name, f"it is {cell!r:.60}. Send {wanted}.")

    def _cells(self, name: str) -> list[Any]:
        own = self._spelled[key(name)]
        return [record[own] for record in self._records.values()]


def _checked_number(value: Any, missing: Sequence[str]) -> Any:
    """Text stays as it was sent, since a per cent sign or an open mark has yet to be read."""
    number = number_of(value, missing)
    is_text = number is not None and isinstance(value, str)
    return numerals.in_ascii(word_of(value)) if is_text else number


def _checked_array(value: Any, shape: tuple[int, ...]) -> list[Any]:
    with contextlib.suppress(ValueError):
        array = np.asarray(value)
        if array.shape == shape and array.dtype.kind in "iuf" and (abs(array) < 1e30).all():
            return array.tolist()
    raise ValueError(f"send nested lists of finite numbers, of shape {shape}.")
