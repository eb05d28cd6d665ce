"""The bodies of the routes as JSON schemas, made from a run's own columns."""

from typing import Any

from l2d.serving.intake import ARRAY, MOST_ID
from l2d.serving.ledger import Json
from l2d.serving.service import Service

MOST_BYTES, MOST_ITEMS = 4_000_000, 1000

_ID = {"type": ["string", "integer"], "minLength": 1, "maxLength": MOST_ID}
_NUMBER = {"type": ["number", "null"]}
_TEXT = {"type": ["string", "null"]}
_FAULTS = {
    "401": "The token is missing or wrong.",
    "413": f"The body has over {MOST_BYTES:,} bytes, or over {MOST_ITEMS:,} items.",
    "422": "Bad input. Nothing of the request was stored.",
    "503": "The store is down. Send the same request again.",
}


def operations(service: Service) -> dict[str, Json]:
    """For each route under /v1, by its function's name."""
    task = service.shift.policy.task
    classes = {"enum": list(task.classes)}
    decision = {
        "id": {"type": "string"},
        "deferred": {"type": "boolean"},
        **dict.fromkeys(("expert", "prediction"), _TEXT),
        **dict.fromkeys(("model_confidence", "expert_confidence"), _NUMBER),
    }
    more = {"asked_prob": _NUMBER, "audit": {"type": "boolean"}, "audit_prob": _NUMBER}
    decisions = _list("decisions", _object(decision, more | {"answered_by": _TEXT}))
    words = {"type": "string", "examples": list(task.classes)}
    answer = {"id": _ID, "expert": {"type": "string", "examples": list(task.experts)}}
    beside = {"answer": words, **dict.fromkeys(("confidence", "price", "outcome"), _NUMBER)}
    answer |= {} if task.by_outcome else {"answer": words}
    labels = _list("labels", _object({"id": _ID, "label": classes}))
    seat = {
        "capacity": {"type": ["integer", "null"], "minimum": 0},
        "price": {"type": ["number", "string"]},
    }
    roster = {
        "roster": {
            "type": ["array", "null"],
            "items": _object({"expert": {"type": "string"}}, seat),
        }
    }
    state = _object(
        roster
        | {"period": {"type": "string"}, "cases": {"type": "integer"}, "used": {"type": "object"}}
    )
    return {
        "decisions": _operation(_list("cases", _case(service)), decisions),
        "answers": _operation(_list("answers", _object(answer, beside)), decisions),
        "labels": _operation(labels, labels),
        "roster": _operation(None, state),
        "set_roster": _operation(_object(roster), state),
    }


def _case(service: Service) -> Json:
    intake = service.shift.intake
    fields: Json = dict.fromkeys(intake.texts, _TEXT) | dict.fromkeys(intake.numbers, _NUMBER)
    if intake.shape is not None:
        fields[ARRAY] = {"type": "number"}
        for size in reversed(intake.shape):
            fields[ARRAY] = {
                "type": "array",
                "items": fields[ARRAY],
                "minItems": size,
                "maxItems": size,
            }
    return _object({"id": _ID} | fields) if service.config.id else _object(fields, {"id": _ID})


def _object(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _list(name: str, item: Json) -> Json:
    return _object({name: {"type": "array", "items": item, "maxItems": MOST_ITEMS}})


def _operation(request: Json | None, response: Json) -> Json:
    def body(schema: Json, **more: Any) -> Json:
        return {"content": {"application/json": {"schema": schema}}, **more}

    fault = _object({"detail": {"type": "string"}}, {"id": _TEXT, "field": _TEXT})
    responses = {code: body(fault, description=text) for code, text in _FAULTS.items()}
    found = {"responses": responses | {"200": body(response, description="Done, and stored.")}}
    return found | ({} if request is None else {"requestBody": body(request, required=True)})
