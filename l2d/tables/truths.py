"""The file of `l2d audit`, as it comes back with its labels filled in."""

import difflib
import re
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

ID, PROPENSITY, LABEL, ROUND = "id", "audit_prob", "label", "round"


def read_truths(
    config: Config, ids: np.ndarray, classes: Sequence[str], may_add: bool
) -> tuple[list[str], Audit]:
    """The truths of the cases with these ids.

    With `may_add`, a new class that the setting `literal` names joins the `classes`.
    """
    table = Table(config.truths, hints=[ID, PROPENSITY, LABEL])
    id_name, label = (
        table.column(own if own and own in table and usual not in table else usual)
        for own, usual in ((config.id, ID), (config.label, LABEL))
    )
    column = words.without_missing(table.words(label), words.missing_words(config, classes), config)
    classes = list(classes)
    for name in names.distinct(column, names.positions(column, classes) == names.OTHER):
        if not may_add or names.position(name, config.literal) < 0:
            where = table.where(int(np.argmax(column.values() == name)))
            fix = suggestion(name, classes, cutoff=0.7) or f"Write one of {listing(classes)}."
            added = f" If it is one that nobody has answered, add --set literal={name!r}."
            raise InputError(
                f"{where}: {name!r} is none of the classes. {fix} Leave the cell empty if the "
                f"truth is not known.{added * may_add}"
            )
        classes.append(name)
    labels, keys = names.positions(column, classes), id_keys(typed_ids(table, id_name))
    place = {name: case for case, name in enumerate(ids.tolist())}
    case = np.array([place.get(name, -1) for name in keys.tolist()])
    filled = _usable(table, label, labels, case, keys)
    recorded, numbers = np.full(len(table), np.nan), Numbers(table, config.decimal)
    if name := _propensity_column(table):
        recorded = read_propensities(numbers, name, filled)
    rounds = numbers.require(ROUND, "the audit's number", empty=1) if ROUND in table else 1
    found = Audit(np.full(len(ids), -1), np.full(len(ids), np.nan), np.zeros(len(ids)))
    found.rounds[case[filled]] = np.broadcast_to(rounds, len(table))[filled]
    found.labels[case[filled]] = labels[filled]
    for row in np.flatnonzero(filled & (found.labels[case] != labels))[:1]:
        if len(files_of(config.truths)) < 2:  # Of several files, a later one may correct.
            raise InputError(f"{table.where(row)}: {keys[row]!r} has two labels. Keep one.")
    np.fmax.at(found.propensities, case[filled], recorded[filled])
    if waiting := len(np.unique(case[(case >= 0) & (found.labels[case] < 0)])):
        done = int((found.labels >= 0).sum())
        log.warning(
            f"{waiting:,} cases of {table.name} have no {label} yet. The other {done:,} are taken "
            "for a random part of the audit, so fill it in from the top, and skip no hard case."
        )
        latest = found.rounds == found.rounds.max()
        found.propensities[latest] *= latest.sum() / (latest.sum() + waiting)
    return classes, found


def _propensity_column(table: Table) -> str:
    """Also as `Audit Prob` or the like, since to miss it would take the audit for an even draw."""
    spelled = {re.sub(r"[\W_]", "", names.key(name)): name for name in table.columns}
    if found := spelled.get("auditprob") or spelled.get("auditprobability"):
        return found
    for near in difflib.get_close_matches("auditprob", spelled, n=1, cutoff=0.8):
        raise InputError(
            f"{table.name} has a column {spelled[near]!r}, and none named {PROPENSITY}. Rename "
            "it if it holds the chance of each audit, or else remove it."
        )
    return ""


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
