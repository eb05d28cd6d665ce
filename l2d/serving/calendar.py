"""A server's time: which period a moment lies in, and times as records and callers hold them."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from numbers import Real
from typing import Any

from l2d.core.clock import zone_of
from l2d.core.errors import InputError, unknown
from l2d.core.parts.periods import PERIODS

_FORMS = "2025-07-01, or 2025-07-01T09:30+02:00"
_SECONDS = re.compile(r"\d{9,13}(\.\d+)?")
_EPOCH = (1e8, 4e9)  # In seconds, from 1973 to 2096.


@dataclass(frozen=True)
class Period:
    """What limits hold for, in which zone, and a hint of the cases that are `expected` in one."""

    name: str = "day"
    expected: int | None = None
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        if self.name not in PERIODS:
            raise unknown("period", self.name, PERIODS)
        if self.expected is not None and self.expected < 1:
            raise InputError(f"expected is {self.expected}. Give the number of cases in a period.")

    @cached_property
    def zone(self) -> tzinfo:
        return zone_of(self.timezone)

    def at(self, moment: float) -> tuple[str, float]:
        """The start of a timestamp's period as text that sorts, and the share that is over."""
        local = datetime.fromtimestamp(moment, self.zone).replace(second=0, microsecond=0)
        if self.name in ("minute", "hour"):  # A local hour may come twice.
            start = local.replace(minute=local.minute * (self.name == "minute")).astimezone(UTC)
            end = start + timedelta(**{f"{self.name}s": 1})
        else:
            back = {"day": 0, "week": local.weekday(), "month": local.day - 1}[self.name]
            start = local.replace(hour=0, minute=0) - timedelta(back)
            end = start + timedelta({"day": 1, "week": 7, "month": 31}[self.name])
            end = end.replace(day=1) if self.name == "month" else end
        first = start.timestamp()
        return start.isoformat()[:16], (moment - first) / (end.timestamp() - first)


def timestamp(now: Any) -> float:
    """A caller's `now`, which must say what zone it is in."""
    try:
        read = now if isinstance(now, datetime) else datetime.fromisoformat(now)
        if read.tzinfo is not None and _EPOCH[0] < read.timestamp() < _EPOCH[1]:
            return read.timestamp()
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"now is {now!r:.60}. Give a time with its zone, as in 2025-07-01T09:30+02:00."
    )


def deadline(cell: Any, zone: tzinfo) -> float:
    """A case's due time as a timestamp. A date is its end, and no offset means `zone`."""
    if isinstance(cell, Real) or _SECONDS.fullmatch(str(cell)):
        if _EPOCH[0] < (seconds := float(cell) / 1000 ** (float(cell) > _EPOCH[1])) < _EPOCH[1]:
            return seconds
    else:
        try:
            read = datetime.fromisoformat(text := str(cell).strip())
            if len(text) <= len("2025-07-01"):
                read = datetime.combine(read, time()) + timedelta(1)
            return min(max(read.replace(tzinfo=read.tzinfo or zone).timestamp(), 0), _EPOCH[1])
        except (ValueError, OverflowError):
            pass
    raise ValueError(f"{cell!r:.60} is no time. Send {_FORMS}, or the seconds since 1970.")


def spelled(moment: float | None) -> str | None:
    """A timestamp as records hold it, which sorts."""
    if moment is None:
        return None
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")


def stamp(given: str | date) -> str:
    """The same from a user's time. A date is its midnight, and no zone means UTC."""
    try:
        read = datetime.fromisoformat(str(given))
        read = read.astimezone(UTC) if read.tzinfo else read.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{given!r} is no date. Write one as {_FORMS}.") from error
    return read.isoformat(timespec="milliseconds")
