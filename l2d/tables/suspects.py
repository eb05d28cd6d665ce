"""Signs that a log does not mean what its owner thinks."""

import difflib
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.data.feedback import Answers, Feedback
from l2d.data.names import key

# A doubt that opens with one of these leaves nothing to judge a policy by.
COPIED, SURPLUS = "The label may be", "The log has more truths than its audits drew"
UNTRUE_LABELS = (COPIED, SURPLUS)
KEEP_CHECKED = (
    "Keep only the truths that an audit or a later outcome gave, and name the column with the "
    "chance of each with --audit-prob. If every label is such a truth, that column is all 1."
)

_FEW = 5
_SMALL_SAMPLE = 100  # So few checked answers may well all be right.
_MOST_NAMES = 1_000


def warn_of_typos(what: str, names: Sequence[str], counts: np.ndarray) -> None:
    """Name the rare ones among `names` that are spelled almost as a common one is."""
    letters = [re.sub(r"\d", "", key(name)) for name in names[:_MOST_NAMES]]
    pairs = []
    for rare, spelling in enumerate(letters):
        least = _FEW * counts[rare]
        common = {own: i for i, own in enumerate(letters) if counts[i] > least and own != spelling}
        for near in difflib.get_close_matches(spelling, common, n=1, cutoff=0.85):
            pairs.append(f"{names[rare]!r} beside {names[common[near]]!r}")
    if pairs:
        log.warning(f"These count as two {what}: {listing(pairs, 5)}. Mend any that is a typo.")


def warn_of_rare_classes(classes: Sequence[str], counts: np.ndarray) -> None:
    pairs = zip(classes, counts, strict=True)
    if rare := [f"{name!r} ×{count}" for name, count in pairs if 0 < count < _FEW]:
        log.warning(
            f"These classes have too few cases to learn: {listing(rare)}. "
            "Mend any that is a typo, and empty the label where the truth is not known yet."
        )


def leaks_label(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether cases that are neighbours in this column nearly always share their label."""
    sample = _sample_of(len(labels))
    ordered = labels[sample][np.argsort(values[sample], kind="stable")]
    shares = np.bincount(ordered) / len(ordered)
    by_chance = (1 - shares @ shares) * len(ordered)
    unavoidable = np.count_nonzero(shares) - 1
    changes = np.count_nonzero(np.diff(ordered))
    return bool(by_chance > 10 + unavoidable and changes - unavoidable < 0.1 * by_chance)


def repeats_cases(row_hashes: np.ndarray) -> bool:
    """Whether many rows have a twin, and yet rows vary too much for that to be chance."""
    counts = np.unique(row_hashes, return_counts=True)[1]
    return bool(counts[counts > 1].sum() > 0.2 * len(row_hashes) and counts.mean() < 30)


def doubts_of(
    feedback: Feedback,
    classes: Sequence[str],
    experts: Sequence[str],
    times: np.ndarray | None,
    young: bool,
) -> list[str]:
    """What is odd about a log's labels. One whose labels are just the answers is refused,
    unless it is `young`."""
    labels, answers = feedback.labels, feedback.answers.decided()
    compared = answers.where(labels[answers.case] >= 0)
    is_a_small_sample = len(compared) < min(_SMALL_SAMPLE, len(answers) / 2)
    if len(compared) and (labels[compared.case] == compared.said).all() and not is_a_small_sample:
        doubt = (
            f"All {len(compared):,} answers equal the label, so the reviewers look perfect and "
            "deferring would always seem to pay. The label must be independent of the answers: "
            "a later outcome, or an audit. With no such truth, leave out --label."
        )
        if young:
            return [doubt]
        raise InputError(doubt)
    copied = _copied_answers(compared, labels, experts) or _copied_majority(compared, labels)
    if copied and feedback.audit_probs is None:
        copied = f"{COPIED} {copied} {KEEP_CHECKED}"
    elif copied:
        copied = f"The audited label may be {copied} Let auditors work without seeing the answers."
    odd_class = _joined_labels(classes) or _pending(answers, labels, classes, times)
    return list(filter(None, [copied, odd_class]))


def _copied_answers(answers: Answers, labels: np.ndarray, experts: Sequence[str]) -> str | None:
    """Agreement is measured beyond chance (Cohen's κ), since a rare class makes it high anyway."""
    k = int(max(labels.max(), answers.said.max(initial=0))) + 1
    counts = answers.counts(labels, k, np.ones(len(answers)))[:, :, :-1]
    asked = np.maximum(counts.sum((1, 2)), 1)
    agreement = np.einsum("jkk->j", counts) / asked
    by_chance = (counts.sum(1) * counts.sum(2)).sum(1) / asked**2
    # Twenty cases' worth of room to disagree, or agreement says little.
    judged = (1 - by_chance) * asked >= 20
    kappa = (agreement - by_chance) / np.maximum(1 - by_chance, 1e-9)
    suspects = judged & (kappa >= 0.96)
    if judged.any() and kappa[judged].mean() >= 0.9 and agreement[judged].mean() >= 0.965:
        suspects = judged
    if not suspects.any():
        return None
    agreed = [
        f"{experts[j]} {agreement[j] * asked[j]:,.0f} times in {asked[j]:,.0f}"
        for j in np.flatnonzero(suspects).tolist()
    ]
    return f"a reviewer's own answer: it agrees with {listing(agreed, 5)}, which flatters them."


def _copied_majority(answers: Answers, labels: np.ndarray) -> str | None:
    """An independent truth sides with a narrow majority often, but not nearly always."""
    several = answers.where(np.bincount(answers.case)[answers.case] > 2)
    cases, case = np.unique(several.case, return_inverse=True)
    votes = np.zeros((len(cases), int(answers.said.max(initial=0)) + 2), np.int32)
    np.add.at(votes, (case, several.said), 1)
    second, first = np.sort(votes, 1)[:, -2:].T
    narrow = (second > 0) & (first > second) & (first - second <= 1 + (votes.sum(1) % 2 == 0))
    agrees = votes.argmax(1) == labels[cases]
    if narrow.sum() < 30 or agrees[narrow].mean() < 0.975:
        return None
    return (
        f"the majority of these very answers: it sides with a narrow one {agrees[narrow].sum():,} "
        f"times in {narrow.sum():,}. That would flatter the reviewers."
    )


def _joined_labels(classes: Sequence[str]) -> str | None:
    known = set(map(key, classes))
    parts = {name: re.split(r"[#|;,+/&]", name) for name in classes}
    pieces = {name: [key(part.strip("[]'\" ")) for part in own] for name, own in parts.items()}
    if joined := [repr(name) for name, own in pieces.items() if len(own) > 1 and set(own) <= known]:
        return (
            f"{listing(joined, 3)} looks like several labels in one cell, and counts as a class of "
            "its own, since a case has one label. Keep one label, or train a run for each."
        )
    return None


def _pending(
    answers: Answers, labels: np.ndarray, classes: Sequence[str], times: np.ndarray | None
) -> str | None:
    """A doubt about a label that no one ever answers, though it is common enough."""
    cases = np.bincount(labels[labels >= 0], minlength=len(classes))
    said = np.bincount(answers.said, minlength=len(classes))
    never_said = (said == 0) & (cases >= 10) & (cases * len(answers) >= 10 * len(labels))
    if not never_said.any():
        return None
    label = int(never_said.argmax())
    finding = f"No one ever answers {classes[label]!r}"
    if times is not None:
        order = times.argsort().argsort() / len(times)
        if np.quantile(order[labels == label], 0.1) >= 0.5:
            finding += ", and only the latest cases have it"
    fix = f"If so, add --set missing={classes[label]!r}."
    return f"{finding}, so it looks like a missing truth. {fix}"


@lru_cache(1)
def _sample_of(rows: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:20_000].copy()
