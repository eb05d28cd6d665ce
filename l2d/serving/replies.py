"""An answer that comes in: noted in its case's record, and put as a rule hears it."""

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.data import names
from l2d.data.feedback import NO_DECISION, Answers
from l2d.policy.checks import check_confidences
from l2d.policy.policy import Policy
from l2d.serving.bodies import Answer
from l2d.serving.ledger import Ask, Record
from l2d.tables.records import BadField


def note(record: Record, reply: Answer, policy: Policy) -> tuple[Ask, bool, float]:
    """Its entry, whether the answer is new, and by how much its price exceeds what was booked.

    An answer may be sent again, as with an outcome or a price that came later, and never changed.
    """
    ask, answer = _ask_of(record, reply.expert, policy), _answer(reply, policy)
    is_new, overrun = not ask.answered, 0.0
    if not is_new and answer is not None and answer != ask.answer:
        stands = f"{ask.expert} has answered {ask.answer!r}, which stands."
        raise BadField(record.id, "answer", f"{stands} Send the truth as a label.")
    if is_new and answer is None and not policy.task.by_outcome:
        message = f"it is missing. Send one of {listing(policy.task.classes)}."
        raise BadField(record.id, "answer", message)
    if is_new:
        ask.answered, ask.answer, ask.confidence = True, answer, reply.confidence
        try:
            check_confidences(heard(record, policy), policy.beliefs.annotators, policy.task)
        except InputError as error:
            raise BadField(record.id, "confidence", str(error)) from error
    if reply.outcome is not None:
        ask.outcome = reply.outcome
    if reply.price is not None:
        overrun, ask.price, ask.bill = reply.price - ask.bill, reply.price, reply.price
    return ask, is_new, overrun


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


def _ask_of(record: Record, name: str, policy: Policy) -> Ask:
    """Someone who was not asked may answer too, as when a colleague takes a case over."""
    for ask in record.asks:
        if names.key(ask.expert) == names.key(name):
            return ask
    if (expert := names.position(name, team := policy.task.experts)) < 0:
        raise BadField(record.id, "expert", f"send one of {listing(team)}.")
    record.asks.append(Ask(team[expert]))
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
