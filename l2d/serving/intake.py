"""Cases that arrive as dicts, checked and made typed columns without a table in between."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from l2d.core.errors import InputError, listing, suggestion
from l2d.data import names
from l2d.data.cases import Cases, Column
from l2d.data.names import SPACE
from l2d.data.terms import Terms
from l2d.models.encoder import ArrayEncoder, TableEncoder
from l2d.tables.columns import Schema
from l2d.tables.frames import cell_text, is_missing
from l2d.tables.numbers import LARGEST
from l2d.tables.table import MISSING_WORDS

Cell = str | float | bool | None
ARRAY = "inputs"
MOST_ID = 200


class BadField(InputError):
    """One field of one case, answer or label. The message has the cause and the fix."""

    def __init__(self, case: str | None, field: str, message: str) -> None:
        super().__init__(f"{'A case' if case is None else f'Case {case!r}'}, {field}: {message}")
        self.case, self.field, self.message = case, field, message


@dataclass(frozen=True, eq=False)
class Arrival:
    """A checked case. `cells` are all its fields but the id, as JSON holds them."""

    id: str
    cells: dict[str, Any]
    numbers: list[float]
    texts: list[str]


def cell_of(case: str | None, field: str, value: Any) -> Cell:
    """A field's value as plain JSON, with None for a gap."""
    if type(value) in (float, int) and abs(value) < 1e300:
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        if not value.isascii() and value.encode(errors="replace").decode() != value:
            raise BadField(case, field, "it holds half a surrogate pair. Send valid Unicode.")
        return value
    if value is None or is_missing(value):
        return None
    if isinstance(value, numbers.Real):
        if abs(value) < 1e300:  # type: ignore[operator]
            return value if isinstance(value, int) else float(value)
        raise BadField(case, field, "it is too large. Send a finite number, or null for a gap.")
    if hasattr(value, "isoformat") or isinstance(value, Path | numbers.Number):
        return str(value)
    raise BadField(case, field, "it is no single value. Send a number, text, true, false or null.")


def id_of(value: Any) -> str:
    """As text, in which 7.0 is 7."""
    text = names.id_key(cell_text(cell_of(None, "id", value)).strip(SPACE))
    if not 0 < len(text) <= MOST_ID or "\0" in text:
        raise BadField(None, "id", f"it must have 1 to {MOST_ID} characters, and no NUL. Send one.")
    return text


def number_of(case: str, field: str, cell: Cell) -> float:
    """NaN for a gap."""
    if type(cell) is float:
        return cell
    if cell is None or (isinstance(cell, str) and cell.strip() in ("", *MISSING_WORDS)):
        return math.nan
    try:
        if not isinstance(cell, bool) and math.isfinite(number := float(cell)):
            return number
    except ValueError:
        pass
    raise BadField(case, field, f"{cell!r:.60} is no number. Send one, or null for a gap.")


class Intake:
    """Knows the columns that a run and its terms read. Their names may differ in letter case."""

    def __init__(self, reader: ArrayEncoder | TableEncoder, terms: Terms) -> None:
        self.shape = reader.shape if isinstance(reader, ArrayEncoder) else None
        self.schema = schema = Schema() if isinstance(reader, ArrayEncoder) else reader.schema
        self._amounts, own = terms.amounts, schema.model_label
        self._listed = {limit.heading: limit.column for limit in terms.limits if limit.only}
        self._chances = [*schema.probs, *filter(None, [own.confidence if own else None])]
        bounded = [limit.column for limit in terms.limits if not limit.only]
        wanted = [
            *schema.numbers,
            *self._chances,
            *bounded,
            *(a.column or "" for a in self._amounts),
        ]
        self.numbers = list({names.key(name): name for name in reversed(wanted)}.values())[::-1]
        self._texts = [*schema.texts, *filter(None, [schema.image, own.label if own else None])]
        self.texts = [*self._texts, *self._listed.values()]
        self._place = {names.key(name): place for place, name in enumerate(self.numbers)}

    def check(self, case_id: str, fields: Mapping[str, Any]) -> Arrival:
        cells: dict[str, Any] = {}
        for name, value in fields.items():
            if type(name) is not str or not name.isascii():
                name = str(cell_of(case_id, "a field's name", name))
            is_array = name == ARRAY and self.shape is not None
            cells[name] = self._array(case_id, value) if is_array else cell_of(case_id, name, value)
        if self.shape is not None and ARRAY not in cells:
            self._array(case_id, None)
        values = [number_of(case_id, n, self._cell(case_id, cells, n)) for n in self.numbers]
        texts = [cell_text(self._cell(case_id, cells, name)).strip(SPACE) for name in self.texts]
        arrival = Arrival(case_id, cells, values, texts)
        self._check_meanings(arrival)
        return arrival

    def cases(self, arrivals: Sequence[Arrival]) -> Cases:
        rows = np.arange(len(arrivals))
        table = np.array([each.numbers for each in arrivals], float).T
        texts, headings = {}, [*self._texts, *self._listed]
        for place, name in enumerate(headings):
            words = [each.texts[place] for each in arrivals]
            # A roster may name the value NA, and a model's label may be it.
            as_typed = place >= len(self.schema.texts)
            texts[name] = Column(
                rows, words if as_typed else [w * (w not in MISSING_WORDS) for w in words]
            )
        inputs = None if self.shape is None else np.array([each.cells[ARRAY] for each in arrivals])
        if inputs is not None and inputs.ndim == 4 and inputs.dtype.kind == "i":
            inputs = inputs.clip(0, 255).astype(np.uint8)
        ids = Column(rows, [each.id for each in arrivals])
        return Cases(rows, inputs, dict(zip(self.numbers, table, strict=True)), texts, ids=ids)

    def _cell(self, case: str, cells: Mapping[str, Cell], name: str) -> Cell:
        if name in cells:
            return cells[name]
        for other, cell in cells.items():
            if names.key(other) == names.key(name):
                return cell
        known = {names.key(each) for each in (*self.numbers, *self.texts)}
        near = suggestion(name, [other for other in cells if names.key(other) not in known])
        advice = f" The case has {near.removeprefix('Did you mean ')[:-1]}." if near else ""
        raise BadField(case, name, f"it is missing.{advice} Send it, with null for a gap.")

    def _array(self, case: str, value: Any) -> list[Any]:
        try:
            array = np.asarray(value)
            if (
                array.shape == self.shape
                and array.dtype.kind in "iuf"
                and (abs(array) < 1e30).all()
            ):
                return array.tolist()
        except ValueError:
            pass
        raise BadField(case, ARRAY, f"send nested lists of finite numbers, of shape {self.shape}.")

    def _check_meanings(self, arrival: Arrival) -> None:
        case, schema = arrival.id, self.schema
        for amount in self._amounts:
            column = amount.column or ""
            value = amount.slope * arrival.numbers[self._place[names.key(column)]] + amount.base
            if not 0 <= value <= LARGEST:
                raise BadField(
                    case, column, f"send a number that makes {amount.spelled()} 0 or more."
                )
        chances = [arrival.numbers[self._place[names.key(name)]] for name in self._chances]
        for name, chance in zip(self._chances, chances, strict=True):
            if not 0 <= chance <= 1 + 1e-6:
                raise BadField(case, name, "send the model's probability, from 0 to 1.")
        if len(schema.probs) > 1 and abs((total := sum(chances[: len(schema.probs)])) - 1) > 0.05:
            raise BadField(case, listing(schema.probs), f"they add up to {total:.3g}. Let it be 1.")
        if own := schema.model_label:
            label = arrival.texts[self._texts.index(own.label)]
            if names.position(label, own.classes) < 0:
                raise BadField(case, own.label, f"send one of {listing(own.classes)}.")
        if schema.image and not Path(path := arrival.texts[len(schema.texts)]).is_file():
            raise BadField(case, schema.image, f"there is no image {path!r}. Send its path.")
