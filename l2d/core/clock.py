"""Time zones, and the shifts that people work in them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from l2d.core.errors import InputError

_DAY = 24 * 60
_SPAN = re.compile(r"(\d\d?)(?:[:.](\d\d))?(?::00)?\s*[-–—]\s*(\d\d?)(?:[:.](\d\d))?(?::00)?")


def zone_of(name: str) -> tzinfo:
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"Unknown time zone {name!r}. Give one such as Europe/Berlin.") from error


def moved(times: np.ndarray, source: str, target: str) -> np.ndarray:
    """Times on the clocks of one zone, as those of another show them."""
    if source == target or times.dtype.kind != "M":
        return times
    here, there, known = zone_of(source), zone_of(target), ~np.isnat(times)
    starts, place = np.unique(times[known].astype("M8[15m]"), return_inverse=True)
    clocks = starts.astype("M8[s]").tolist()
    offsets = [t.replace(tzinfo=here).astimezone(there).replace(tzinfo=None) - t for t in clocks]
    times = times.astype("M8[us]")
    times[known] += np.array(offsets, "m8[us]")[place]
    return times


@dataclass(frozen=True)
class Shift:
    """The stretches of each day that someone works, in minutes after midnight on the local clock.

    One that runs over midnight ends after minute 1,440. None overlaps or touches another.
    """

    spans: tuple[tuple[int, int], ...]

    @classmethod
    def parse(cls, text: str, where: str) -> Self:
        """From `09:00-17:00`, or several of those joined by `|`."""
        works = np.zeros(_DAY, bool)
        for part in filter(None, map(str.strip, text.split("|"))):
            hour, minute, last_hour, last_minute = (
                [int(each or 0) for each in found.groups()]
                if (found := _SPAN.fullmatch(part))
                else [99] * 4
            )
            start, end = 60 * hour + minute, 60 * last_hour + last_minute
            if max(minute, last_minute) > 59 or max(start, end) > _DAY or start == end:
                raise InputError(
                    f"{where}: {part!r} is no shift. Write one on the 24-hour clock, as "
                    "09:00-17:00 or 22:00-06:00, and join several with |."
                )
            works[np.arange(start, end if end > start else end + _DAY) % _DAY] = True
        if not works.any():
            raise InputError(f"{where}: {text!r} is no shift. Leave it empty for any hour.")
        first = int(works.argmin())  # A minute off, so that no stretch is cut in two.
        edges = np.flatnonzero(np.diff(np.roll(works, -first), prepend=False, append=False)) + first
        spans = ((a % _DAY, a % _DAY + b - a) for a, b in edges.reshape(-1, 2).tolist())
        return cls(tuple(sorted(spans)))

    @property
    def minutes(self) -> int:
        """Those of a day on which the clocks do not change."""
        return sum(end - start for start, end in self.spans)

    def spelled(self) -> str:
        ends = ((start, end - _DAY * (end > _DAY)) for start, end in self.spans)
        return "|".join("-".join(f"{t // 60:02}:{t % 60:02}" for t in pair) for pair in ends)

    def left(self, now: float, zone: tzinfo) -> float:
        """The real minutes from a timestamp to the end of the stretch that it lies in, or 0."""
        if self.minutes == _DAY:
            return np.inf
        until = now
        for start, end in self._around(now, zone):  # A break may fall in an hour that is skipped.
            until = end if start <= until < end else until
        return (until - now) / 60

    def meets(self, first: float, last: float, zone: tzinfo) -> bool:
        """Whether some of the time between two timestamps is worked."""
        return any(start < last and first < end for start, end in self._around(first, zone))

    def _around(self, now: float, zone: tzinfo) -> Iterator[tuple[float, float]]:
        """As timestamps in order, the stretches that begin from the day before to two days on."""
        midnight = datetime.combine(datetime.fromtimestamp(now, zone), time(), zone)
        for day in (-_DAY, 0, _DAY, 2 * _DAY):
            for span in self.spans:
                # Python adds to an aware time on its own clock, whatever changes in between.
                start, end = (_reached(midnight + timedelta(minutes=day + each)) for each in span)
                if start < end:
                    yield start, end


def _reached(local: datetime) -> float:
    """When the clock first shows this minute, or else jumps over it."""
    moment = min(local.timestamp(), local.replace(fold=1).timestamp())
    while datetime.fromtimestamp(moment, local.tzinfo) < local:  # In one zone, clocks are compared.
        moment += 60
    return moment
