"""Rows as people leave them, made rectangular and free of what is no case."""

import re
from collections.abc import Iterator

from l2d.base.errors import InputError, listing
from l2d.base.progress import log
from l2d.tables.rows import Rows

SPACE = " \t\n\r\u00a0\u202f\u200b\ufeff"
EMPTY = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null")

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)


def tidy_rows(rows: Rows, name: str, from_file: bool) -> Iterator[tuple[int, list[str]]]:
    """Stripped cells. A file also loses blank rows, repeated headers and closing totals."""
    header = [cell.strip(SPACE) for cell in rows.header]
    width, named = len(header), max((i + 1 for i, cell in enumerate(header) if cell), default=0)
    short, previous = [], None
    for line, raw in rows.body:
        row = [cell.strip(SPACE) for cell in raw]
        if from_file and (row == header or not any(row)):
            continue
        if len(row) != width:
            if any(row[width:]):
                raise InputError(
                    f"{name}, line {line}, has {len(row)} cells under a header of {width}. "
                    f"Put quotation marks around cells that hold a {rows.delimiter!r}."
                )
            short += [line] * (len(row) < named)
            row = [*row, *[""] * width][:width]
        if previous:
            yield previous
        previous = line, row
    if short:
        log.warning(
            f"{name} has rows with fewer cells than its header, on line {listing(short, 5)}. "
            "The missing cells count as empty."
        )
    if previous and from_file and _TOTAL.fullmatch(next(filter(None, previous[1]))):
        log.warning(f"Left out the last row of {name}, which holds totals.")
    elif previous:
        yield previous
