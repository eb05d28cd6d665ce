"""The file of `l2d audit`, as it comes back with its labels filled in."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from l2d.core.errors import InputError, listing, suggestion
from l2d.core.files import files_of
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.truths import Audit
from l2d.tables import words
from l2d.tables.ids import id_keys, typed_ids
from l2d.tables.numbers import Numbers
from l2d.tables.reviews import read_propensities
from l2d.tables.table import Table

ID, PROPENSITY, LABEL, ROUND, CHECK = "id", "audit_prob", "label", "round", "check"
SOURCE, INFERRED = "source", "inferred"  # As `l2d labels` marks its own.
_CHECKED_COLUMNS = 5


def read_truths(
    config: Config,
    ids: np.ndarray,
    checks: np.ndarray | None,
    classes: Sequence[str],
    may_add: bool,
) -> tuple[list[str], Audit]:
    """The truths of the cases with these ids, which have `checks` where they are row numbers.

    With `may_add`, a class of the setting `literal` joins the `classes`.
    """
    table = Table(config.truths, hints=[ID, PROPENSITY, LABEL])
    id_name, label = (
        table.column(own if own and own in table and usual not in table else usual)
        for own, usual in ((config.id, ID), (config.label, LABEL))
    )
    classes, labels = _labels(table, label, config, list(classes), may_add)
    keys = id_keys(typed_ids(table, id_name))
    case = _cases(keys, ids)
    filled = _usable(table, label, labels, case, keys)
    if checks is not None and CHECK in table:
        _check_rows(table, filled & (table.text(CHECK).values() != ""), checks[case])
    recorded, numbers = np.full(len(table), np.nan), Numbers(table, config.decimal)
    if PROPENSITY in table:
        recorded = read_propensities(numbers, PROPENSITY, filled)
    elif near := [c for c in table.columns if re.fullmatch(r"audit\W*prob\w*", c, re.IGNORECASE)]:
        raise InputError(f"{table.name} has {near[0]} for {PROPENSITY}. Give it that name again.")
    rounds = np.ones(len(table))
    if ROUND in table:
        rounds = numbers.require(ROUND, "the audit's number", empty=1)
    found = Audit(np.full(len(ids), -1), np.full(len(ids), np.nan), np.zeros(len(ids)))
    found.rounds[case[filled]], found.labels[case[filled]] = rounds[filled], labels[filled]
    for row in np.flatnonzero(filled & (found.labels[case] != labels))[:1]:
        if len(files_of(config.truths)) < 2:  # Of several files, a later one may correct.
            raise InputError(f"{table.where(row)}: {keys[row]!r} has two labels. Keep one.")
    np.fmax.at(found.propensities, case[filled], recorded[filled])
    if PROPENSITY in table and (waiting := (case >= 0) & (found.labels[case] < 0)).any():
        log.warning(
            f"{len(np.unique(case[waiting])):,} cases of {table.name} have no {label} yet. The "
            f"other {(found.labels >= 0).sum():,} are taken for a random part of the audit, so "
            "fill it in from the top, and skip no hard case."
        )
        for number in np.unique(rounds[waiting]):
            done, left = found.rounds == number, len(np.unique(case[waiting & (rounds == number)]))
            found.propensities[done] *= done.sum() / (done.sum() + left)
    return classes, found


def row_checks(table: Table, config: Config) -> np.ndarray:
    """For each row of a log, a few letters that follow from its first cells."""
    columns = [name for name in table.columns if names.key(name) != names.key(config.label)]
    return table.row_digests(columns[:_CHECKED_COLUMNS])


def _labels(
    table: Table, label: str, config: Config, classes: list[str], may_add: bool
) -> tuple[list[str], np.ndarray]:
    """The classes, and each row's truth. A word for no decision is none, nor an inferred label."""
    missing = words.missing_words(config, [*classes, *config.literal])
    column = words.without_missing(table.words(label), missing, config)
    undecided = names.positions(column, config.no_decision) >= 0
    for name in names.distinct(
        column, (names.positions(column, classes) == names.OTHER) & ~undecided
    ):
        if not may_add or names.position(name, config.literal) < 0:
            where = table.where(int(np.argmax(column.values() == name)))
            fix = f"Write one of {listing(classes)}, or leave it empty."
            fix += f" If it is a class that nobody answered, add --set literal={name!r}." * may_add
            near = suggestion(name, classes, cutoff=0.7)
            raise InputError(f"{where}: {name!r} is none of the classes. {near or fix}")
        classes.append(name)
    labels = names.positions(column, classes).clip(min=-1)
    if SOURCE in table and (guessed := names.positions(table.text(SOURCE), [INFERRED]) == 0).any():
        fix = f"Write given as the {SOURCE} of each case that someone has checked."
        if guessed.all():
            raise InputError(f"The labels of {table.name} are inferred, and no truths. {fix}")
        log.warning(f"Left out the {guessed.sum():,} inferred labels of {table.name}. {fix}")
        labels[guessed] = -1
    return classes, labels


def _cases(keys: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The case of each id, or −1. A spreadsheet may have taken off its leading zeros."""
    bare = Counter(name.lstrip("0") for name in ids.tolist() if name.isdecimal())
    place = {name: case for case, name in enumerate(ids.tolist())}
    for name in [name for name in place if name.isdecimal() and bare[name.lstrip("0")] == 1]:
        place.setdefault(name.lstrip("0") or "0", place[name])
    return np.array([place.get(name, -1) for name in keys.tolist()])


def _check_rows(table: Table, among: np.ndarray, checks: np.ndarray) -> None:
    for row in np.flatnonzero(among & (table.text(CHECK).values() != checks))[:1]:
        raise InputError(
            f"{table.where(row)}: that row of the log now holds another case than l2d audit "
            "drew. Give the log as it was then. With --id, its order does not matter."
        )


def _usable(
    table: Table, label: str, labels: np.ndarray, case: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """The rows that give a label to a case of the log."""
    if not (filled := labels >= 0).any():
        raise InputError(f"No row of {table.name} has a {label}. Fill in each case's true class.")
    if (lost := filled & (case < 0)).any():
        examples = listing(map(repr, keys[lost]), 3)
        if lost[filled].all():
            raise InputError(
                f"No id of {table.name} names a case of the log: {examples}. Give the log and the "
                "--id that l2d audit had."
            )
        log.warning(f"Left out {lost.sum():,} truths of {table.name} (no such case: {examples}).")
    return filled & ~lost
