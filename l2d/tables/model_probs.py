"""The columns that hold the probabilities of a user's own model."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.data.names import key
from l2d.tables.patterns import matching_columns, starred
from l2d.tables.table import Table


def probability_columns(table: Table, patterns: str | Sequence[str] | None) -> dict[str, str]:
    """Each column that the setting names, with its pattern."""
    patterns = [patterns] if isinstance(patterns, str) else patterns or []
    return {column: each for each in patterns for column in matching_columns(table, each)}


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


def _loose(name: str) -> str:
    """`hate speech` and `hate_speech` alike."""
    return re.sub(r"(?<=\w)[ .-](?=\w)", "_", key(name))
