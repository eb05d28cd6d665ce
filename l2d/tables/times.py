"""A column of dates or numbers that puts cases in order."""

import re

import numpy as np

from l2d.core.clock import moved
from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.tables.numbers import Numbers
from l2d.tables.numerals import is_infinite
from l2d.tables.table import Table

_MONTH = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")
_CLOCKS = ("", " %H:%M", " %H:%M:%S")
_HALF_DAY = r"(?i)(:\d\d(?:\.\d+)?)[ \x{a0}\x{202f}]?([ap])\.?m\b\.?"
_ZONE = re.compile(r":\d\d.* ([A-Z]{2,4}T|UTC|[A-Z][a-z]+/\w+)$")
_OFFSET = re.compile(r":\d\d(\.\d+)? ?([+-]\d\d|Z$|UTC$)")
# Times since 1970, from 1973 to 2096, in seconds and in each finer unit.
_EPOCH, _UNITS = (1e8, 4e9), ("seconds", "milliseconds", "microseconds", "nanoseconds")
_WORDED_DAYS = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%y", "%d-%b-%Y")
_MONTHS = ("%Y-%m", "%m.%Y", "%m/%Y", "%b %Y", "%B %Y")


def read_times(numbers: Numbers, name: str, dates: str, timezone: str = "UTC") -> np.ndarray:
    """Numbers with NaN, or datetime64 with NaT, for an empty cell. `dates` is dmy, mdy or auto.

    A time with an offset is put on the clock of `timezone`. One with none is taken to be on it.
    """
    times = _as_written(numbers, name, dates)
    if times.dtype.kind != "M" or timezone == "UTC":
        return times
    column = numbers.table.text(name)
    has_offset = np.array([bool(_OFFSET.search(cell)) for cell in column.names])[column.codes]
    return np.where(has_offset, moved(times, "UTC", timezone), times)


def _as_written(numbers: Numbers, name: str, dates: str) -> np.ndarray:
    table = numbers.table
    if table.kind(name) == "time":
        return np.ma.filled(table.typed([name], "TIMESTAMP")[0], np.datetime64("NaT"))
    if (unmarked := _without_marks(numbers, name, dates)) is not None:
        return unmarked
    months = all(_MONTH.fullmatch(cell) for cell in table.text(name).names if cell)
    if not numbers.census(name).text and not months:
        return _in_one_unit(numbers.read(name), name)
    cells, column = table.text(name).values(), table.text(name)
    infinite = np.array(list(map(is_infinite, column.names)), bool)[column.codes]
    numbers.refuse(name, infinite, "the case's time")
    _refuse_several_zones(table, name)
    orders = ("dmy", "mdy") if dates in ("auto", "ymd") else (dates,)
    readings = [_times(table, _parser(order), name) for order in orders]
    failures = [np.flatnonzero(np.isnat(times) & (cells != "")) for times in readings]
    whole = [times for times, failed in zip(readings, failures, strict=True) if not len(failed)]
    if not whole:
        row = min(failures, key=len)[0]
        raise InputError(
            f"{table.where(row)}: {name} is {cells[row]!r}, which is not a date in the form of the "
            "others. Write dates as 2024-12-31 or 2024-12-31 23:59."
        )
    for row in np.flatnonzero((whole[0] != whole[-1]) & (cells != ""))[:1]:
        raise InputError(
            f"{table.where(row)}: in {name}, {cells[row]!r} may have the day or the month first. "
            "Add --set dates=dmy or --set dates=mdy."
        )
    return whole[0]


def _in_one_unit(times: np.ndarray, name: str) -> np.ndarray:
    """One system exports seconds since 1970, and another milliseconds."""
    seconds = times[:, None] / 1000.0 ** np.arange(len(_UNITS))
    fits = (_EPOCH[0] <= seconds) & (seconds < _EPOCH[1])
    used = np.flatnonzero(fits.any(0))
    if len(used) < 2 or not (fits.any(1) | np.isnan(times)).all():
        return times
    log.info(f"{name} counts {' and '.join(_UNITS[i] for i in used)}. All is read as seconds.")
    return seconds[np.arange(len(times)), fits.argmax(1)]


def _refuse_several_zones(table: Table, name: str) -> None:
    """A zone's name is not read, since one may mean several offsets. Its summer time may pass."""
    named = {found[1] for cell in table.text(name).names if (found := _ZONE.search(cell))}
    zones = {re.sub("[SD]T$", "T", re.sub("^(UTC|BST)$", "GMT", each)) for each in named}
    if len(zones) > 1:
        raise InputError(
            f"In {table.name}, {name} has times in the zones {listing(sorted(named))}. "
            "Give them in one zone, or with offsets, as in 2024-12-31 23:59+01:00."
        )


def _without_marks(numbers: Numbers, name: str, dates: str) -> np.ndarray | None:
    """Dates such as 01122024, which a spreadsheet saves as 1122024. None for other numbers."""
    table, census = numbers.table, numbers.census(name)
    values = numbers.read(name)[~numbers.empty(name)]
    all_digits = census.whole + census.code >= len(table) - census.empty
    if not (all_digits and len(values) and 10_000 < values.min() <= values.max() < 1e8):
        return None
    digits, year = (8, "%Y") if values.max() >= 1e6 else (6, "%y")
    padded = f"lpad(try_cast(cell AS DOUBLE)::BIGINT::VARCHAR, {digits}, '0')"
    readings = {}
    for order in ("ymd", "dmy", "mdy") if dates == "auto" else (dates,):
        form = "".join(year if letter == "y" else f"%{letter}" for letter in order)
        parsed = f"try_strptime({padded}, '{form}')"
        exact = f"strftime({parsed}, '{form}') = {padded} AND year({parsed}) BETWEEN 1969 AND 2100"
        times = _times(table, f"CASE WHEN {exact} THEN {parsed} END", name)
        if (~np.isnat(times)).sum() == len(values):
            readings[order] = times
    # As numbers, years that come first are in order already, and so are months such as 202412.
    like_months = digits == 6 and 1990_00 < values.min() <= values.max() < 2100_00
    if not readings or (like_months and dates == "auto"):
        return None
    (order, times), *others = readings.items()
    for other, theirs in others:
        for row in np.flatnonzero((times != theirs) & ~np.isnat(times))[:1]:
            raise InputError(
                f"{table.where(row)}: in {name}, {table.text(name).values()[row]!r} is a date in "
                f"more than one order. Add --set dates={order} or --set dates={other}."
            )
    log.info(f"{name} is read as dates in the order {order}, from {str(np.nanmin(times))[:10]} on.")
    return times


def _times(table: Table, expression: str, name: str) -> np.ndarray:
    return np.ma.filled(table.select([expression], [name])[0][:, 0], np.datetime64("NaT"))


def _parser(order: str) -> str:
    fields = [f"%{order[0]}", f"%{order[1]}"]
    days = [mark.join([*fields, year]) for year in ("%y", "%Y") for mark in "/.-"]
    formats = [day + clock for day in (*days, *_WORDED_DAYS, *_MONTHS) for clock in _CLOCKS]
    # A cast takes PM for a zone's name, so the clock is read without it and then moved.
    text = rf"regexp_replace(cell, '{_HALF_DAY}', '\1')"
    half = f"lower(regexp_extract(cell, '{_HALF_DAY}', 2))"
    hour = r"try_cast(regexp_extract(cell, '(\d\d?):\d\d', 1) AS INT)"
    moved = f"CASE {half} WHEN '' THEN 0 ELSE {hour} % 12 + 12 * ({half} = 'p')::INT - {hour} END"
    zoned = rf"regexp_replace({text}, '(\d) ([+-]\d\d)', '\1\2')"
    # A cast to TIMESTAMPTZ would take the machine's zone for times that name none.
    iso = rf"""CASE WHEN regexp_matches({text}, ':\d\d(\.\d+)? ?[+-]\d\d')
        THEN make_timestamp(epoch_us(try_cast({zoned} AS TIMESTAMPTZ)))
        ELSE try_cast({text} AS TIMESTAMP) END"""
    return rf"""to_hours({moved}) + CASE WHEN regexp_matches(cell, '^\d{{4}}[-/]\d+[-/]') THEN {iso}
        ELSE try_strptime({text}, {formats}) END"""
