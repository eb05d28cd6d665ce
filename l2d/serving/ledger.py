"""What is kept of decisions, and the contract of whatever keeps it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Protocol, TypeVar

from l2d.core.files import Json
from l2d.policy.usage import Usage

T = TypeVar("T")

_OTHER_PERIODS = 3


class StoreDown(Exception):
    """The store cannot be reached or written just now. The same call may be tried again.

    >>> issubclass(l2d.StoreDown, l2d.InputError)
    False
    """


@dataclass
class Ask:
    """One expert's part in a case. `answer` is as it was sent, and `bill` what was booked.

    assigned, replied: when they took the case from the queue, and when they answered.
    minutes: how long they took. `booked` is how long they were expected to.
    only_logged: the answer has no say in the final label.
    """

    expert: str
    asked_prob: float | None = None
    bill: float = 0.0
    answered: bool = False
    answer: str | None = None
    confidence: float | None = None
    price: float | None = None
    outcome: float | None = None
    assigned: float | None = None
    replied: float | None = None
    minutes: float | None = None
    booked: float = 0.0
    only_logged: bool = False
    corrected: bool = False


class Offer(NamedTuple):
    """A waiting case as one expert would take it. `minutes` are 0 where they are not known."""

    case: str
    priority: float
    minutes: float
    bill: float
    due: float


@dataclass
class Ticket:
    """A submitted case's place in the queue. Times are timestamps, and experts their keys.

    offers: the priority, minutes and bill for each expert, made under the roster `offered_under`.
    passed: those who skipped it.
    explorer: the expert to whom it was drawn at random, at the rate `explored`.
    is_wanted: the rule wanted a review, and none has come.
    is_counted: it counts against the budget.
    """

    due: float
    status: Literal["waiting", "assigned", "final"] = "waiting"
    offers: dict[str, Sequence[float]] = field(default_factory=dict)
    offered_under: str = ""
    holder: str | None = None
    lease: float | None = None
    passed: list[str] = field(default_factory=list)
    explorer: str | None = None
    explored: float | None = None
    is_wanted: bool = False
    is_counted: bool = False

    @property
    def wakes(self) -> float | None:
        """When it next changes by itself."""
        return None if self.status == "final" else min(self.due, self.lease or self.due)


@dataclass
class Record:
    """A case. `decision` is the first, which never changes, and `latest` that after any answers.

    settled: its number among the final labels, which a correction renews, and `settled_at` when.
    """

    id: str
    run: str
    decided_at: str
    inputs: Json
    decision: Json
    asks: list[Ask]
    latest: Json | None = None
    label: str | None = None
    ticket: Ticket | None = None
    settled: int | None = None
    settled_at: str | None = None

    @property
    def now(self) -> Json:
        return self.latest or self.decision

    @property
    def queued(self) -> Ticket:
        """The ticket of a case that was submitted."""
        assert self.ticket is not None
        return self.ticket

    @property
    def offers(self) -> dict[str, Offer]:
        """By the expert's key, while it waits."""
        if (ticket := self.ticket) is None or ticket.status != "waiting":
            return {}
        own = ticket.offers.items()
        return {
            who: Offer(self.id, rank, minutes, bill, ticket.due)
            for who, (rank, minutes, bill) in own
        }


@dataclass
class State:
    """The current period and its usage.

    others: the usage of the last few periods that had any, in case a clock returns to one.
    roster: the one in force, as JSON rows. `started_with` is the one that it may have replaced.
    is_chosen: whether someone gave that roster, so that a run's own does not replace it.
    carried: how many earlier cases' share of a budget or a spend is left for those that wait.
    offered_under: the roster that all waiting cases have been offered under, as a digest.
    settled, overdue, unreviewed: the final labels so far, the cases that were held too long, and
        those that were wanted for a review and got none.
    """

    period: str = ""
    usage: Usage = field(default_factory=Usage)
    others: Mapping[str, Usage] = field(default_factory=dict)
    roster: list[Json] | None = None
    started_with: list[Json] | None = None
    is_chosen: bool = False
    carried: float = 0.0
    offered_under: str = ""
    settled: int = 0
    overdue: int = 0
    unreviewed: int = 0

    @property
    def before(self) -> int | None:
        """The number of cases in the last period that had any."""
        earlier = [name for name, used in self.others.items() if name < self.period and used.cases]
        return int(self.others[max(earlier)].cases) if earlier else None

    def turn_to(self, period: str) -> None:
        """Each period keeps its own counts, so a wrong clock neither resets nor freezes another."""
        if period == self.period:
            return
        others = dict(self.others)
        if self.usage.cases or self.usage.loads or self.usage.money:
            others[self.period] = self.usage
        self.period, self.usage = period, others.pop(period, Usage())
        self.others = dict(list(others.items())[-_OTHER_PERIODS:])


class Index(Protocol):
    """The records as a transaction found them."""

    def records(self, ids: Iterable[str]) -> list[Record]: ...

    def offers(self, expert: str, minutes: float, money: float, count: int) -> list[Offer]:
        """The best that this expert has, of those that take no more than so much."""

    def withdraw(self, expert: str, ids: Sequence[str]) -> None:
        """Stop offering these cases to this expert, until their records change."""

    def woken(self, now: float, count: int) -> list[Record]:
        """The first of those whose tickets woke before now."""

    def open(self, after: tuple[float, str], count: int) -> list[Record]:
        """Those that are not final, in the order of their waking and their id."""

    def settled(self, after: int, count: int) -> list[Record]: ...

    def count(self) -> tuple[int, int]:
        """The cases that wait, and those that someone holds."""


@dataclass
class Page:
    """One transaction's view: it may change the `state`, and list `added` and `changed` records."""

    state: State
    index: Index
    added: list[Record] = field(default_factory=list)
    changed: dict[str, Record] = field(default_factory=dict)

    def find(self, ids: Iterable[str]) -> dict[str, Record]:
        return {record.id: record for record in self.index.records(ids)}

    def settle(self, record: Record, at: str | None) -> None:
        """Put a case's final label at the end of those that a cursor reads."""
        self.state.settled += 1
        record.settled, record.settled_at = self.state.settled, at


class Ledger(Protocol):
    name: str

    def transact(self, work: Callable[[Page], T]) -> T:
        """Run `work` alone. All it does is kept, or none of it."""

    def name_run(self, run: str, layout: Json) -> None:
        """Note how a run's log was laid out."""

    def latest(self, count: int) -> list[Record]:
        """The cases that were decided last."""

    def probe(self) -> None:
        """Raise `StoreDown` unless a case could be written now."""

    def close(self) -> None: ...


def now() -> datetime:
    return datetime.now(UTC)
