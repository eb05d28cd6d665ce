"""What a word such as NA means, which depends on its column: a gap, or a name like any other."""

from collections.abc import Sequence

import numpy as np

from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Column
from l2d.tables.table import MISSING_WORDS, Table


def read_ids(table: Table, config: Config) -> Column:
    """An id is a name whatever it spells, unless a gap's word fills more rows than any id does."""
    column = table.words(config.id or "")
    counts = dict(zip(column.names, np.bincount(column.codes).tolist(), strict=False))
    most = max(
        (count for name, count in counts.items() if name and name not in MISSING_WORDS), default=0
    )
    gaps = [
        w for w in MISSING_WORDS if counts.get(w, 0) > max(2 * most, 2) and w not in config.literal
    ]
    for word in gaps:
        log.info(
            f"{counts[word]:,} rows have the {config.id} {word}, which is taken for a gap. "
            f"If it is an id, add --set literal={word}."
        )
    return column.without(gaps)


def as_keys(ids: Column) -> np.ndarray:
    """Ids as they are compared. A row with none is a case of its own."""
    keys = np.array([names.id_key(each) for each in ids.names], object)[ids.codes]
    for row in np.flatnonzero(keys == ""):
        keys[row] = f"(row {row + 1})"
    return keys


def missing_words(config: Config, classes: Sequence[str]) -> list[str]:
    """The words that mean no label or no answer, once the classes are known."""
    known = set(map(names.key, classes))
    return [
        word for word in MISSING_WORDS if names.key(word) not in known or word in config.missing
    ]


def without_missing(column: Column, gaps: Sequence[str], config: Config) -> Column:
    """With "" for these gaps, and for the words that the setting `missing` names."""
    missing = set(map(names.key, config.missing))
    return column.without({*gaps, *(n for n in column.names if names.key(n) in missing)})


def words_that_are_classes(
    labels: np.ndarray, said: np.ndarray, named: bool, config: Config
) -> list[str]:
    """Those of the words for a gap that are a class in this log. Says which reading was taken.

    `labels` and `said` are the words of each answer and of its case. With `named`, every one of
    these rows names a reviewer, so a word there was probably given.
    """
    classes = []
    for word in (
        each for each in MISSING_WORDS if each not in config.missing and each not in config.literal
    ):
        is_label, is_said = labels == word, said == word
        if not (is_label.any() and is_said.any() and not is_label.all()):
            continue
        if behaves_as_a_class(labels, said, word, named):
            classes.append(word)
            log.info(
                f"{word} is taken for a class, since reviewers give it as they give the others. "
                f"If it is a gap, add --set missing={word}."
            )
        else:
            log.info(
                f"{word} in the labels and answers is taken for a gap. "
                f"If it is a class, add --set literal={word}."
            )
    return [*classes, *config.literal]


def behaves_as_a_class(labels: np.ndarray, said: np.ndarray, word: str, named: bool) -> bool:
    """Reviewers say a class where it is true, and otherwise about as seldom as any wrong class."""
    is_label, is_said = labels == word, said == word
    others = ~is_label & (labels != "")
    if not (is_label.any() and others.any()):
        return False
    hits, false_alarms = is_said[is_label].mean(), is_said[others].mean()
    if hits < 0.3 or hits < 2 * false_alarms:
        return False
    errors = (said != labels)[others & ~is_said].mean() if (others & ~is_said).any() else 0
    # A gap is written for both at once without fail, or on its own far more often than errors are.
    without_fail = hits == 1 and errors * is_label.sum() > 5
    return bool(not without_fail and (named or false_alarms <= 2 * errors + 0.02))
