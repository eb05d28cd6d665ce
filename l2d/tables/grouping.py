"""Which rows of a log are the reviews of one case, and which columns describe a review."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from l2d.core.errors import listing
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import first_seen, numbered
from l2d.tables.table import Table

_NEARLY_ALL = 0.95


@dataclass(frozen=True, eq=False)
class Grouping:
    """`case` numbers each row's case, and `labels` is each row's, as far as its case has one."""

    case: np.ndarray
    labels: np.ndarray
    of_the_review: list[str]


def group_rows(
    table: Table,
    config: Config,
    rows: np.ndarray,
    unit: np.ndarray,
    labels: np.ndarray,
    reviewer: np.ndarray,
    free: Sequence[str],
    fixed: Sequence[str],
) -> Grouping:
    """`unit`, `labels` and `reviewer` number the id, class and reviewer of `rows`, or are −1.

    `free` columns may describe the case or the review, and `fixed` ones always describe the case.
    """
    several = np.bincount(unit) > 1
    if not several.any():
        return Grouping(np.arange(len(rows)), labels, [])
    named = [*free, *fixed]
    hashes = {name: own[rows] for name, own in zip(named, table.column_hashes(named), strict=True)}

    def mostly(within_ids: np.ndarray) -> bool:
        return bool(within_ids[several].mean() >= _NEARLY_ALL)

    shared = [name for name, values in hashes.items() if mostly(_distinct(unit, values) == 1)]
    varying = [name for name in free if name not in shared]
    known = labels >= 0
    one_label = _distinct(unit[known], labels[known], len(several)) <= 1
    is_one_case = (
        mostly(one_label)
        and mostly(_distinct(unit, reviewer) == np.bincount(unit))
        and set(fixed) <= set(shared)
        and any(len(np.unique(hashes[name])) > 1 for name in shared)
    )
    if config.id_means != "auto":
        is_one_case = config.id_means == "case"
    if is_one_case:
        labels = _shared_labels(unit, labels)
    columns = [] if config.id_means == "case" else shared if is_one_case else [*free, *fixed]
    alike = numbered(unit, table.row_hashes(columns)[rows])
    labels = _shared_labels(alike, labels)  # A later copy of a row may bring its truth.
    case = numbered(alike, labels)
    of_the_review = varying if is_one_case else []
    _announce(config, len(rows), int(case.max()) + 1, len(several), of_the_review)
    return Grouping(case, labels, of_the_review)


def filled_only_where(
    table: Table, rows: np.ndarray, names: Sequence[str], happened: np.ndarray
) -> list[str]:
    """The columns with values where something happened, and a blank or a filler elsewhere."""
    if min(happened.sum(), (~happened).sum()) < 20:
        return []
    columns = zip(names, table.column_hashes(names), strict=True)
    return [name for name, codes in columns if _is_late(table, rows, name, codes[rows], happened)]


def _is_late(
    table: Table, rows: np.ndarray, name: str, codes: np.ndarray, happened: np.ndarray
) -> bool:
    values, counts = np.unique(codes[~happened], return_counts=True)
    if counts.max() < 0.99 * counts.sum():
        return False
    is_filler = codes == values[counts.argmax()]
    differ = (~is_filler[happened]).mean()
    if table.text(name).values()[rows[is_filler][0]] == "":
        return bool(differ >= 0.3 and differ * counts.sum() >= 20)
    # A rule such as "review all wires" looks the same, but leaves few values.
    return bool(differ >= _NEARLY_ALL and len(np.unique(codes[happened])) > 10)


def _shared_labels(group: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where a group's rows have one label among them, all of them have it."""
    known, theirs = labels >= 0, np.full(group.max() + 1, -1)
    theirs[group[known]] = labels[known]
    has_one = _distinct(group[known], labels[known], len(theirs)) <= 1
    return np.where(has_one[group], theirs[group], labels)


def _distinct(unit: np.ndarray, values: np.ndarray, units: int = 0) -> np.ndarray:
    """How many different values each id has."""
    order = np.lexsort((values, unit))
    unit, values = unit[order], values[order]
    first = np.append(True, (unit[1:] != unit[:-1]) | (values[1:] != values[:-1]))[: len(unit)]
    return np.bincount(unit[first], minlength=units)


def _announce(config: Config, rows: int, cases: int, ids: int, varying: Sequence[str]) -> None:
    if cases < rows:
        log.info(f"{rows:,} rows are the reviews of {cases:,} cases.")
    if varying:
        log.warning(
            f"Rows with the same id ({config.id}) are taken for one case. These columns differ "
            f"among them, so they describe the review and are no features: {listing(varying)}. "
            "If an id groups several cases, add --set id_means=group."
        )
    elif cases > ids:
        log.info(
            f"An id ({config.id}) is taken for a group: {ids:,} of them hold {cases:,} cases. "
            "If its rows are the reviews of one case, add --set id_means=case."
        )


def restates(codes: np.ndarray, event: np.ndarray) -> bool:
    """Whether a column of few values and an event nearly always tell each other."""
    some = np.random.default_rng(0).choice(len(codes), min(len(codes), 50_000), replace=False)
    codes, event = first_seen(codes[some]), first_seen(event[some])
    if len(codes) < 50 or max(codes.max(), event.max()) >= len(codes) / 10:
        return False
    counts = np.zeros((codes.max() + 1, event.max() + 1))
    np.add.at(counts, (codes, event), 1)
    surprises = len(codes) - min(counts.max(0).sum(), counts.max(1).sum())
    by_guessing = len(codes) - counts.sum(0).max()
    return bool(by_guessing >= 20 and surprises <= 0.02 * by_guessing)
