"""The ledger of a `Router` that has no store."""

import copy
import itertools
from bisect import bisect_left, bisect_right, insort
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from l2d.core.files import Json
from l2d.serving.ledger import Offer, Page, Record, State

T = TypeVar("T")

_REMEMBERED = 10_000


class Memory:
    """Keeps the counts, the queue, and only the latest other cases. The caller locks."""

    name = "in memory"

    def __init__(self) -> None:
        self._state = State()
        self._queued, self._others = dict[str, Record](), OrderedDict[str, Record]()
        # Sorted, with the best offer and the first to wake at the end, where taking is cheap.
        self._offers = defaultdict[str, list[tuple[float, Offer]]](list)
        self._wakes: list[tuple[float, str]] = []

    def transact(self, work: Callable[[Page], T]) -> T:
        page = Page(copy.copy(self._state), self)
        result = work(page)
        self._state = page.state
        for record in (*page.added, *page.changed.values()):
            self._keep(record)
        while len(self._others) > _REMEMBERED:
            self._others.popitem(last=False)
        return result

    def records(self, ids: Iterable[str]) -> list[Record]:
        found = (self._queued.get(case) or self._others.get(case) for case in dict.fromkeys(ids))
        return [copy.deepcopy(record) for record in found if record]

    def offers(self, expert: str, minutes: float, money: float, count: int) -> list[Offer]:
        best = (offer for _, offer in reversed(self._offers[expert]))
        fitting = (each for each in best if each.minutes <= minutes and each.bill <= money)
        return list(itertools.islice(fitting, count))

    def withdraw(self, expert: str, ids: Sequence[str]) -> None:
        for offer in (self._queued[case].offers[expert] for case in ids):
            _remove(self._offers[expert], (offer.priority, offer))

    def woken(self, now: float, count: int) -> list[Record]:
        first = bisect_right(self._wakes, -now, key=lambda entry: entry[0])
        return self.records(case for _, case in self._wakes[first:][: -count - 1 : -1])

    def open(self, after: tuple[float, str], count: int) -> list[Record]:
        end = bisect_left(self._wakes, (-after[0], after[1]))
        return self.records(case for _, case in self._wakes[max(end - count, 0) : end][::-1])

    def settled(self, after: int, count: int) -> list[Record]:
        later = [record for record in self._others.values() if (record.settled or 0) > after]
        return self.records(
            record.id for record in sorted(later, key=lambda r: r.settled or 0)[:count]
        )

    def count(self) -> tuple[int, int]:
        held = sum(bool(each.ticket and each.ticket.holder) for each in self._queued.values())
        return len(self._queued) - held, held

    def name_run(self, run: str, layout: Json) -> None:
        pass

    def latest(self, count: int) -> list[Record]:
        records = itertools.chain(reversed(self._queued.values()), reversed(self._others.values()))
        return list(itertools.islice(records, count))

    def probe(self) -> None:
        pass

    def close(self) -> None:
        pass

    def _keep(self, record: Record) -> None:
        if old := self._queued.pop(record.id, None):
            for places, entry in self._entries(old):
                _remove(places, entry)
        if record.ticket is None or record.ticket.wakes is None:
            self._others[record.id] = record
            return
        self._queued[record.id] = record
        for places, entry in self._entries(record):
            insort(places, entry)

    def _entries(self, record: Record) -> list[tuple[list[Any], Any]]:
        offers = [(self._offers[who], (own.priority, own)) for who, own in record.offers.items()]
        return [(self._wakes, (-(record.queued.wakes or 0), record.id)), *offers]


def _remove(places: list[Any], entry: Any) -> None:
    del places[bisect_left(places, entry) : bisect_right(places, entry)]
