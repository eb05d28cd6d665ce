"""Which words of a log are classes: NA may be one or a missing value, and c and C one or two."""

from collections.abc import Sequence

import numpy as np

from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Column
from l2d.data.names import MISSING_WORDS


def missing_words(config: Config, classes: Sequence[str]) -> list[str]:
    """The words that mean no label or no answer, once the classes are known."""
    known = set(map(names.key, classes))
    return [w for w in MISSING_WORDS if names.key(w) not in known or w in config.missing]


def without_missing(column: Column, words: Sequence[str], config: Config) -> Column:
    """With "" for these words, and for the words that the setting `missing` names."""
    missing = set(map(names.key, config.missing))
    return column.without({*words, *(n for n in column.names if names.key(n) in missing)})


def words_that_are_classes(
    labels: np.ndarray, said: np.ndarray, named: bool, config: Config
) -> list[str]:
    """The words for a missing value that are a class in this log. Says which reading it took.

    `labels` and `said` are the words of each answer and of its case. With `named`, every one of
    these rows names a reviewer, so a word there was probably given.
    """
    classes, settled = [], {*config.missing, *config.literal}
    for word in (each for each in MISSING_WORDS if each not in settled):
        is_label, is_said = labels == word, said == word
        if not (is_label.any() and is_said.any() and not is_label.all()):
            continue
        if behaves_as_a_class(labels, said, word, named):
            classes.append(word)
            log.info(
                f"{word} is taken for a class, since reviewers give it as they give the others. "
                f"If it is a missing value, add --set missing={word}."
            )
        else:
            log.info(
                f"{word} in the labels and answers is taken for a missing value. "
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
    # A missing value stands in both without fail, or alone far more often than errors do.
    without_fail = hits == 1 and errors * is_label.sum() > 5
    return bool(not without_fail and (named or false_alarms <= 2 * errors + 0.02))


def twin_spellings(words: Sequence[str]) -> list[list[str]]:
    """The groups of these words that differ only in letter case."""
    groups: dict[str, list[str]] = {}
    for word in words:
        groups.setdefault(word.casefold(), []).append(word)
    return [group for group in groups.values() if len(group) > 1]


def spellings_that_are_classes(labels: np.ndarray, said: np.ndarray) -> list[str]:
    """Twin spellings that reviewers tell apart, and yet confuse as they confuse other classes.

    Spellings that agree and are never confused may be no more than the styles of two exports.
    """
    spellings, apart = sorted(set(labels) - {""}), []
    for twins in twin_spellings(spellings):
        true, answer = (np.array([each == word for word in twins]) for each in (labels, said))
        counts, others = true.astype(float) @ answer.T, len(spellings) - len(twins)
        n, agreed = counts.sum(), np.trace(counts)
        by_luck = counts.sum(0) @ counts.sum(1) / max(n, 1)
        error = np.sqrt(by_luck * (1 - by_luck / max(n, 1)))
        if agreed - by_luck <= max(3 * error, (n - by_luck) / 5):
            continue
        usual_errors = (true.sum() - n) / max(others, 1) * (len(twins) - 1)
        if not others or n - agreed > usual_errors / 4:
            log.info(f"{' and '.join(twins)} are classes of their own: reviewers tell them apart.")
            apart += twins
        else:
            log.warning(
                f"{' and '.join(twins)} are taken for one class, spelled in two styles. If they "
                f"are classes of their own, add --set literal=[{','.join(twins)}]."
            )
    return apart
