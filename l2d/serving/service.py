"""Decisions, answers and labels against a ledger: each id is decided once, and counted once."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from l2d.core.errors import InputError, listing, unknown
from l2d.core.files import Json
from l2d.core.parts.periods import PERIODS
from l2d.core.progress import log
from l2d.data import names
from l2d.data.cases import Cases
from l2d.inference.columns import Columns, queue_columns
from l2d.inference.predictor import Predictor
from l2d.policy.stream import Stream
from l2d.policy.usage import Usage
from l2d.serving import ledger, replies
from l2d.serving.bodies import Answer, Label
from l2d.serving.identity import Ids
from l2d.serving.ledger import Ask, Ledger, Page, Record, State
from l2d.serving.rosters import check_roster
from l2d.serving.watch import Watch
from l2d.tables.records import BadField, Parser, validated
from l2d.tables.roster import read_roster

T = TypeVar("T")

_SAMPLED = 100  # The latest cases that a roster is tried on.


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

    def __init__(
        self, run: str, predictor: Predictor, period: Period, kept: Ledger, has_roster: bool
    ) -> None:
        """`has_roster` says whether the predictor's was given for this start, or is the run's."""
        self.run, self.store, self.team = run, kept.name, Team(predictor)
        self._started, self._period, self._ledger = predictor, period, kept
        self._lock, self._ids = threading.Lock(), Ids(predictor)
        self.watch = Watch(predictor.scorer.reader)
        if has_roster:
            self._check(self.team, starts=True)
        self._transact((), lambda page: self._open(page.state, has_roster), follow=False)

    def decide(self, cases: Sequence[Any]) -> list[Json]:
        parted = list(map(self._ids.of_case, cases))

        def work(page: Page) -> tuple[list[Json], Cases | None]:
            parser, read = self.team.parser, None
            new: dict[str, Json] = {}
            for case, fields in parted:
                first = page.known[case].inputs if case in page.known else new.get(case)
                if first is None:
                    new[case] = parser.check(case, fields)
                else:
                    self._ids.check_same(case, fields, first, parser)
            if new:
                read = parser.cases(new)
                page.added = self._decided(new, read, page.state)
            records = {**page.known, **{record.id: record for record in page.added}}
            return [dict(records[case].decision) for case, _ in parted], read

        decisions, read = self._transact([case for case, _ in parted], work)
        if read is not None:
            self.watch.see(read)
        return decisions

    def answer(self, answers: Sequence[Any]) -> list[Json]:
        parted = list(map(self._ids.of_reply, answers))
        checked = [validated(Answer, case, fields | {"id": case}) for case, fields in parted]
        ids = [case for case, _ in parted]
        return self._transact(ids, lambda page: [dict(self._heard(page, each)) for each in checked])

    def label(self, labels: Sequence[Any]) -> list[Json]:
        parted = list(map(self._ids.of_reply, labels))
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

    def probe(self) -> None:
        """Raise `StoreDown` unless a case could be stored now."""
        with self._lock:
            self._ledger.probe()

    def set_roster(self, roster: Any) -> State:
        """For everyone who shares the store. Capacity that is used stays used."""
        team = self._team_of(roster, self._started.policy.config.decimal)
        self._check(team, starts=False)

        def work(page: Page) -> State:
            page.state.roster, page.state.is_chosen = team.roster, True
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
            if follow:
                self._follow(page.state)
            return work(page)

        with self._lock:
            return self._ledger.transact(ids, in_this_period)

    def _follow(self, state: State) -> None:
        if state.roster != self.team.roster:
            try:
                self.team = self._team_of(state.roster)
            except InputError as error:
                cause = "This run cannot follow the store's roster, so give it another"
                raise InputError(f"{cause}. {error}") from error
            self.team.roster = state.roster

    def _open(self, state: State, has_roster: bool) -> None:
        """The store's roster outlasts a restart, until another is given than at the last start."""
        own = self.team.roster
        if has_roster and own != state.started_with:
            state.roster, state.started_with, state.is_chosen = own, own, True
        elif own is not None and not state.is_chosen:
            state.roster = own
        if state.roster != own:
            log.info("The store's roster stays in force. To change it, give or send another.")
        self._follow(state)
        if self.team.stream.has_capacities and not self._usage(state).expected:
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

    def _check(self, team: Team, starts: bool) -> None:
        if team.policy.terms.on_columns:
            with self._lock:
                latest = [record.inputs for record in self._ledger.latest(_SAMPLED)]
            check_roster(team.policy.terms, self._started, latest, starts)

    def _decided(self, new: Mapping[str, Json], cases: Cases, state: State) -> list[Record]:
        team, time = self.team, ledger.now().isoformat(timespec="milliseconds")
        ids, records = iter(new), []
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
        if not (is_new and before["deferred"]):  # Once a label is final, answers are only logged.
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
