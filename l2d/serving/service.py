"""Decisions, answers and labels against a ledger: each id is decided once, and counted once."""

import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from l2d.core.errors import InputError, listing, unknown
from l2d.core.files import Json
from l2d.core.parts.periods import PERIODS
from l2d.core.progress import log
from l2d.data import names
from l2d.inference.columns import Columns, queue_columns
from l2d.inference.predictor import Predictor
from l2d.policy.stream import Stream
from l2d.policy.usage import Usage
from l2d.serving import ledger, replies
from l2d.serving.bodies import Answer, Identified, Label
from l2d.serving.ledger import Ask, Ledger, Page, Record, State
from l2d.tables.records import BadField, Parser, validated
from l2d.tables.roster import read_roster

T = TypeVar("T")


@dataclass(frozen=True)
class Period:
    """What limits hold for, and the number of cases that are `expected` in one."""

    name: str = "day"
    expected: int | None = None

    def __post_init__(self) -> None:
        if self.name not in PERIODS:
            raise unknown("period", self.name, PERIODS)
        if self.expected is not None and self.expected < 1:
            raise InputError(f"expected is {self.expected}. Give the number of cases in a period.")


class Team:
    """All that follows from one roster, which `roster` holds as JSON rows."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.policy = predictor, (policy := predictor.policy)
        self.roster, self.stream = policy.terms.spelled()["roster"], Stream(policy)
        self.parser = Parser(predictor.schema, policy.terms, policy.config.decimal)


class Service:
    """Takes cases, answers and labels, from any thread. A call that raises changes nothing."""

    def __init__(self, run: str, predictor: Predictor, period: Period, kept: Ledger) -> None:
        self.run, self.store, self.team = run, kept.name, Team(predictor)
        self._started, self._period, self._ledger = predictor, period, kept
        self._lock, self._id_name = threading.Lock(), predictor.policy.config.id
        self._transact((), self._open, follow=False)

    def decide(self, cases: Sequence[Any]) -> list[Json]:
        parted = [self._parted(each) for each in cases]

        def work(page: Page) -> list[Json]:
            new: dict[str, Json] = {}
            for case, fields in parted:
                if case not in page.known and case not in new:
                    new[case] = self.team.parser.check(case, fields)
            page.added = self._decided(new, page.state) if new else []
            records = {**page.known, **{record.id: record for record in page.added}}
            return [dict(records[case].decision) for case, _ in parted]

        return self._transact([case for case, _ in parted], work)

    def answer(self, answers: Sequence[Any]) -> list[Json]:
        parted = [self._parted(each, needs_id=True) for each in answers]
        checked = [validated(Answer, case, fields | {"id": case}) for case, fields in parted]
        ids = [case for case, _ in parted]
        return self._transact(ids, lambda page: [dict(self._heard(page, each)) for each in checked])

    def label(self, labels: Sequence[Any]) -> list[Json]:
        parted = [self._parted(each, needs_id=True) for each in labels]
        classes = self.team.policy.task.classes

        def work(page: Page) -> list[Json]:
            for case, fields in parted:
                if not classes:
                    message = "this run has no classes. Send an answer's outcome."
                    raise BadField(case, "label", message)
                word = validated(Label, case, fields | {"id": case}).label
                if (label := names.position(word, classes)) < 0:
                    raise BadField(case, "label", f"send one of {listing(classes)}.")
                _changing(page, case).label = classes[label]
            return [{"id": case, "label": page.known[case].label} for case, _ in parted]

        return self._transact([case for case, _ in parted], work)

    def state(self) -> State:
        """The roster in force, and what this period has used."""
        return self._transact((), lambda page: replace(page.state))

    def set_roster(self, roster: Any) -> State:
        """For everyone who shares the store. Capacity that is used stays used."""
        team = self._team_of(roster, self._started.policy.config.decimal)

        def work(page: Page) -> State:
            page.state.roster = team.roster
            return replace(page.state)

        # The roster that it replaces may be one that this run cannot follow.
        state = self._transact((), work, follow=False)
        with self._lock:
            self.team = team
        return state

    def close(self) -> None:
        with self._lock:
            self._ledger.close()

    def _transact(self, ids: Iterable[str], work: Callable[[Page], T], follow: bool = True) -> T:
        def in_this_period(page: Page) -> T:
            page.state.turn_to(ledger.start_of(self._period.name, ledger.now()))
            if follow and page.state.roster != self.team.roster:
                self.team = self._team_of(page.state.roster)
                self.team.roster = page.state.roster
            return work(page)

        with self._lock:
            return self._ledger.transact(ids, in_this_period)

    def _open(self, page: Page) -> None:
        """A roster that was set while running outlasts a restart, until another is started with."""
        if page.state.started_with != self.team.roster:
            page.state.roster = page.state.started_with = self.team.roster
        if self.team.stream.has_capacities and not self._usage(page.state).expected:
            log.warning(
                "Capacities are first come, first served until a period has shown how many cases "
                "come. Give that number as expected, to pace them from the start."
            )

    def _team_of(self, roster: Any, decimal: str = "auto") -> Team:
        predictor = self._started
        seats = None if roster is None else read_roster(roster, decimal)
        terms = replace(predictor.policy.terms, roster=seats)
        if predictor.schema.shape is not None and terms.on_columns:
            raise InputError("This run takes arrays, which have no columns. Leave those out.")
        return Team(replace(predictor, policy=predictor.policy.changed(terms=terms)))

    def _parted(self, item: Any, needs_id: bool = False) -> tuple[str, Json]:
        """Its id and its other fields. A run that knows no ids makes one up for a case."""
        if not hasattr(item, "keys"):
            raise BadField(None, "id", 'it is no object. Send each one as {"id": …, …}.')
        fields = dict(item)
        own = [name for name in (self._id_name, "id") if name in fields]
        own = own or [n for n in fields if names.key(n) in (names.key(self._id_name or "id"), "id")]
        if own:
            return validated(Identified, None, {"id": fields.pop(own[0])}).id, fields
        if needs_id or self._id_name:
            raise BadField(None, "id", "it is missing. Send the id, which makes a retry safe.")
        return uuid.uuid4().hex, fields

    def _decided(self, new: Mapping[str, Json], state: State) -> list[Record]:
        team, time = self.team, ledger.now().isoformat(timespec="milliseconds")
        cases, ids, records = team.parser.cases(new), iter(new), []
        estimates = team.predictor.estimates(cases)
        decided, state.usage = team.stream.decide(cases, estimates, self._usage(state))
        for routed in decided:
            rows = _rows(queue_columns(team.policy, routed))
            experts = routed.decisions.expert
            for row, expert, bills in zip(rows, experts, routed.queue.bills, strict=True):
                asks = []
                if expert >= 0:
                    asks.append(
                        Ask(row["expert"], row.get("asked_prob", 1.0), float(bills[expert]))
                    )
                case = next(ids)
                records.append(Record(case, self.run, time, new[case], {"id": case, **row}, asks))
        return records

    def _heard(self, page: Page, reply: Answer) -> Json:
        record, policy = _changing(page, reply.id), self.team.policy
        before = record.latest or record.decision
        ask, is_new, overrun = replies.note(record, reply, policy)
        if record.decided_at >= page.state.period:
            page.state.usage = page.state.usage.plus(money=overrun)
        if not is_new:
            return before
        try:
            after = self._next_step(record, page.state)
        except BadField:  # The case was another run's, or its image is gone. The answer stands.
            label = ask.answer if ask.answer in policy.task.classes else before["prediction"]
            after = {"deferred": False, "expert": None, "prediction": label}
        record.latest = before | after
        return record.latest

    def _next_step(self, record: Record, state: State) -> Json:
        team, policy, usage = self.team, self.team.policy, self._usage(state)
        case = team.parser.cases({record.id: team.parser.check(record.id, record.inputs)})
        # Whoever was asked already and has yet to answer keeps the case, and is not counted twice.
        waiting = {names.key(ask.expert) for ask in record.asks if not ask.answered}
        loads = {key: max(load - (key in waiting), 0) for key, load in usage.loads.items()}
        heard, estimates = replies.heard(record, policy), team.predictor.estimates(case)
        routed = team.stream.go_on(case, estimates, heard, replace(usage, loads=loads))
        (row,), expert = _rows(queue_columns(policy, routed)), int(routed.decisions.expert[0])
        if expert >= 0 and policy.keys[expert] not in waiting:
            record.asks.append(Ask(row["expert"], 1.0, float(routed.queue.bills[0, expert])))
            state.usage = usage.plus([policy.keys[expert]], money=record.asks[-1].bill)
        return {name: cell for name, cell in row.items() if not name.startswith("audit")}

    def _usage(self, state: State) -> Usage:
        usage, expected = state.usage, self._period.expected or state.before
        return usage if usage.expected == expected else replace(usage, expected=expected)


def _changing(page: Page, case: str) -> Record:
    if case not in page.known:
        raise BadField(case, "id", "no such case is on record. Send it for a decision first.")
    return page.changed.setdefault(case, page.known[case])


def _rows(columns: Columns) -> list[Json]:
    """The columns as JSON rows, with None for an empty cell."""
    cells = ([None if c != c or c == "" else c for c in each.tolist()] for each in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
