"""The two streams: results on standard output, progress and warnings on standard error."""

import json
import logging
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.markup import escape
from rich.table import Table
from rich.text import Text

from l2d.core import progress

_SECONDS_BETWEEN_LINES = 5

# The consoles that are drawing a bar. A message must go through one to appear above it.
_drawing: list[Console] = []


def printable(text: object) -> str:
    """Users' text with the characters that would steer a terminal spelled out."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda m: repr(m[0])[1:-1], str(text))


def _console(stderr: bool = False) -> Console:
    # Into a file or a pipe there is no edge to fold a table at.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: str = "", style: str | None = None) -> None:
    """Print a line of a result."""
    _console().print(printable(text), style=style)


def tell(text: str, style: str | None = None) -> None:
    """Print a line that is no part of the result."""
    console = _drawing[-1] if _drawing else _console(stderr=True)
    console.print(printable(text), style=style, soft_wrap=not console.is_terminal)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], text: int = 1) -> None:
    """Print a table whose first `text` columns are words and whose others are numbers.

    Numbers that do not fit the terminal go on in another table, beside the same words.
    """
    columns = [list(map(printable, each)) for each in zip_longest(header, *rows, fillvalue="")]
    console, block = _console(), columns[:text]
    for column in columns[text:]:
        wider = [*block, column]
        if len(block) > text and sum(_least_width(each) + 3 for each in wider) - 3 > console.width:
            console.print(_table(block, text), "")
            wider = [*columns[:text], column]
        block = wider
    console.print(_table(block, text))


def _least_width(column: list[str]) -> int:
    """A title may break between its words, and a cell should not break at all."""
    return max(map(cell_len, [*column[0].split(), *column[1:]]), default=0)


def _table(columns: list[list[str]], text: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    crowded = sum(max(map(cell_len, each)) + 3 for each in columns) - 3 > _console().width
    for position, column in enumerate(columns):
        if position < text:
            table.add_column(column[0], overflow="fold")
        else:
            width = _least_width(column) if crowded else None
            table.add_column(column[0], justify="right", width=width)
    for row in zip(*(column[1:] for column in columns), strict=True):
        table.add_row(*row)
    return table


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            tell(f"Warning: {record.getMessage()}", "yellow")
        else:
            tell(record.getMessage())


class _Bar(progress.Meter):
    """Progress in a terminal."""

    def __init__(self, bars: Any, title: str, total: float | None) -> None:
        self._bars, self._task = bars, bars.add_task(escape(printable(title)), total=total, text="")
        self._total = total

    def advance(self, amount: float = 1) -> None:
        self._bars.advance(self._task, amount)

    def skip(self) -> None:
        self._total = self._total and self._total - 1
        self._bars.update(self._task, total=self._total)

    def show(self, text: str) -> None:
        self._bars.update(self._task, text=printable(text))


class _Lines(progress.Meter):
    """Progress in a log file: a line now and then."""

    def __init__(self, title: str, total: float | None) -> None:
        self._title, self._total, self._done = title, total, 0.0
        self._start = self._last = time.monotonic()

    def advance(self, amount: float = 1) -> None:
        self._done += amount

    def skip(self) -> None:
        self._total = self._total and self._total - 1

    def show(self, text: str) -> None:
        now = time.monotonic()
        if now - self._last < _SECONDS_BETWEEN_LINES:
            return
        self._last = now
        if self._total and self._done:
            left = (now - self._start) * (self._total - self._done) / self._done
            text = f"{text} ({progress.duration(max(left, 0))} left)"
        tell(f"{self._title}: {text}")


class _Screen(progress.Listener):
    @contextmanager
    def meter(self, title: str, total: float | None) -> Iterator[progress.Meter]:
        if not sys.stderr.isatty():
            yield _Lines(title, total)
            return
        from rich.progress import BarColumn, Progress, TimeRemainingColumn

        class TwoLines(Progress):
            """The metrics stand under the bar, so that both fit in 80 columns."""

            def get_renderables(self) -> Iterator[Any]:
                yield self.make_tasks_table(self.tasks)
                yield from (Text(task.fields["text"]) for task in self.tasks)

        columns = ("{task.description}", BarColumn(), TimeRemainingColumn(), "left")
        screen = _console(stderr=True)
        with TwoLines(*columns, console=screen, transient=True, speed_estimate_period=3600) as bars:
            _drawing.append(bars.console)
            try:
                yield _Bar(bars, title, total)
            finally:
                _drawing.pop()


def connect() -> None:
    """Show the library's messages and progress on standard error."""
    progress.log.handlers = [_Log()]
    progress.log.setLevel(logging.INFO)
    progress.log.propagate = False
    progress.listener.set(_Screen())
