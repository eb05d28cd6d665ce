"""Long-lived worker processes on this machine, each with its own device or share of the cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
from joblib.externals import loky

from l2d.core.progress import log
from l2d.sweeps import worker as inside
from l2d.sweeps.grid import Cell, Result, result

Place = dict[str, Any]


def run_locally(
    cells: Sequence[Cell], runs: Path, count: int | None
) -> Generator[tuple[int, Result], None, None]:
    """Yield each cell's position and result as it ends. Closing this stops the workers."""
    waiting = deque((position, False) for position in range(len(cells)))
    running: dict[futures.Future[Result], tuple[int, _Worker, Place]] = {}
    with _pool_of_workers() as workers:
        # The first worker imports torch while this process does so to count the devices.
        workers[0].submit(os.getpid)
        places = _placements(count, str(cells[0].shared.get("device", "auto")), len(cells))
        devices = ", ".join(dict.fromkeys(place["device"] for place in places))
        log.info(f"Cells: {len(cells):,}. Workers: {len(places)}, on {devices}.")
        workers += [_Worker() for _ in places[1:]]
        idle = deque(zip(workers, places, strict=True))
        while waiting or running:
            while waiting and idle:
                (position, wait), (worker, place) = waiting.popleft(), idle.popleft()
                future = worker.submit(inside.run, cells[position], runs, place, wait)
                running[future] = position, worker, place
            # On Windows, Ctrl-C does not interrupt a wait that has no timeout.
            for future in futures.wait(running, 1, futures.FIRST_COMPLETED).done:
                position, worker, place = running.pop(future)
                outcome = _outcome(future, cells[position])
                if outcome["state"] == "failed" and place["device"] != "cpu":
                    worker.stop()  # A fault on the device would fail every later cell too.
                idle.append((worker, place))
                if outcome["state"] == "busy":
                    waiting.append((position, True))  # Another sweep has it: come back last.
                else:
                    yield position, outcome


@contextmanager
def _pool_of_workers() -> Iterator[list["_Worker"]]:
    """A list of workers, at first of one, which are all stopped at the end, even after SIGTERM.

    A worker ends itself with its sweep too, but not while it is stuck in its first imports.
    """
    workers, is_main = [_Worker()], threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield workers
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for worker in workers:
            worker.stop()


def _outcome(future: futures.Future[Result], cell: Cell) -> Result:
    error = future.exception()
    if error is None:
        return future.result()
    if isinstance(error, futures.BrokenExecutor):
        cause = "Its worker died, at an error shown above or else perhaps for lack of memory."
        return result(cell, "failed", error=cause)
    return result(cell, "failed", error=f"{type(error).__name__}: {error}")


def _placements(workers: int | None, device: str, cells: int) -> list[Place]:
    """Each worker's settings. By default there is one for each GPU, or enough to fill the cores."""
    cores, devices, threads = joblib.cpu_count(), _devices(device), _asked_threads()
    if workers is None:
        workers = max(1, cores // (threads or 1)) if devices == ["cpu"] else len(devices)
    threads, count = threads or max(1, cores // workers), min(workers, cells)
    return [{"device": devices[i % len(devices)], "threads": threads} for i in range(count)]


def _asked_threads() -> int:
    """`OMP_NUM_THREADS`, or 0. Of a list, the first number is that of the outermost level."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) if first.isdecimal() else 0


def _devices(device: str) -> list[str]:
    if device == "cpu":
        return [device]
    import torch

    from l2d.models.hardware import find_device

    found = find_device(device)
    if found.type == "cuda" and found.index is None:
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [str(found)]


class _Worker:
    """A pool of one process, since a process that dies fails all that its pool was running.

    The pool is loky's, which unlike the standard library's does not run the user's script again.
    """

    def __init__(self) -> None:
        self._pool: loky.ProcessPoolExecutor | None = None

    def submit(self, function: Callable[..., Any], *args: Any) -> futures.Future[Any]:
        """Call a function in the process, which is started anew if it died or was stopped."""
        if self._pool is not None:
            try:
                return self._pool.submit(function, *args)
            except futures.BrokenExecutor:
                self.stop()
        self._lifeline = theirs, _ = multiprocessing.Pipe(duplex=False)
        threads = {"OMP_NUM_THREADS": str(_asked_threads() or 1)}  # A cell sets torch's own.
        with _safe_path():
            self._pool = loky.ProcessPoolExecutor(
                1, initializer=inside.prepare, initargs=(theirs,), env=threads
            )
            return self._pool.submit(function, *args)

    def stop(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.shutdown(kill_workers=True)
            for end in self._lifeline:
                end.close()


@contextmanager
def _safe_path() -> Iterator[None]:
    """Keep processes that start here from importing a user's `random.py` in place of Python's."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = before
