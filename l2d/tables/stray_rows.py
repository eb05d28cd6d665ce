"""The rows of a file that are no case: blank ones, repeated headers and a closing row of totals."""

from collections.abc import Callable, Sequence

import numpy as np

from l2d.core.progress import log
from l2d.tables import numerals
from l2d.tables.loading import quoted
from l2d.tables.text_file import TOTAL

# The values of SQL expressions, over a source of rows.
Fetch = Callable[[Sequence[str], str], list[np.ndarray]]

_COLUMNS_AT_ONCE = 100  # Most rows show in their first columns that they are a case.


def rows_of_cases(
    fetch: Fetch, texts: Sequence[str], header: Sequence[str], name: str
) -> np.ndarray:
    """The other rows of the table `t`. `texts` has each column as text, in SQL."""
    blocks = [texts[i : i + _COLUMNS_AT_ONCE] for i in range(0, len(texts), _COLUMNS_AT_ONCE)]
    named = [f"{text} = {quoted(own)}" for text, own in zip(texts, header, strict=True) if own]
    repeats = f"({' AND '.join(named[:_COLUMNS_AT_ONCE])}) IS TRUE"
    is_header, is_blank = fetch([repeats, _all_empty(blocks[0])], "t")
    for block in blocks[1:]:
        if is_blank.any():
            is_blank = is_blank & fetch([_all_empty(block)], "t")[0]
    kept = np.flatnonzero(~is_blank & ~is_header)
    if len(kept) and _holds_totals(fetch, blocks, int(kept[-1])):
        log.warning(f"Left out the last row of {name}, which holds totals.")
        return kept[:-1]
    return kept


def _all_empty(texts: Sequence[str]) -> str:
    return f"coalesce({', '.join(texts)}) IS NULL"


def _holds_totals(fetch: Fetch, blocks: Sequence[Sequence[str]], row: int) -> bool:
    found = (fetch(block, f"t WHERE rowid = {row}") for block in blocks)
    cells = (cell for columns in found for column in columns for cell in column.tolist() if cell)
    if not TOTAL.fullmatch(next(cells)):
        return False
    kinds = [numerals.parse(cell)[0] for cell in cells]
    return len(kinds) + 1 < sum(map(len, blocks)) or numerals.TEXT not in kinds
