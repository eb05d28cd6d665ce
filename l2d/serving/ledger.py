"""What is kept of decisions, and the contract of whatever keeps it."""

import copy
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Protocol, TypeVar

from l2d.core.files import Json
from l2d.policy.usage import Usage

T = TypeVar("T")

_REMEMBERED = 10_000


class StoreDown(Exception):
    """The store cannot be reached or written just now. The same call may be tried again.

    >>> issubclass(l2d.StoreDown, l2d.InputError)
    False
    """


@dataclass
class Ask:
    """One expert's part in a case. `answer` is as it was sent, and `bill` what was booked."""

    expert: str
    asked_prob: float | None = None
    bill: float = 0.0
    answered: bool = False
    answer: str | None = None
    confidence: float | None = None
    price: float | None = None
    outcome: float | None = None


@dataclass
class Record:
    """A case. `decision` is the first, which never changes, and `latest` that after any answers."""

    id: str
    run: str
    decided_at: str
    inputs: Json
    decision: Json
    asks: list[Ask]
    latest: Json | None = None
    label: str | None = None


@dataclass
class State:
    """The current period and its usage.

    before: the number of cases in the last period that had any.
    roster: the one in force, as JSON rows. `started_with` is the one that it may have replaced.
    """

    period: str = ""
    usage: Usage = field(default_factory=Usage)
    before: int | None = None
    roster: list[Json] | None = None
    started_with: list[Json] | None = None

    def turn_to(self, period: str) -> None:
        """A clock that is behind another's never brings an old period back."""
        if period > self.period:
            self.before = int(self.usage.cases) or self.before
            self.period, self.usage = period, Usage()


@dataclass
class Page:
    """One transaction's view: it may change the `state`, and list `added` and `changed` records."""

    state: State
    known: Mapping[str, Record]
    added: list[Record] = field(default_factory=list)
    changed: dict[str, Record] = field(default_factory=dict)


class Ledger(Protocol):
    name: str

    def transact(self, ids: Iterable[str], work: Callable[[Page], T]) -> T:
        """Run `work` alone, with the records of these ids. All it does is kept, or none of it."""

    def name_run(self, run: str, layout: Json) -> None:
        """Note how a run's log was laid out."""

    def close(self) -> None: ...


class Memory:
    """Keeps the counts, and only the latest cases, so that it never grows. The caller locks."""

    name = "in memory"

    def __init__(self) -> None:
        self._state, self._records = State(), OrderedDict[str, Record]()

    def transact(self, ids: Iterable[str], work: Callable[[Page], T]) -> T:
        known = {each: copy.deepcopy(self._records[each]) for each in ids if each in self._records}
        page = Page(copy.copy(self._state), known)
        result = work(page)
        self._state = page.state
        for record in (*page.added, *page.changed.values()):
            self._records[record.id] = record
        while len(self._records) > _REMEMBERED:
            self._records.popitem(last=False)
        return result

    def name_run(self, run: str, layout: Json) -> None:
        pass

    def close(self) -> None:
        pass


def now() -> datetime:
    return datetime.now(UTC)


def start_of(period: str, time: datetime) -> str:
    """When the period began that holds this time, as text that sorts. A week begins on Monday."""
    if period == "week":
        time -= timedelta(days=time.weekday())
    kept = {"minute": 16, "hour": 13, "month": 7}.get(period, 10)
    return time.isoformat()[:kept] + "0000-01-01T00:00"[kept:]
