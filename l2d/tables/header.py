"""Which row of a file is its header."""

from collections.abc import Sequence
from pathlib import Path

from l2d.core.errors import InputError
from l2d.data.names import key

HEADER_WITHIN, MAX_COLUMNS = 100, 10_000


def find_header(
    readings: dict[str, list[list[str]]], wanted: Sequence[str], path: Path
) -> tuple[str, int]:
    """The reading and the row with the most wanted names; among equals, the widest and first."""
    keys = set(map(key, wanted))
    merits = {
        (reading, line): (len(keys & set(map(key, row))), sum(map(bool, row)) > 1, -line, len(row))
        for reading, rows in readings.items()
        for line, row in enumerate(rows)
        if any(row)
    }
    if not merits:
        raise InputError(f"{path} is empty. Give a table with a header and a row for each case.")
    return max(merits, key=merits.__getitem__)
