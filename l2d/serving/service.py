"""Decisions, answers and labels against the books: each id is decided once, and counted once."""

import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from l2d.core.errors import InputError, listing, unknown
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.heldout import Evidence
from l2d.data.terms import Terms
from l2d.inference.columns import Columns, queue_columns, trusted_columns
from l2d.models.scorer import Scorer
from l2d.policy.draws import draws
from l2d.policy.policy import Policy
from l2d.policy.stream import Stream, Used
from l2d.serving import ledger, replies
from l2d.serving.intake import Arrival, BadField, Intake, cell_of, id_of
from l2d.serving.ledger import Ask, Books, Json, Ledger, Page, Record
from l2d.tables.frames import cell_text
from l2d.tables.roster import read_roster

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """`expected` is the number of cases in a `period`. The other two are shares."""

    expected: int | None = None
    period: str = "day"
    explore: float | None = None
    audit: float | None = None

    def __post_init__(self) -> None:
        if self.period not in ledger.PERIODS:
            raise unknown("period", self.period, ledger.PERIODS)
        if self.expected is not None and self.expected < 1:
            raise InputError(f"expected is {self.expected}. Give the number of cases in a period.")


@dataclass(frozen=True, eq=False)
class Shift:
    """All that follows from one roster."""

    roster: list[Json] | None
    policy: Policy
    stream: Stream
    intake: Intake
    keys: list[str]


class Service:
    """Safe across threads. A call that raises has changed nothing."""

    def __init__(
        self,
        run: str,
        config: Config,
        scorer: Scorer,
        evidence: Evidence,
        policy: Policy,
        options: Options,
        ledger: Ledger,
    ) -> None:
        self.run, self.config, self.options = run, config, options
        self.store = ledger.name
        self._scorer, self._evidence, self._ledger = scorer, evidence, ledger
        self._lock, self._id_name = threading.Lock(), names.key(config.id or "id")
        self.shift = self._shift_of(policy)
        self._transact((), self._open, follow=False)

    def decide(self, cases: Sequence[Any]) -> list[Json]:
        parted = list(map(self._parted, cases))

        def work(page: Page) -> list[Json]:
            new = {case: fields for case, fields in reversed(parted) if case not in page.known}
            order = dict.fromkeys(case for case, _ in parted if case in new)
            if arrivals := [self.shift.intake.check(case, new[case]) for case in order]:
                page.added = self._decided(arrivals, page.books)
            records = {**page.known, **{record.id: record for record in page.added}}
            return [dict(records[case].decision) for case, _ in parted]

        return self._transact([case for case, _ in parted], work)

    def answer(self, answers: Sequence[Any]) -> list[Json]:
        parted = [self._parted(each, needs_id=True) for each in answers]

        def work(page: Page) -> list[Json]:
            return [dict(self._heard(page, case, fields)) for case, fields in parted]

        return self._transact([case for case, _ in parted], work)

    def label(self, labels: Sequence[Any]) -> list[Json]:
        parted, task = [self._parted(each, needs_id=True) for each in labels], self._evidence.task

        def work(page: Page) -> list[Json]:
            for case, fields in parted:
                if not task.has_model:
                    raise BadField(
                        case, "label", "this run has no classes. Send an answer's outcome."
                    )
                word = cell_text(cell_of(case, "label", fields.get("label")))
                if (label := names.position(word, task.classes)) < 0:
                    raise BadField(case, "label", f"send one of {listing(task.classes)}.")
                _changing(page, case).label = task.classes[label]
            return [{"id": case, "label": page.known[case].label} for case, _ in parted]

        return self._transact([case for case, _ in parted], work)

    def state(self) -> Books:
        """The roster in force, and what this period has used."""
        return self._transact((), lambda page: replace(page.books))

    def set_roster(self, roster: Any) -> Books:
        """For everyone who shares the store. Places that are used stay used."""
        seats = None if roster is None else read_roster(roster, self.config.decimal)
        shift = self._shift_for(replace(self.shift.policy.terms, roster=seats))
        if shift.intake.shape is not None and (shift.intake.numbers or shift.intake.texts):
            raise InputError("This run takes arrays, which have no columns. Leave those out.")

        def work(page: Page) -> Books:
            page.books.roster = shift.roster
            return replace(page.books)

        # The roster that it replaces may be one that this run cannot follow.
        state = self._transact((), work, follow=False)
        with self._lock:
            self.shift = shift
        return state

    def close(self) -> None:
        with self._lock:
            self._ledger.close()

    def _transact(self, ids: Iterable[str], work: Callable[[Page], T], follow: bool = True) -> T:
        def in_this_period(page: Page) -> T:
            page.books.turn_to(ledger.start_of(self.options.period, ledger.now()))
            if follow and page.books.roster != self.shift.roster:
                roster = page.books.roster
                seats = None if roster is None else read_roster(roster)
                shift = self._shift_for(replace(self.shift.policy.terms, roster=seats))
                self.shift = replace(shift, roster=roster)
            return work(page)

        with self._lock:
            return self._ledger.transact(ids, in_this_period)

    def _open(self, page: Page) -> None:
        """A roster that was set while running outlasts a restart, until another is started with."""
        if page.books.started_with != self.shift.roster:
            page.books.roster = page.books.started_with = self.shift.roster
        if self.shift.stream.has_capacities and not (self.options.expected or page.books.before):
            log.warning(
                "Capacities are first come, first served until a period has shown how many cases "
                "come. Give that number as expected, to pace them from the start."
            )

    def _shift_for(self, terms: Terms) -> Shift:
        return self._shift_of(Policy.of(self.config, self._evidence, terms, self.shift.policy.rule))

    def _shift_of(self, policy: Policy) -> Shift:
        return Shift(
            policy.terms.spelled()["roster"],
            policy,
            Stream(policy, self.options.explore),
            Intake(self._scorer.reader, policy.terms),
            list(map(names.key, policy.task.experts)),
        )

    def _parted(self, item: Any, needs_id: bool = False) -> tuple[str, Json]:
        """Its id and its other fields. A run that knows no ids makes one up for a case."""
        if not hasattr(item, "keys"):
            raise BadField(None, "id", 'it is no object. Send each one as {"id": …, …}.')
        fields = dict(item)
        own = [n for n in fields if n == self.config.id] or ["id"] * ("id" in fields)
        own = own or [n for n in fields if names.key(n) in (self._id_name, "id")]
        if not own and (needs_id or self.config.id):
            raise BadField(None, "id", "it is missing. Send the id, which makes a retry safe.")
        case = id_of(fields.pop(own[0])) if own else uuid.uuid4().hex
        return case, fields

    def _scored(self, arrivals: Sequence[Arrival]) -> tuple[Cases, Estimates]:
        cases = self.shift.intake.cases(arrivals)
        inputs = self._scorer.inputs(cases, self.shift.policy.evidence)
        return cases, self._scorer.model.estimates(inputs)

    def _decided(self, arrivals: Sequence[Arrival], state: Books) -> list[Record]:
        shift, options, used = self.shift, self.options, self._used(state)
        cases, estimates = self._scored(arrivals)
        audited = draws(cases, self.config.seed, "audit") < options.audit if options.audit else None
        records: list[Record] = []
        time = ledger.now().isoformat(timespec="milliseconds")
        for routed, chances in shift.stream.decide(cases, estimates, used):
            rows = zip(
                _rows(queue_columns(shift.policy, routed)),
                routed.decisions.expert,
                chances.tolist(),
                routed.queue.bills,
                strict=True,
            )
            for row, expert, chance, bills in rows:
                arrival = arrivals[len(records)]
                asks = [Ask(row["expert"], chance, float(bills[expert]))] if expert >= 0 else []
                if options.explore is not None:
                    row["asked_prob"] = chance if asks else None
                if options.audit is not None:
                    row["audit"] = audited is not None and bool(audited[len(records)])
                    row["audit_prob"] = float(options.audit)
                decision = {"id": arrival.id, **row}
                records.append(Record(arrival.id, self.run, time, arrival.cells, decision, asks))
        self._book(used, state)
        return records

    def _heard(self, page: Page, case: str, fields: Mapping[str, Any]) -> Json:
        record, policy = _changing(page, case), self.shift.policy
        before = record.latest or record.decision
        ask, is_new, overrun = replies.note(record, fields, policy, self.config)
        if record.decided_at >= page.books.period:
            page.books.money += overrun
        if not is_new:
            return before
        if policy.rule.combines:
            record.latest = before | self._next_step(record, page.books)
        else:
            record.latest = before | replies.as_final(ask, before, policy.task)
        return record.latest

    def _next_step(self, record: Record, state: Books) -> Json:
        shift, used = self.shift, self._used(state)
        policy, heard = shift.policy, replies.heard(record, shift.policy)
        scored = self._scored([shift.intake.check(record.id, record.inputs)])
        # Whoever was asked already and has yet to answer keeps their place, and needs no other.
        waiting = [names.key(ask.expert) for ask in record.asks if not ask.answered]
        held = np.isin(shift.keys, waiting) & (used.places > 0)
        routed = shift.stream.go_on(*scored, heard, replace(used, places=used.places - held))
        columns = queue_columns(policy, routed)
        (row,) = _rows(
            columns | trusted_columns(policy, routed) if policy.task.by_outcome else columns
        )
        expert = int(routed.decisions.expert[0])
        if expert >= 0 and shift.keys[expert] not in waiting:
            record.asks.append(Ask(row["expert"], 1.0, float(routed.queue.bills[0, expert])))
            used.places[expert] += 1
            used.money += record.asks[-1].bill
            self._book(used, state)
        if "asked_prob" in record.decision:
            row["asked_prob"] = 1.0 if expert >= 0 else None
        return row

    def _used(self, state: Books) -> Used:
        places = np.array([state.places.get(key, 0) for key in self.shift.keys], np.int64)
        expected = self.options.expected or state.before
        return Used(places, state.cases, state.deferred, state.money, expected)

    def _book(self, used: Used, state: Books) -> None:
        state.places = state.places | dict(zip(self.shift.keys, used.places.tolist(), strict=True))
        state.cases, state.deferred, state.money = used.cases, used.deferred, used.money


def _changing(page: Page, case: str) -> Record:
    if case not in page.known:
        raise BadField(case, "id", "no such case is on record. Send it for a decision first.")
    return page.changed.setdefault(case, page.known[case])


def _rows(columns: Columns) -> list[Json]:
    """With None for an empty cell."""
    cells = ([None if c != c or c == "" else c for c in each.tolist()] for each in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
