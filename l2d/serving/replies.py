"""Answers as a record holds them and a rule hears them, and decisions as a caller sees them."""

from datetime import datetime

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.files import Json
from l2d.data import names
from l2d.data.feedback import NO_DECISION, Answers
from l2d.inference.columns import queue_columns
from l2d.policy.checks import check_confidences
from l2d.policy.policy import Policy
from l2d.policy.routed import Routed
from l2d.serving.bodies import Answer
from l2d.serving.books import Turn
from l2d.serving.calendar import spelled
from l2d.serving.ledger import Ask, Record
from l2d.tables.records import BadField


def note(turn: Turn, record: Record, reply: Answer) -> tuple[Ask, bool]:
    """Its entry, and whether the answer is new. What it really took replaces what was booked.

    An answer may be sent again, as with an outcome or a price that came later.
    """
    policy, state = turn.team.policy, turn.page.state
    ask, answer = named_ask(turn, record, reply.expert), _answer(reply, policy)
    is_new, minutes = not ask.answered, reply.minutes
    if not is_new and answer is not None and answer != ask.answer:
        stands = f"{ask.expert} has answered {ask.answer!r}, which stands."
        raise BadField(record.id, "answer", f"{stands} Send a correction, or the truth as a label.")
    if is_new and answer is None and not policy.task.by_outcome:
        message = f"it is missing. Send one of {listing(policy.task.classes)}."
        raise BadField(record.id, "answer", message)
    if is_new:
        _take(record, ask, reply, policy)
        ask.replied = turn.now
        if minutes is None and ask.assigned is not None and turn.now > ask.assigned:
            minutes = round((turn.now - ask.assigned) / 60, 3)
    if reply.outcome is not None:
        ask.outcome = reply.outcome
    booked_at = ask.assigned or datetime.fromisoformat(record.decided_at).timestamp()
    if (reply.price is not None or minutes is not None) and turn.is_in_period(booked_at):
        state.usage = state.usage.plus(money=0 if reply.price is None else reply.price - ask.bill)
        if minutes is not None and ask.booked:
            state.usage = state.usage.taking([names.key(ask.expert)], [minutes - ask.booked])
    if reply.price is not None:
        ask.price = ask.bill = reply.price
    if minutes is not None:
        ask.minutes, ask.booked = minutes, ask.booked and minutes
    return ask, is_new


def correct(turn: Turn, record: Record, reply: Answer) -> Ask | None:
    """Replace an expert's answer. Returns its entry, unless it was this one already."""
    policy, ask = turn.team.policy, named_ask(turn, record, reply.expert)
    if not ask.answered:
        raise BadField(record.id, "expert", f"{ask.expert} has not answered it. Send an answer.")
    if (answer := _answer(reply, policy)) is None:
        raise BadField(record.id, "answer", "it is missing. Send the right one.")
    if answer == ask.answer:
        return None
    _take(record, ask, reply, policy)
    ask.corrected = True
    return ask


def _take(record: Record, ask: Ask, reply: Answer, policy: Policy) -> None:
    ask.answered, ask.answer, ask.confidence = True, _answer(reply, policy), reply.confidence
    try:
        check_confidences(heard(record, policy), policy.beliefs.annotators, policy.task)
    except InputError as error:
        raise BadField(record.id, "confidence", str(error)) from error


def has_say(record: Record) -> list[Ask]:
    """The answers that count toward the final label."""
    return [ask for ask in record.asks if ask.answered and not ask.only_logged]


def as_answered(record: Record, policy: Policy) -> Json:
    """For a case that this run cannot read, as another run's: the last answer stands."""
    said = [ask.answer for ask in has_say(record) if ask.answer in policy.task.classes]
    return {"deferred": False, "expert": None, "prediction": [record.now["prediction"], *said][-1]}


def rows_of(policy: Policy, routed: Routed) -> list[Json]:
    """Decisions as JSON rows, with None for an empty cell."""
    columns = queue_columns(policy, routed)
    cells = ([None if c != c or c == "" else c for c in each.tolist()] for each in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def view(record: Record) -> Json:
    """A case's decision as it stands now."""
    now, ticket = record.now, record.ticket
    status = ticket.status if ticket else "assigned" if now["deferred"] else "final"
    reviewers = [ask.expert for ask in has_say(record)]
    more = {
        "status": status,
        "due": spelled(ticket.due) if ticket else None,
        "reviewed_by": reviewers,
    }
    return now | more | {"unreviewed": now.get("unreviewed", False)}


def heard(record: Record, policy: Policy) -> Answers:
    """The answers that are in, from those who are still of the team."""
    task = policy.task
    said, stated = np.full((1, task.n_experts), -1), np.full((1, task.n_experts), np.nan)
    for ask in has_say(record):
        if (expert := names.position(ask.expert, task.experts)) >= 0:
            label = names.position(ask.answer or "", task.classes)
            said[0, expert] = label if label >= 0 else NO_DECISION
            stated[0, expert] = np.nan if ask.confidence is None else ask.confidence
    return Answers.from_dense(said, stated)


def named_ask(turn: Turn, record: Record, name: str) -> Ask:
    """Someone who was not asked may answer too, and someone who has left the team since."""
    if not any(names.key(ask.expert) == names.key(name) for ask in record.asks):
        name = turn.team.policy.task.experts[turn.team.position(name, record.id)]
    return ask_of(record, name)


def ask_of(record: Record, name: str) -> Ask:
    """An expert's entry, which is added if they have none."""
    for ask in record.asks:
        if names.key(ask.expert) == names.key(name):
            return ask
    record.asks.append(Ask(name))
    return record.asks[-1]


def _answer(reply: Answer, policy: Policy) -> str | None:
    word, classes, config = reply.answer, policy.task.classes, policy.config
    if policy.task.by_outcome or "answer" not in reply.model_fields_set:
        return word or None
    if (label := names.position(word, classes)) >= 0:
        return classes[label]
    if config.price or names.position(word, config.no_decision) >= 0:
        return word
    words = listing([*classes, *config.no_decision[:1]])
    raise BadField(reply.id, "answer", f"{word!r:.60} is no class. Send one of {words}.")
