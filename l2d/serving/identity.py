"""Which field names a case, and whether a case that comes again is the same one."""

import contextlib
import uuid
from collections.abc import Mapping
from typing import Any

from l2d.core.files import Json
from l2d.data.names import key
from l2d.inference.predictor import Predictor
from l2d.serving.bodies import Identified
from l2d.tables.records import BadField, Parser, number_of, validated, word_of

_REPEATED = 0.1  # The share of cases that repeat an id, from which ids are taken to name groups.


class Ids:
    """A case is named by `id`, or else by the run's own `column` of ids, which may name a group."""

    def __init__(self, predictor: Predictor) -> None:
        policy, schema = predictor.policy, predictor.schema
        self.column, held = policy.config.id, policy.evidence.validation.cases
        read = [*schema.number_columns(policy.terms), *schema.word_columns(policy.terms)]
        self._is_a_feature = "id" in map(key, read)
        repeats = held.ids is not None and len(held.ids.names) < (1 - _REPEATED) * len(held)
        self._names_groups = repeats or policy.config.id_means == "group"

    def of_case(self, item: Any) -> tuple[str, Json]:
        """Its id and its other fields, with any group's id. A run that has no ids makes one up."""
        fields, name, own = self._found(item)
        if not self.column and name is None:
            return uuid.uuid4().hex, fields
        if own and self._is_a_feature:
            return _taken(fields, own), fields
        if own and name is None and self._names_groups:
            fix = "Send an id that only this case has, beside it."
            raise BadField(None, "id", f"it is missing, and one {own} has several cases. {fix}")
        case = _taken(fields, name or own)
        if name and own and fields[own] not in (None, ""):
            group = _taken(fields, own)
            fields |= {} if group == case else {str(self.column): group}
        return case, fields

    def of_reply(self, item: Any) -> tuple[str, Json]:
        """The id of an answer's or a label's case, and its other fields."""
        fields, name, own = self._found(item)
        return _taken(fields, name or own), fields

    def check_same(self, case: str, fields: Json, first: Json, parser: Parser) -> None:
        """Refuse `fields` that contradict those that the id `first` came with."""
        with contextlib.suppress(BadField):  # The first may have been read by another run.
            fields = parser.check(case, fields)
        if fields == first:
            return
        before = {key(name): cell for name, cell in first.items()}
        for name, cell in fields.items():
            if key(name) in before and not _is_same(cell, before[key(name)]):
                beside = f", beside its {self.column}" if key(self.column or "id") != "id" else ""
                fix = f"Send a retry unchanged, and another case with an id of its own{beside}."
                raise BadField(case, name, f"this id came before with another value. {fix}")

    def _found(self, item: Any) -> tuple[Json, str | None, str | None]:
        """An item's fields, and how they spell `id` and a `column` of another name."""
        if not hasattr(item, "keys"):
            raise BadField(None, "id", 'it is no object. Send each one as {"id": …, …}.')
        fields = dict(item)
        name, own = _spelling("id", fields), _spelling(self.column or "id", fields)
        return fields, name, None if own == name else own


def _spelling(name: str, fields: Mapping[Any, Any]) -> str | None:
    if name in fields:
        return name
    wanted = key(name)
    return next((each for each in fields if key(each) == wanted), None)


def _taken(fields: Json, name: str | None) -> str:
    if name is None:
        raise BadField(None, "id", "it is missing. Send the id, which makes a retry safe.")
    return validated(Identified, None, {"id": fields.pop(name)}).id


def _is_same(cell: Any, other: Any) -> bool:
    """As text or as numbers, since one run may read as a number what another reads as a word."""
    try:
        if key(word_of(cell)) == key(word_of(other)):
            return True
        both_text = isinstance(cell, str) and isinstance(other, str)
        return not both_text and number_of(cell) == number_of(other)
    except ValueError:
        return False
