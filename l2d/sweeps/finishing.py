"""Waiting for cells to end, with their progress and each of their warnings once."""

from collections import Counter
from collections.abc import Generator
from contextlib import closing

from l2d.core import progress
from l2d.sweeps.grid import Result


def finished(
    ending: Generator[tuple[int, Result], None, None], count: int, title: str
) -> list[Result]:
    """The results of so many cells in their order. `ending` gives each with its position."""
    ended: dict[int, Result] = {}
    states: Counter[str] = Counter()
    warned: set[str] = set()
    with closing(ending), progress.meter(title, count) as meter:
        for position, outcome in ending:
            ended[position] = outcome
            states[outcome["state"]] += 1
            for warning in [each for each in outcome["warnings"] if each not in warned]:
                progress.log.warning(warning)
            warned.update(outcome["warnings"])
            (meter.skip if outcome["state"] == "skipped" else meter.advance)()
            counts = ", ".join(f"{number} {state}" for state, number in states.items())
            meter.show(f"{len(ended)} of {count} cells ({counts})")
    return [ended[position] for position in range(count)]
