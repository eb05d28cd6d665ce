"""An answer that comes in: checked, noted in its case's record, and put as a rule hears it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.parts.task import Task
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.feedback import NO_DECISION, Answers
from l2d.policy.checks import check_confidences
from l2d.policy.policy import Policy
from l2d.serving.intake import BadField, cell_of, number_of
from l2d.serving.ledger import Ask, Json, Record
from l2d.tables.frames import cell_text
from l2d.tables.numbers import LARGEST
from l2d.tables.reviews import SCORES


def note(
    record: Record, fields: Mapping[str, Any], policy: Policy, config: Config
) -> tuple[Ask, bool, float]:
    """Its entry, whether the answer is new, and by how much its price exceeds what was booked.

    An answer may be sent again, as with an outcome or a price that came later, and never changed.
    """
    case, ask = record.id, _ask_of(record, fields, policy.task)
    answer, is_new = _answer(case, fields, policy.task, config), not ask.answered
    if not is_new and answer is not None and answer != ask.answer:
        message = (
            f"{ask.expert} has answered {ask.answer!r}, which stands. Send the truth as a label."
        )
        raise BadField(case, "answer", message)
    if is_new and "answer" not in fields and not policy.task.by_outcome:
        raise BadField(
            case, "answer", f"it is missing. Send one of {listing(policy.task.classes)}."
        )
    if is_new:
        ask.answered, ask.answer = True, answer
        ask.confidence = _number(case, fields, "confidence", -LARGEST, LARGEST)
        _check_confidence(record, policy)
    if (outcome := _number(case, fields, "outcome", 0, 1)) is not None:
        ask.outcome = outcome
    overrun = 0.0
    if (price := _number(case, fields, "price", 0, LARGEST)) is not None:
        overrun, ask.price, ask.bill = price - ask.bill, price, price
    return ask, is_new, overrun


def as_final(ask: Ask, before: Json, task: Task) -> Json:
    """Under a rule that asks once, the answer is the label, as the forecast took it to be."""
    settled = {"deferred": False, "expert": None}
    if task.by_outcome:
        return settled | {"prediction": None, "answered_by": ask.expert}
    return settled | {
        "prediction": ask.answer if ask.answer in task.classes else before["prediction"]
    }


def heard(record: Record, policy: Policy) -> Answers:
    """The answers that are in, from those who are still of the team."""
    task = policy.task
    said, stated = np.full((1, task.n_experts), -1), np.full((1, task.n_experts), np.nan)
    for ask in record.asks:
        if ask.answered and (expert := names.position(ask.expert, task.experts)) >= 0:
            label = names.position(ask.answer or "", task.classes)
            said[0, expert] = label if label >= 0 else NO_DECISION
            stated[0, expert] = np.nan if ask.confidence is None else ask.confidence
    return Answers.from_dense(said, stated)


def _ask_of(record: Record, fields: Mapping[str, Any], task: Task) -> Ask:
    """Someone who was not asked may answer too, as when a colleague takes a case over."""
    name = cell_text(cell_of(record.id, "expert", fields.get("expert")))
    for ask in record.asks:
        if names.key(ask.expert) == names.key(name):
            return ask
    if (expert := names.position(name, task.experts)) < 0:
        raise BadField(record.id, "expert", f"send one of {listing(task.experts)}.")
    record.asks.append(Ask(task.experts[expert]))
    return record.asks[-1]


def _answer(case: str, fields: Mapping[str, Any], task: Task, config: Config) -> str | None:
    word = cell_text(cell_of(case, "answer", fields.get("answer"))).strip()
    if task.by_outcome or "answer" not in fields:
        return word or None
    if (label := names.position(word, task.classes)) >= 0:
        return task.classes[label]
    if config.price or names.position(word, config.no_decision) >= 0:
        return word
    words = listing([*task.classes, *config.no_decision[:1]])
    raise BadField(case, "answer", f"{word!r:.60} is no class. Send one of {words}.")


def _number(
    case: str, fields: Mapping[str, Any], name: str, low: float, high: float
) -> float | None:
    cell = cell_of(case, name, fields.get(name))
    if name == "outcome":
        cell = SCORES.get(names.key(cell), cell)
    if math.isnan(number := number_of(case, name, cell)):
        return None
    if not low <= number <= high:
        raise BadField(case, name, f"it is {number:g}. Send a number from {low:g} to {high:g}.")
    return number


def _check_confidence(record: Record, policy: Policy) -> None:
    try:
        check_confidences(heard(record, policy), policy.annotators, policy.task)
    except InputError as error:
        raise BadField(record.id, "confidence", str(error)) from error
