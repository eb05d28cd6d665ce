"""What callers can do. Each id is decided once, and a call that raises changes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from l2d.core.errors import listing
from l2d.core.files import Json
from l2d.data import names
from l2d.data.cases import Cases
from l2d.serving import deciding, queueing, replies
from l2d.serving.bodies import Answer, Identified, Label, Next, Skip
from l2d.serving.books import Books, Turn
from l2d.serving.calendar import spelled
from l2d.serving.identity import Ids
from l2d.serving.ledger import Record, State
from l2d.serving.queueing import AT_ONCE, Deadlines
from l2d.serving.watch import Watch
from l2d.tables.records import BadField, validated

T = TypeVar("T")
Item = TypeVar("Item", bound=Identified)
Now = float | None  # A timestamp in place of the clock's, for a replay.


class Service:
    """Takes cases, answers and labels, from any thread."""

    def __init__(self, books: Books, deadlines: Deadlines) -> None:
        self.books, self._deadlines = books, deadlines
        self._ids, self.watch = Ids(books.team.predictor), Watch(books.team.predictor.scorer.reader)
        self._offer_again()

    def decide(self, cases: Sequence[Any], now: Now = None) -> list[Json]:
        return self._admit(cases, now, deciding.decided, lambda record: dict(record.decision))

    def submit(self, cases: Sequence[Any], now: Now = None) -> list[Json]:
        return self._admit(
            cases, now, partial(queueing.submitted, deadlines=self._deadlines), replies.view
        )

    def next(self, request: Any, now: Now = None) -> list[Json]:
        """One decision, with its case's fields and the end of its lease, or none."""
        name = validated(Next, None, request).expert

        def work(turn: Turn) -> list[Json]:
            if record := queueing.take(turn, turn.team.position(name, None), self._deadlines):
                case, lease = {"id": record.id, **record.inputs}, spelled(record.queued.wakes)
                return [replies.view(record) | {"case": case, "lease": lease}]
            return []

        return self._up_to_date(work, now)

    def answer(self, answers: Sequence[Any], now: Now = None) -> list[Json]:
        def hear(turn: Turn, record: Record, reply: Answer) -> Json:
            was_open, (ask, is_new) = record.now["deferred"], replies.note(turn, record, reply)
            if is_new and record.ticket:
                queueing.go_on(turn, record, ask)
            elif is_new and was_open:
                deciding.go_on(turn, record)
            elif is_new:
                ask.only_logged = True
            return replies.view(record) if record.ticket else dict(record.now)

        return self._change(Answer, answers, hear, now)

    def correct(self, answers: Sequence[Any], now: Now = None) -> list[Json]:
        def replaced(turn: Turn, record: Record, reply: Answer) -> Json:
            ask = replies.correct(turn, record, reply)
            if ask and ask.only_logged and record.ticket:
                queueing.go_on(turn, record, ask)
            elif ask and not ask.only_logged:
                if record.ticket is None:
                    deciding.weigh_answers(turn, record)
                elif turn.now <= record.ticket.due:
                    queueing.weigh_answers(turn, record)
            return replies.view(record)

        return self._change(Answer, answers, replaced, now)

    def skip(self, skips: Sequence[Any], now: Now = None) -> list[Json]:
        def skipped(turn: Turn, record: Record, item: Skip) -> Json:
            queueing.skip(turn, record, item.expert)
            return replies.view(record)

        return self._change(Skip, skips, skipped, now)

    def label(self, labels: Sequence[Any], now: Now = None) -> list[Json]:
        def noted(turn: Turn, record: Record, item: Label) -> Json:
            if not (classes := turn.team.policy.task.classes):
                raise BadField(
                    item.id, "label", "this run has no classes. Send an answer's outcome."
                )
            if (label := names.position(item.label, classes)) < 0:
                raise BadField(item.id, "label", f"send one of {listing(classes)}.")
            record.label = classes[label]
            return {"id": item.id, "label": record.label}

        return self._change(Label, labels, noted, now, wakes=False)

    def decisions(self, ids: Sequence[Any], now: Now = None) -> list[Json]:
        checked = [validated(Identified, None, {"id": each}).id for each in ids]

        def work(turn: Turn) -> list[Json]:
            known = _known(turn, checked)
            return [replies.view(known[case]) for case in checked]

        return self.books.transact(work, now)

    def settled(self, after: int, count: int, now: Now = None) -> Json:
        """The final labels that came after a cursor, and the cursor to go on from."""
        records = self._up_to_date(lambda turn: turn.page.index.settled(after, count), now)
        cursor = records[-1].settled if records else after
        return {"decisions": list(map(replies.view, records)), "cursor": cursor}

    def state(self) -> State:
        """The roster in force, and what this period has used."""
        return self.books.transact(lambda turn: replace(turn.page.state))

    def backlog(self, wakes: bool) -> tuple[State, int, int]:
        """The state, the cases that wait, and those that someone holds.

        If it `wakes` the queue, what has fallen due by the clock is dealt with first.
        """
        transact = self._up_to_date if wakes else self.books.transact
        return transact(lambda turn: (replace(turn.page.state), *turn.page.index.count()), None)

    def set_roster(self, roster: Any) -> State:
        state = self.books.set_roster(roster)
        self._offer_again()
        return state

    def close(self) -> None:
        self.books.close()

    def _admit(
        self,
        items: Sequence[Any],
        now: Now,
        make: Callable[[Turn, Mapping[str, Json], Cases], list[Record]],
        shown: Callable[[Record], Json],
    ) -> list[Json]:
        """New cases get a record from `make`. One that came before keeps the one it has."""
        parted = list(map(self._ids.of_case, items))

        def work(turn: Turn) -> tuple[list[Json], Cases | None]:
            parser, read = turn.team.parser, None
            known, new = _woken(turn, [case for case, _ in parted]), dict[str, Json]()
            for case, fields in parted:
                first = known[case].inputs if case in known else new.get(case)
                if first is None:
                    new[case] = parser.check(case, fields)
                else:
                    self._ids.check_same(case, fields, first, parser)
            if new:
                read = parser.cases(new)
                turn.page.added = make(turn, new, read)
            known |= {record.id: record for record in turn.page.added}
            return [shown(known[case]) for case, _ in parted], read

        decisions, read = self.books.transact(work, now)
        if read is not None:
            self.watch.see(read)
        return decisions

    def _change(
        self,
        model: type[Item],
        items: Sequence[Any],
        change: Callable[[Turn, Record, Item], Json],
        now: Now,
        wakes: bool = True,
    ) -> list[Json]:
        parted = map(self._ids.of_reply, items)
        checked = [validated(model, case, fields | {"id": case}) for case, fields in parted]

        def work(turn: Turn) -> list[Json]:
            turn.page.changed |= (known := _known(turn, [item.id for item in checked], wakes))
            return [change(turn, known[item.id], item) for item in checked]

        return self.books.transact(work, now)

    def _up_to_date(self, work: Callable[[Turn], T], now: Now) -> T:
        """Work that reads the whole queue, once all that has fallen due is dealt with."""

        def attempt(turn: Turn) -> list[T]:
            for record in (woken := turn.page.index.woken(turn.now, AT_ONCE)):
                queueing.wake(turn, record)
            return [] if woken else [work(turn)]

        while not (done := self.books.transact(attempt, now)):
            pass
        return done[0]

    def _offer_again(self) -> None:
        """Bring the waiting cases up to the roster, in turns that let other callers in between."""

        def some(turn: Turn, after: tuple[float, str], digest: str) -> tuple[float, str] | None:
            state = turn.page.state
            if turn.team.digest != digest or state.offered_under == digest:
                return None  # Whoever set a newer roster sees to that.
            records = turn.page.index.open(after, AT_ONCE)
            if stale := [each for each in records if each.queued.offered_under != digest]:
                queueing.offer_again(turn, stale)
            state.offered_under = "" if records else digest
            return (records[-1].queued.wakes or 0, records[-1].id) if records else None

        after: tuple[float, str] | None = (-1.0, "")
        digest = self.books.team.digest
        while after is not None:
            after = self.books.transact(partial(some, after=after, digest=digest))


def _woken(turn: Turn, ids: Sequence[str]) -> dict[str, Record]:
    """Those of these cases that are on record, as they stand now."""
    known = turn.page.find(ids)
    for record in known.values():
        queueing.wake(turn, record)
    return known


def _known(turn: Turn, ids: Sequence[str], wakes: bool = True) -> dict[str, Record]:
    known = _woken(turn, ids) if wakes else turn.page.find(ids)
    for case in (case for case in ids if case not in known):
        raise BadField(case, "id", "no such case is on record. Send it for a decision first.")
    return known
