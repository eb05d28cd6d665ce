"""What long work tells the user. The library is silent unless a listener is installed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("l2d")


class Meter:
    """One piece of work of known size. This base shows nothing."""

    def advance(self, amount: float = 1) -> None:
        """Count finished work."""

    def skip(self) -> None:
        """Take one unit off the total: it was done before, and says nothing of the time left."""

    def show(self, text: str) -> None:
        """Replace the metrics that stand beside the bar."""


class Listener:
    """Makes the meters. The command line installs one that draws them."""

    @contextmanager
    def meter(self, title: str, total: float | None) -> Iterator[Meter]:
        yield Meter()


listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def meter(title: str, total: float | None) -> Iterator[Meter]:
    """Show progress and time left for `total` units of work; call `advance` on the result."""
    with (listener.get() or Listener()).meter(title, total) as shown:
        yield shown


def duration(seconds: float) -> str:
    """A length of time, as precisely as an estimate deserves."""
    for unit, size in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
