"""Labels that are the reviewer's own answer, corrected only where a check happened to look.

There, a label that differs from the answer is true, and one that agrees is often a copied mistake.
So the inputs foretell the first kind better, and foretell worse the labels of cases that went to a
weaker reviewer. A true label does not depend on who reviewed, and a case that fools a reviewer
tends to fool a model too.
"""

import numpy as np

from l2d.data.estimates import Inputs
from l2d.data.feedback import Feedback
from l2d.data.ridge import out_of_fold
from l2d.tables.log import MAX_GROUPS, Log
from l2d.tables.suspects import COPIED, KEEP_CHECKED, UNTRUE_LABELS

_MOST_CELLS, _MOST_CLASSES = 1_000_000, 50
_FEWEST_ERRORS, _FEWEST_MARKED = 15, 20
_AGREED, _AGREED_AGAINST_ODDS = 0.85, 0.6
# In standard errors: for the labels that differ, and for those of weaker reviewers.
_DIFFERING, _WEAKER = 3.1, 4.0
_BINS, _BUSIEST, _FEWEST_ANSWERS = 4, 8, 50


def marked_checks(read: Log) -> list[str]:
    """A doubt for each column, a feature or not, that shows where a check looked."""
    if read.config.audit_prob:
        return []
    answers, labels = read.feedback.answers.decided(), read.feedback.labels
    alone = np.bincount(answers.case)[answers.case] == 1
    answers = answers.where(alone & (labels[answers.case] >= 0))
    right, rows = answers.said == labels[answers.case], read.rows[answers.case]
    if (~right).sum() < _FEWEST_MARKED:
        return []
    columns = read.numbers.with_few_values([*read.free_columns, *read.config.ignore], MAX_GROUPS)
    return [
        f"{COPIED} the reviewer's own answer where no check looked: the two differ for only some "
        f"values of {name}. {KEEP_CHECKED}"
        for name, codes in zip(columns, read.table.column_hashes(columns), strict=True)
        if _marks_checks(codes[rows], right)
    ]


def _marks_checks(codes: np.ndarray, right: np.ndarray) -> bool:
    """Whether most answers share a value that is never wrong, as the unchecked ones would."""
    values, counts = np.unique(codes, return_counts=True)
    common = codes == values[counts.argmax()]
    is_most = 2 * counts.max() >= len(codes)
    return bool(is_most and right[common].all() and right[~common].mean() > 0.5)


def corrected_labels(inputs: Inputs, feedback: Feedback, doubts: list[str]) -> list[str]:
    """A doubt to add to those found so far, or none."""
    if feedback.audit_probs is not None or any(each.startswith(UNTRUE_LABELS) for each in doubts):
        return []
    answers = feedback.answers.decided()
    alone = np.bincount(answers.case)[answers.case] == 1
    answers = answers.where(alone & (feedback.labels[answers.case] >= 0))
    columns = [each for each in (inputs.features, inputs.probs) if each is not None]
    width = sum(each.shape[1] for each in columns)
    answers = answers.where(
        np.random.default_rng(0).permutation(len(answers))[: _MOST_CELLS // max(width, 50)]
    )
    labels = feedback.labels[answers.case]
    agreed = answers.said == labels
    if (
        (~agreed).sum() < _FEWEST_ERRORS
        or agreed.mean() < _AGREED
        or not width
        or labels.max() >= _MOST_CLASSES
    ):
        return []
    targets = np.eye(max(labels.max(), answers.said.max()) + 1)[labels]
    traits = np.hstack([each[answers.case] for each in columns], dtype=float)
    scores, rows = _out_of_fold(traits, targets), np.arange(len(labels))
    # A reviewer who merely knows what the columns lack says little that the columns foretell, and
    # is overruled where they speak most clearly against the answer. A copied answer still stands.
    lift = (scores - targets.mean(0))[rows, answers.said]
    if lift.mean() < 0.25 * (scores - targets.mean(0))[rows, labels].mean():
        return []
    if agreed[lift <= np.quantile(lift, 0.1)].mean() < _AGREED_AGAINST_ODDS:
        return []
    sureness = scores.max(1).argsort().argsort() * _BINS // len(rows)
    strata = np.unique(
        np.column_stack([answers.expert, labels, sureness]), axis=0, return_inverse=True
    )[1]
    differing = _association(scores[rows, labels], ~agreed, strata.reshape(-1))
    surprise = (scores**2).sum(1) - scores[rows, labels]
    follows = surprise * _weakness(traits, ~agreed, answers.expert)
    weaker = follows.sum() / max(np.linalg.norm(follows), 1e-12)
    if differing < _DIFFERING and (weaker < _WEAKER or differing < 0):
        return []
    return [
        f"{COPIED} the reviewer's own answer, corrected only here and there: it agrees with "
        f"{agreed.mean():.0%} of the answers, and bears the marks of the reviewers' mistakes. "
        f"That would flatter deferring. {KEEP_CHECKED}"
    ]


def _out_of_fold(traits: np.ndarray, targets: np.ndarray, penalty: float = 10) -> np.ndarray:
    return out_of_fold(traits, targets, np.arange(len(traits)) % 5, penalty)


def _weakness(traits: np.ndarray, erred: np.ndarray, expert: np.ndarray) -> np.ndarray:
    """How much more often each answer's reviewer errs on such cases than the team does."""
    rates, counts = np.full(len(erred), erred.mean()), np.bincount(expert)
    for j in np.argsort(-counts)[: min(_BUSIEST, (counts >= _FEWEST_ANSWERS).sum())]:
        rates[expert == j] = _out_of_fold(traits[expert == j], erred[expert == j], 100)
    return (rates - _out_of_fold(traits, rates)) * (np.count_nonzero(counts) > 1)


def _association(values: np.ndarray, event: np.ndarray, strata: np.ndarray) -> float:
    """In standard errors, how much higher the values are with the event, within strata (Mantel)."""
    sizes = np.bincount(strata)
    centred = values - (np.bincount(strata, values) / sizes)[strata]
    rates = np.bincount(strata, event) / sizes
    variance = (rates * (1 - rates) * sizes / np.maximum(sizes - 1, 1)) @ np.bincount(
        strata, centred**2
    )
    return float(centred @ event / np.sqrt(variance)) if variance > 0 else 0.0
