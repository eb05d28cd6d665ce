"""What is kept of decisions, and the contract of whatever keeps it."""

import copy
import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Protocol, TypeVar

from l2d.core.errors import InputError
from l2d.core.files import Json
from l2d.policy.usage import Usage

T = TypeVar("T")

_REMEMBERED = 10_000
_OTHER_PERIODS = 3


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

    others: the usage of the last few periods that had any, in case a clock returns to one.
    roster: the one in force, as JSON rows. `started_with` is the one that it may have replaced.
    is_chosen: whether someone gave that roster, so that a run's own does not replace it.
    """

    period: str = ""
    usage: Usage = field(default_factory=Usage)
    others: Mapping[str, Usage] = field(default_factory=dict)
    roster: list[Json] | None = None
    started_with: list[Json] | None = None
    is_chosen: bool = False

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

    def latest(self, count: int) -> list[Record]:
        """The cases that were decided last."""

    def probe(self) -> None:
        """Raise `StoreDown` unless a case could be written now."""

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

    def latest(self, count: int) -> list[Record]:
        return list(itertools.islice(reversed(self._records.values()), count))

    def probe(self) -> None:
        pass

    def close(self) -> None:
        pass


def now() -> datetime:
    return datetime.now(UTC)


def stamp(time: str | date) -> str:
    """A time as records hold it, which sorts. A date is its midnight, and no zone means UTC."""
    try:
        read = datetime.fromisoformat(str(time))
        read = read.astimezone(UTC) if read.tzinfo else read.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        forms = "2025-07-01, or 2025-07-01T09:30+02:00"
        raise InputError(f"{time!r} is no date. Write one as {forms}.") from error
    return read.isoformat(timespec="milliseconds")


def start_of(period: str, time: datetime) -> str:
    """When the period began that holds this time, as text that sorts. A week begins on Monday."""
    if period == "week":
        time -= timedelta(days=time.weekday())
    kept = {"minute": 16, "hour": 13, "month": 7}.get(period, 10)
    return time.isoformat()[:kept] + "0000-01-01T00:00"[kept:]
