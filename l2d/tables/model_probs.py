"""The columns that hold the probabilities of a user's own model."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.data.cases import Column
from l2d.data.names import key, positions
from l2d.tables.numbers import Numbers
from l2d.tables.patterns import matching_columns, starred
from l2d.tables.table import Table


def probability_columns(table: Table, patterns: str | Sequence[str] | None) -> dict[str, str]:
    """Each column that the setting names, with its pattern."""
    patterns = [patterns] if isinstance(patterns, str) else patterns or []
    return {column: each for each in patterns for column in matching_columns(table, each)}


def read_labels(table: Table, name: str, classes: Sequence[str], rows: np.ndarray) -> Column:
    """The model's labels in these rows, as positions among the classes."""
    labels = positions(table.words(name), classes)
    for row in rows[labels[rows] < 0][:1]:
        raise InputError(
            f"{table.where(row)}: {name} is {table.words(name).values()[row]!r}. Write the model's "
            f"label there, one of {listing(classes)}."
        )
    return Column(labels[rows], list(classes))


def read_confidence(numbers: Numbers, name: str, rows: np.ndarray) -> np.ndarray:
    """The probability of the model's label. It may come in per cent, or as its logarithm."""
    values = numbers.read(name)
    if len(rows) and np.median(values[rows]) > 1:
        values = values / 100
    elif len(rows) and np.median(values[rows]) < 0:
        values = np.exp(values)
    wrong = np.isin(np.arange(len(values)), rows) & ~((values >= 0) & (values <= 1 + 1e-6))
    numbers.refuse(name, wrong, "the probability of the model's label, from 0 to 1,")
    return values[rows].clip(0, 1)


def column_classes(columns: Mapping[str, str], labels: Sequence[str]) -> dict[str, str]:
    """The class of each column, by its name. The model may know classes that the log lacks.

    `columns` maps each to the pattern that it matched.
    A lone score column for two classes maps to "" where its name does not say which it scores.
    """
    known = {_loose(label): label for label in labels} | {key(label): label for label in labels}
    mapping = {}
    for column, pattern in columns.items():
        middle = starred(pattern, column)
        endings = [middle, *(middle[mark.end() :] for mark in re.finditer(r"[\W_]", middle))]
        found = [known[k] for end in endings for k in (key(end), _loose(end)) if k in known]
        mapping[column] = found[0] if found else middle
    if len(columns) == 1 and len(labels) == 2:
        return {column: name * (name in labels) for column, name in mapping.items()}
    missing = [label for label in labels if label not in mapping.values()]
    if missing or len(set(mapping.values())) < len(mapping):
        raise InputError(
            f"The columns {listing(columns)} must each end in the name of one class, as in "
            f"p_{labels[0]}. There is no column of its own for: {listing(missing or labels)}."
        )
    return mapping


def scored_class(
    column: str, named: str, scores: np.ndarray, labels: np.ndarray, classes: Sequence[str]
) -> str:
    """The class that a lone column scores: the one whose training cases score higher."""
    counts = np.bincount(labels, minlength=2)
    higher = classes[int((np.bincount(labels, scores, 2) / np.maximum(counts, 1)).argmax())]
    if named and named != higher and counts.all():
        raise InputError(
            f"By its name, {column} is the probability of {named!r}, but cases of {higher!r} score "
            f"higher. If it is the probability of {higher!r}, rename it p_{higher}."
        )
    log.info(f"{column} is taken as the probability of {named or higher!r}.")
    return named or higher


def read_probs(numbers: Numbers, columns: Sequence[str], rows: np.ndarray) -> np.ndarray:
    """These columns of these rows, once they are known to be probabilities."""
    table = numbers.table
    probs = np.column_stack([numbers.read(name)[rows] for name in columns])
    if len(columns) > 1 and len(rows) and np.allclose(probs.sum(1), 100, atol=5):
        probs /= 100
    for row, column in np.argwhere(~((probs >= 0) & (probs <= 1 + 1e-6)))[:1]:
        cell = table.text(columns[column]).values()[rows[row]]
        raise InputError(
            f"{table.where(rows[row])}: {columns[column]} is {cell!r}. The model's probabilities "
            "must be numbers from 0 to 1. Fill an empty cell, and rescale any other kind of score "
            "so that 0.5 is the model's threshold."
        )
    total = probs.sum(1)
    for row in np.flatnonzero(abs(total - 1) > 0.05)[: int(len(columns) > 1)]:
        raise InputError(
            f"{table.where(rows[row])}: {listing(columns)} add up to {total[row]:.3g}, not 1. "
            "Give a pattern that matches the model's probabilities and nothing else."
        )
    return probs


def _loose(name: str) -> str:
    """`hate speech` and `hate_speech` alike."""
    return re.sub(r"(?<=\w)[ .-](?=\w)", "_", key(name))
