"""Long-lived worker processes on this machine, each with its own device or share of the cores."""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from l2d.base.progress import log
from l2d.sweeps.grid import Cell, Result, result


def _placements(workers: int | None, device: str, cells: int) -> list[dict[str, Any]]:
    """Each worker's settings. By default there is one for each GPU, or else for each core."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    devices = _devices(device)
    workers = workers or (cores if devices == ["cpu"] else len(devices))
    threads, count = max(1, cores // workers), min(workers, cells)
    return [{"device": devices[i % len(devices)], "threads": threads} for i in range(count)]


def _devices(device: str) -> list[str]:
    if device == "cpu":
        return [device]
    import torch

    from l2d.models.hardware import find_device

    found = find_device(device)
    if found.type == "cuda" and found.index is None:
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [str(found)]


def run_locally(
    cells: Sequence[Cell], runs: Path, count: int | None
) -> Iterator[tuple[int, Result]]:
    """Yield each cell's position and result as it ends."""
    waiting = deque((position, False) for position in range(len(cells)))
    ended: queue.SimpleQueue[tuple[int, Result]] = queue.SimpleQueue()

    def feed(worker: _Worker, place: dict[str, Any]) -> None:
        with contextlib.suppress(IndexError):
            while True:
                position, wait = waiting.popleft()
                outcome = worker.run(cells[position], runs, place, wait)
                if outcome["state"] == "failed" and place["device"] != "cpu":
                    worker.stop()  # A fault on the device would fail every later cell too.
                if outcome["state"] == "busy":
                    waiting.append((position, True))  # Another sweep has it: come back last.
                else:
                    ended.put((position, outcome))

    # The first worker imports torch while this process does so to count the devices.
    workers = [_Worker()]
    try:
        places = _placements(count, str(cells[0].shared.get("device", "auto")), len(cells))
        devices = ", ".join(dict.fromkeys(place["device"] for place in places))
        log.info(f"Cells: {len(cells):,}. Workers: {len(places)}, on {devices}.")
        workers += [_Worker() for _ in places[1:]]
        for pair in zip(workers, places, strict=True):
            threading.Thread(target=feed, args=pair, daemon=True).start()
        for _ in cells:
            yield ended.get()
    finally:
        waiting.clear()
        for worker in workers:
            worker.stop()


class _Worker:
    """A process that takes cells as lines of JSON. One that dies fails its cell and is replaced."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = self._start()

    def run(self, cell: Cell, runs: Path, place: dict[str, Any], wait: bool) -> Result:
        order = [cell.shared, cell.own, str(runs), place, wait]
        with contextlib.suppress(OSError, ValueError):
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            print(json.dumps(order, default=str), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())
        self.stop()
        return result(cell, "failed", error="Its worker died, perhaps for lack of memory.")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()

    def _start(self) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "l2d.sweeps.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"OMP_NUM_THREADS": "1", **os.environ},  # A cell sets torch's own threads.
        )
