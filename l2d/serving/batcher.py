"""One thread that serves waiting requests together, so that they share a commit."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from l2d.core.files import Json
from l2d.serving.ledger import StoreDown

Work = Callable[[Sequence[Any]], list[Json]]

_MOST_AT_ONCE = 1000


@dataclass(frozen=True, eq=False)
class _Waiting:
    items: Sequence[Any]
    reply: asyncio.Future[list[Json]]


class Batcher:
    """`work` gives one result for each item, or raises and changes nothing."""

    def __init__(self, work: Work) -> None:
        self._work, self._thread = work, ThreadPoolExecutor(1)
        self._waiting: list[_Waiting] = []
        self._serving: asyncio.Task[None] | None = None

    async def __call__(self, items: Sequence[Any]) -> list[Json]:
        waiting = _Waiting(items, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return await waiting.reply

    async def _serve(self) -> None:
        while self._waiting:
            sizes = itertools.accumulate(len(each.items) for each in self._waiting)
            count = max(sum(size <= _MOST_AT_ONCE for size in sizes), 1)
            group, self._waiting = self._waiting[:count], self._waiting[count:]
            results = await asyncio.wrap_future(self._thread.submit(self._results, group))
            for each, result in zip(group, results, strict=True):
                if each.reply.done():  # Its caller has gone.
                    continue
                if isinstance(result, Exception):
                    each.reply.set_exception(result)
                else:
                    each.reply.set_result(result)

    def _results(self, group: Sequence[_Waiting]) -> list[list[Json] | Exception]:
        """A request that fails does so alone."""
        try:
            done = iter(self._work([item for each in group for item in each.items]))
        except Exception as error:
            if len(group) == 1 or isinstance(error, StoreDown):
                return [error] * len(group)
            half = len(group) // 2
            return self._results(group[:half]) + self._results(group[half:])
        return [list(itertools.islice(done, len(each.items))) for each in group]
