"""What requests and replies hold. The same models check the items and make the OpenAPI."""

from typing import Annotated, Any, Literal

import pydantic
from pydantic import BaseModel, BeforeValidator, Field, PlainValidator, create_model

from l2d.data import names
from l2d.data.terms import LARGEST
from l2d.tables.ids import ROUNDED
from l2d.tables.records import Cell, Word, number_of, word_of
from l2d.tables.reviews import SCORES

MOST_BYTES, MOST_ITEMS, MOST_ID = 4_000_000, 1000, 200
_MOST_COLUMNS = 100


def _id_of(value: Any) -> str:
    text = names.id_key(word_of(value))
    if not 0 < len(text) <= MOST_ID or "\0" in text:
        raise ValueError(f"it must have 1 to {MOST_ID} characters, and no NUL. Send one.")
    if ROUNDED.fullmatch(text):
        raise ValueError(f"{text} has been rounded, and no longer names one case. Send it as text.")
    return text


def _score_of(value: Any) -> float | None:
    return number_of(SCORES.get(names.key(word_of(value)), value))


Id = Annotated[str, PlainValidator(_id_of, json_schema_input_type=str | int)]
_Number = BeforeValidator(number_of)


class Identified(BaseModel):
    id: Id


class Answer(Identified):
    """An expert's answer. Its price, outcome and minutes may follow in a later request."""

    expert: Word
    answer: Word = ""
    confidence: Annotated[float | None, Field(ge=-LARGEST, le=LARGEST), _Number] = None
    price: Annotated[float | None, Field(ge=0, le=LARGEST), _Number] = None
    outcome: Annotated[float | None, Field(ge=0, le=1), BeforeValidator(_score_of)] = None
    minutes: Annotated[float | None, Field(gt=0, le=LARGEST), _Number] = None


class Next(BaseModel):
    """An expert who is free."""

    expert: Word


class Skip(Identified):
    """An expert's case that is to go back to the others."""

    expert: Word


class Label(Identified):
    """A case's truth."""

    label: Word


class Roster(BaseModel):
    """Rows of expert, capacity, price and limits. In any other form it could name a file."""

    roster: Annotated[list[dict[Word, Cell]], Field(min_length=1, max_length=MOST_ITEMS)] | None

    @pydantic.field_validator("roster")
    @classmethod
    def _is_narrow(cls, rows: list[dict[str, Any]] | None) -> list[dict[str, Any]] | None:
        if len({name for row in rows or () for name in row}) > _MOST_COLUMNS:
            raise ValueError(f"it has over {_MOST_COLUMNS} fields. Send fewer.")
        return rows


class RosterInUse(Roster):
    period: str
    cases: int
    used: dict[str, int]


class Decision(BaseModel):
    """The queue's columns. The last five come with exploring, audits, outcomes or limits."""

    id: str
    deferred: bool
    expert: str | None
    prediction: str | None
    model_confidence: float | None
    expert_confidence: float | None
    asked_prob: float | None = None
    audit: bool | None = None
    audit_prob: float | None = None
    answered_by: str | None = None
    unreviewed: bool | None = None


class Standing(Decision):
    """A decision as it stands now."""

    status: Literal["waiting", "assigned", "final"]
    due: str | None
    reviewed_by: list[str]


class Handed(Standing):
    """A decision with its case's fields, and the time until which its expert may hold it."""

    case: dict[str, Any]
    lease: str


class Read(BaseModel):
    decisions: list[Standing]
    cursor: int | None = None


class Fault(BaseModel):
    detail: str
    id: str | None = None
    field: str | None = None


def list_of(name: str, item: Any) -> type[BaseModel]:
    """The body that holds such items under this name."""
    field: dict[str, Any] = {name: (list[item], Field(max_length=MOST_ITEMS))}
    return create_model(f"{item.__name__}List", **field)


def with_id(case: type[BaseModel], required: bool) -> type[BaseModel]:
    """A run that was trained without ids makes one up."""
    return create_model("Case", __base__=case, id=(Id, ... if required else None))
