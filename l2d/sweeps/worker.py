"""What runs inside a worker process."""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from joblib.externals.loky import process_executor

from l2d.sweeps.grid import Cell, Result


def prepare(lifeline: Connection) -> None:
    """Set up a new worker. Only the sweep holds the other end of `lifeline`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the sweep, which then stops us.
    threading.Thread(target=_exit_when_closed, args=[lifeline], daemon=True).start()
    # Standard output is for the sweep's results, so what a plugin prints goes to standard error.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    os.environ.pop("PYTHONSAFEPATH", None)  # It was for our start, not for a plugin's scripts.
    # loky makes itself the default way to start processes, which a DataLoader cannot use.
    multiprocessing.set_start_method(None, force=True)
    # loky would take the data and compiled code that we keep for a leak, and replace the worker.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    importlib.import_module("l2d.sweeps.cell")
    gc.freeze()  # loky may collect garbage after each cell, and need not walk torch's modules.


def run(cell: Cell, runs: Path, place: dict[str, Any], wait: bool) -> Result:
    """`run_cell`, under a name that the sweep can import without importing torch."""
    from l2d.sweeps.cell import run_cell

    return run_cell(cell, runs, place, wait)


def _exit_when_closed(lifeline: Connection) -> None:
    """No worker outlives its sweep, however that ends.

    Standard input cannot serve here: a thread that reads it holds a lock that forked children
    need, and on Windows it blocks the import of numpy.
    """
    wait([lifeline])
    os._exit(0)
