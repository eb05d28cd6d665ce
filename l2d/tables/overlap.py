"""Exports that overlap: a later file repeats an earlier one's rows, and adds what came since."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import numbered
from l2d.tables import roles
from l2d.tables.ids import id_keys
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table

_SOME = 0.2


def merge_overlap(table: Table, config: Config) -> None:
    """Make one row of each review that several files hold. The latest filled cell stands."""
    sizes = [rows.stop - rows.start for rows in table.files]
    if len(sizes) == 1:
        return
    file, rows = np.repeat(np.arange(len(sizes)), sizes), np.arange(len(table))
    case = np.zeros(len(table), np.int64)
    for values in _what_a_case_is(table, config):
        case = numbered(case, values[rows])
        firsts = np.unique(numbered(case, file[rows]), return_index=True)[1]
        in_several = np.bincount(case[firsts])[case] > 1
        if not len(rows := rows[in_several]):
            return
        case = case[in_several]
    who = np.full(len(rows), "")
    if config.reviewer and config.reviewer in table:
        who = np.array([name.casefold() for name in table.text(config.reviewer).values()[rows]])
    earlier, later = _pairs(rows, case, who, file)
    if not config.id:  # Rows may then be alike by chance, as they would be within a file too.
        twins = len(rows) - numbered(numbered(case, who), file[rows]).max() - 1
        if len(earlier) < _SOME * min(sizes) or twins > len(rows) / 20:
            return
    if len(earlier) and not _truths_differ(table, config, earlier, later):
        log.info(
            f"{len(earlier):,} rows come again in a later file. Each counts once, as it is there."
        )
        table.merge(earlier, later)


def _what_a_case_is(table: Table, config: Config) -> Iterator[np.ndarray]:
    """The id, the time and the inputs. A column that only marks the export is none of those."""
    if config.id:
        yield id_keys(table.words(config.id))
    numbers, inputs = Numbers(table), roles.model_inputs(table, config)
    inputs += [name for name in roles.free_columns(table, config) if name not in table.unnamed]
    for name in filter(None, [config.time, *inputs]):
        is_text = numbers.census(name).text
        values = table.row_hashes([name]) if is_text else numbers.as_decimals(name)
        in_every_file = not any(numbers.empty(name)[rows].all() for rows in table.files)
        varies = any(len(np.unique(values[rows])) > 1 for rows in table.files)
        if name == config.time or (in_every_file and varies):
            yield values


def _pairs(
    rows: np.ndarray, case: np.ndarray, who: np.ndarray, file: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row that a later file repeats, and its last copy. One with no reviewer yet takes any."""
    named = {each: name for each, name in zip(case.tolist(), who.tolist(), strict=True) if name}
    seen: Counter[tuple[int, str, int]] = Counter()
    reviews = []
    for each, name, source in zip(case.tolist(), who.tolist(), file[rows].tolist(), strict=True):
        review = each, name or named.get(each, "")
        seen[*review, source] += 1
        reviews.append((*review, seen[*review, source]))
    last = dict(zip(reviews, rows, strict=True))
    later = np.array([last[each] for each in reviews])
    repeated = file[later] > file[rows]
    return rows[repeated], later[repeated]


def _truths_differ(table: Table, config: Config, earlier: np.ndarray, later: np.ndarray) -> bool:
    """A few truths may have been corrected. Where many differ, the rows are other cases."""
    if not config.label:
        return False
    labels, known = table.row_hashes([config.label]), table.text(config.label).values() != ""
    both = known[earlier] & known[later]
    return bool((labels[earlier] != labels[later])[both].sum() > max(_SOME * both.sum(), 2))
