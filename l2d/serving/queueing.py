"""The queue: a case waits, is held by one expert at a time, and is final by when it is due."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import Json
from l2d.data import names
from l2d.data.cases import Cases
from l2d.policy.draws import draws
from l2d.policy.volume import arrived
from l2d.serving import offers, replies
from l2d.serving.books import Turn
from l2d.serving.calendar import deadline, spelled
from l2d.serving.ledger import Ask, Offer, Record, StoreDown, Ticket
from l2d.tables.records import BadField

AT_ONCE = 500
# Counting reads the whole queue, so it is done once in so many new cases.
MOST_OPEN, _UNCOUNTED = 1_000_000, 1_000
_WEIGHED = 30  # The best offers that are weighed against each other.
_DAY = 86_400
# In minutes: the shortest lease, and that of a case whose time is not known.
_LEAST_LEASE, _USUAL_LEASE = 15, 30
_PATIENCE = 4  # A lease lasts so many times the minutes that are expected.


@dataclass(frozen=True)
class Deadlines:
    """The field that says when a case is `due`, and the minutes of a `lease`, if they are set."""

    due: str | None = None
    lease: float | None = None

    def __post_init__(self) -> None:
        if self.lease is not None and not 0 < self.lease < np.inf:
            raise InputError(f"lease is {self.lease:g}. Give the minutes that a case may be held.")

    def due_of(self, case: str, fields: Json, turn: Turn) -> float:
        """A case that names no time may wait for a day."""
        found = [cell for name, cell in fields.items() if names.key(name) == names.key(self.due)]
        if self.due is not None and not found:
            raise BadField(
                case, self.due, "it is missing. Send a time, or null for a day from now."
            )
        try:
            is_set = self.due is not None and found[0] not in (None, "")
            return deadline(found[0], turn.period.zone) if is_set else turn.now + _DAY
        except ValueError as error:
            raise BadField(case, str(self.due), str(error)) from error

    def lease_of(self, offer: Offer) -> float:
        usual = max(_PATIENCE * offer.minutes, _LEAST_LEASE) if offer.minutes else _USUAL_LEASE
        return 60 * (self.lease or usual)


def submitted(
    turn: Turn, new: Mapping[str, Json], cases: Cases, deadlines: Deadlines
) -> list[Record]:
    """The records of new cases. One that no review would improve is final at once."""
    policy, state, time = turn.team.policy, turn.page.state, turn.time
    _check_room(turn, len(new))
    tickets = [Ticket(deadlines.due_of(case, fields, turn)) for case, fields in new.items()]
    pairs = zip(new.items(), tickets, strict=True)
    records = [Record(case, turn.run, time, own, {}, [], ticket=t) for (case, own), t in pairs]
    offers.explore(turn, tickets, cases)
    rows = offers.offered(turn, records, cases, turn.team.predictor.estimates(cases))
    if policy.audit is not None:
        marks = (draws(cases, policy.config.seed, "audit") < policy.audit).tolist()
        audit = ({"audit": mark, "audit_prob": policy.audit} for mark in marks)
        rows = [row | more for row, more in zip(rows, audit, strict=True)]
    for record, ticket, row in zip(records, tickets, rows, strict=True):
        waits = bool(ticket.offers) and ticket.due > turn.now
        record.decision = {"id": record.id, **row, "deferred": waits}
        if not waits:
            _finish(turn, record, turn.now)
    state.usage = arrived(state.usage.plus(cases=len(records)), turn.phase, len(records))
    return records


def take(turn: Turn, expert: int, deadlines: Deadlines) -> Record | None:
    """Hand an expert the case most worth their time that they may take, and can finish."""
    team, page = turn.team, turn.page
    who, name = team.policy.keys[expert], team.policy.task.experts[expert]
    for offer in _possible(turn, expert):
        (record,) = page.index.records([offer.case])
        ticket = record.queued
        if ticket.offered_under != team.digest:
            offer_again(turn, [record])
        usage, offer = page.state.usage, record.offers.get(who, offer)
        is_over = usage.deferred + 1 > team.stream.budget * max(usage.cases + page.state.carried, 1)
        if who not in record.offers or (is_over and not ticket.is_counted):
            continue
        ask = replies.ask_of(record, name)
        ask.assigned, ask.bill, ask.booked = turn.now, offer.bill, offer.minutes
        ask.asked_prob = (
            ticket.explored if who == ticket.explorer and not replies.has_say(record) else None
        )
        usage = usage.plus([who], deferred=not ticket.is_counted, money=offer.bill)
        page.state.usage = usage.taking([who], [offer.minutes]) if offer.minutes else usage
        ticket.status, ticket.holder, ticket.is_counted = "assigned", who, True
        ticket.lease = turn.now + deadlines.lease_of(offer)
        record.latest, page.changed[record.id] = record.now | {"expert": name}, record
        return record
    return None


def skip(turn: Turn, record: Record, name: str) -> None:
    """Put a case back for the others, and give its holder back what it used of their capacity."""
    if (ticket := record.ticket) is None:
        raise BadField(record.id, "id", "this case is in no queue. Let a colleague answer it.")
    if ticket.holder != (who := names.key(name)):
        turn.team.position(name, record.id)
        return  # It has gone back already.
    ask = replies.ask_of(record, name)
    ticket.passed.append(who)
    ticket.offers.pop(who, None)
    _give_back(turn, ask, ask.bill)
    _put_back(record)
    if not turn.team.policy.task.has_model:  # Someone dearer may have to take it now.
        offer_again(turn, [record])


def go_on(turn: Turn, record: Record, ask: Ask) -> None:
    """After an answer. Its holder's has a say, and so has a late one while nobody holds the case.

    One of no decision passes it on.
    """
    ticket, policy = record.queued, turn.team.policy
    ticket.offers.pop(who := names.key(ask.expert), None)
    is_late = ticket.status == "waiting" and ask.assigned is not None and who not in ticket.passed
    is_no_decision = ask.answer not in policy.task.classes and (
        names.position(ask.answer or "", policy.config.no_decision) >= 0
    )
    is_theirs = ticket.holder == who or is_late
    ask.only_logged = not is_theirs or (is_no_decision and bool(ticket.offers))
    if is_late and not ask.corrected and turn.is_in_period(ask.assigned or turn.now):
        usage = turn.page.state.usage.plus([who])
        turn.page.state.usage = usage.taking([who], [ask.booked]) if ask.booked else usage
    if is_theirs:
        _put_back(record)
        ticket.is_wanted &= ask.only_logged
        weigh_answers(turn, record)


def weigh_answers(turn: Turn, record: Record) -> None:
    """Bring a queued case's label up to its answers. It is final once nobody is worth asking."""
    ticket = record.queued
    offer_again(turn, [record])
    if ticket.status == "final" or (ticket.status == "waiting" and not ticket.offers):
        _finish(turn, record, turn.now)


def offer_again(turn: Turn, records: Sequence[Record]) -> None:
    """Under the roster in force, and with any answers that are in."""
    team = turn.team
    try:
        scored = team.scored({record.id: record.inputs for record in records})
        rows = offers.offered(turn, records, *scored)
    except BadField:  # A case of another run's, or one that lacks a column of this roster's.
        if len(records) > 1:
            for record in records:
                offer_again(turn, [record])
            return
        ticket = records[0].queued
        kept = {who: own for who, own in ticket.offers.items() if who in team.policy.keys}
        ticket.offers = {} if replies.has_say(records[0]) else kept
        ticket.offered_under, rows = team.digest, [replies.as_answered(records[0], team.policy)]
    for record, row in zip(records, rows, strict=True):
        if replies.has_say(record):
            record.latest = (
                record.now | row | {name: record.now[name] for name in ("deferred", "expert")}
            )
        turn.page.changed[record.id] = record


def wake(turn: Turn, record: Record) -> None:
    """Do what has become due: a lease that ran out puts the case back, and its due time ends it."""
    if (ticket := record.ticket) is None or ticket.wakes is None or ticket.wakes >= turn.now:
        return
    if ticket.holder is not None:
        turn.page.state.overdue += 1
        _give_back(turn, replies.ask_of(record, ticket.holder), money=0)  # A call may be paid.
        _put_back(record)
    if ticket.due < turn.now:
        _finish(turn, record, ticket.due)
    turn.page.changed[record.id] = record


def _check_room(turn: Turn, more: int) -> None:
    policy, cases = turn.team.policy, turn.page.state.usage.cases
    if not policy.task.has_model and policy.terms.spend is not None:
        raise InputError(
            "With no model every case needs an expert, and a queue would spend the money on the "
            "first. Send the cases for decisions, which pace it, or leave out the spend."
        )
    is_time_to_count = cases // _UNCOUNTED < (cases + more) // _UNCOUNTED
    if is_time_to_count and sum(turn.page.index.count()) + more > MOST_OPEN:
        raise StoreDown(
            f"The queue is full, at {MOST_OPEN:,} open cases. Send these again once reviewers have "
            "taken some, or those that are due have been read back as final."
        )


def _possible(turn: Turn, expert: int) -> Iterator[Offer]:
    """An expert's best offers, as far as their shift, their capacities and the spend allow."""
    team, index, usage = turn.team, turn.page.index, turn.page.state.usage
    who, spend = team.policy.keys[expert], team.policy.terms.spend
    time = money = np.inf
    if seat := team.seats.get(who):
        time = seat.minutes - usage.minutes.get(who, 0)
        time = min(time, seat.shift.left(turn.now, turn.period.zone)) if seat.shift else time
    if spend is not None:
        money = spend * (usage.cases + turn.page.state.carried) * (1 + 1e-9) - usage.money
    if time <= 0 or usage.loads.get(who, 0) + 1 > team.stream.capacities[expert]:
        return
    while True:
        best = index.offers(who, time, money, _WEIGHED)
        if not (late := [each.case for each in best if turn.now + 60 * each.minutes >= each.due]):
            break
        index.withdraw(who, late)
    yield from offers.ranked(best, turn.now)


def _give_back(turn: Turn, ask: Ask, money: float) -> None:
    if turn.is_in_period(ask.assigned or turn.now):
        usage = turn.page.state.usage
        turn.page.state.usage = usage.without(names.key(ask.expert), ask.booked, money)


def _put_back(record: Record) -> None:
    ticket = record.queued
    ticket.status, ticket.holder, ticket.lease = "waiting", None, None
    record.latest = record.now | {"expert": None}


def _finish(turn: Turn, record: Record, at: float) -> None:
    ticket = record.queued
    if ticket.is_wanted and ticket.status != "final":
        record.latest = record.now | {"unreviewed": True}
        turn.page.state.unreviewed += 1
    if record.now["deferred"]:
        record.latest = record.now | {"deferred": False, "expert": None}
    ticket.status, ticket.offers = "final", {}
    turn.page.settle(record, spelled(at))
