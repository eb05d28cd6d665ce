"""The classes of a log with little or no truth, which only its answers can show."""

from collections.abc import Sequence

import numpy as np

from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Column
from l2d.tables import words
from l2d.tables.patterns import expert_columns
from l2d.tables.table import Table

_FEW, _LEAST_SHARE = 5, 0.01


def with_answered(
    classes: Sequence[str], truths: int, cases: int, reviews: Table, config: Config
) -> list[str]:
    """The truths' classes, and the answers that so few truths may well have missed."""
    if not config.answer or truths > cases / 2:
        return list(classes)
    missing = words.missing_words(config, [*classes, *config.literal])
    cells = (reviews.words(name).values() for name in expert_columns(reviews, config.answer))
    said = words.without_missing(Column.of(np.concatenate(list(cells)), False), missing, config)
    said = said.take(names.positions(said, config.no_decision) == names.OTHER)
    strange = said.take(names.positions(said, classes) == names.OTHER)
    apart = [word for twins in words.twin_spellings(config.literal) for word in twins]
    more = names.distinct(strange, merge_truths=not classes, apart=apart)
    counts = np.bincount(names.positions(strange, more), minlength=len(more))
    shares = counts / max(len(said.codes), 1)
    missed = (counts >= _FEW) & (shares >= _LEAST_SHARE) & (shares * truths < _FEW)
    if not truths:  # All are classes, but for a slip of the pen.
        missed = (counts >= _FEW) | (counts >= _LEAST_SHARE * (counts @ shares))
    return [*classes, *(name for name, new in zip(more, missed, strict=True) if new)]


def holds_classes(table: Table, name: str, classes: Sequence[str], said: np.ndarray) -> bool:
    """Whether a column is someone's label. `said` is an answer for each row, or −1.

    Many a feature is a yes or a number, so such a column must also follow the answers closely.
    """
    labels = names.positions(table.text(name), classes)
    if (labels == names.OTHER).mean() > _LEAST_SHARE or len(np.unique(labels[labels >= 0])) < 2:
        return False
    generic = all(name.lstrip("-").isdecimal() or names.is_truth(name) for name in classes)
    if not generic or names.key(name) in ("label", "truth", "gold", "target", "ground_truth"):
        return True
    both = (labels >= 0) & (said >= 0)
    theirs, ours = (np.bincount(each[both], minlength=len(classes)) for each in (labels, said))
    by_chance = theirs @ ours / max(both.sum(), 1)
    return bool((labels == said)[both].sum() - by_chance > 0.6 * (both.sum() - by_chance) > 0)
