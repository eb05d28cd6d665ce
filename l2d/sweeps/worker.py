"""The program of a worker process: it runs the cells that arrive on standard input."""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path

from l2d.sweeps.grid import Cell


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the sweep, which then stops us.
    # Results keep the real standard output; whatever a plugin prints goes to standard error.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    orders: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            orders.put(line)
        os._exit(0)  # The sweep has ended or was killed. No worker outlives it.

    threading.Thread(target=listen, daemon=True).start()
    from l2d.sweeps.cell import run_cell

    while True:
        shared, own, runs, place, wait = json.loads(orders.get())
        outcome = run_cell(Cell(shared, own), Path(runs), place, wait)
        print(json.dumps(outcome), file=results, flush=True)


if __name__ == "__main__":
    main()
