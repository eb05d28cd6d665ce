"""What a log's labels rest on: truths, a consensus of answers, or one answer for each case."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from l2d.core.parts.skill import normalised
from l2d.data.feedback import Answers, Feedback, Propensities, TruthSource

# Truths: for a split to be judged by them, to tell who is right, and to shape the splits.
FEWEST_TO_JUDGE, FEWEST_TO_LEARN, FEWEST_TO_SPLIT = 10, 20, 50
FEWEST_SHARED = 30  # Cases with several answers, to tell who is right with no truth.
_WORTH_INFERRING = 0.1  # Cases with an answer and no truth, for each one with a truth.
_LONGEST_GAP = 10  # In usual gaps between audited cases.


@dataclass(frozen=True, eq=False)
class Audit:
    """For N cases, the truths that `l2d audit` asked for and their propensities, or −1 and NaN.

    `rounds` numbers the audits from 1. Each drew from the cases that had no truth until then.
    """

    labels: np.ndarray
    propensities: np.ndarray
    rounds: np.ndarray

    def take(self, rows: np.ndarray) -> "Audit":
        return Audit(self.labels[rows], self.propensities[rows], self.rounds[rows])

    def joined(
        self, rows: np.ndarray, earlier: np.ndarray, known: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray:
        """The propensities of these cases, which were `earlier` for the truths `known` before.

        The old truths and a round's each stand for the rest, so they share that by their numbers.
        A truth may then stand for less than one case.
        A file holds only the cases that were drawn. The others get the rate at which cases were.
        """
        recorded, rounds = self.propensities[rows], self.rounds[rows]
        for number in np.unique(rounds[recorded > 0]):
            new = (recorded > 0) & (rounds == number)
            rate = np.full(len(rows), new.sum() / max((~known).sum(), new.sum()))
            if times is not None:  # The log may have grown since.
                later = times[rows] > times[rows[new]].max()
                rate[later] *= later.sum() < _LONGEST_GAP / rate[0]
            share = np.where(earlier > 0, known.sum() / (known.sum() + new.sum()), 0)
            old = earlier / np.maximum(earlier + share * (1 - earlier), 1e-12)
            fresh, rest = recorded / (1 - share), earlier + (1 - earlier) * rate
            earlier, known = np.select([known, new], [old, fresh], rest), known | new
        return np.ones(len(rows)) if known.all() and (recorded > 0).any() else earlier


@dataclass(frozen=True, eq=False)
class Inferred:
    """Labels for N cases, most of which have no truth.

    beliefs: N×K, each class's probability without the case's own truth. None for mere agreement.
    labels: the truth, or else a draw from the belief, or −1 with no answer either. The likeliest
        class would side with the answers more often than the truth does.
    teach: whether the cases with no truth are to be learned from.
    """

    beliefs: np.ndarray | None
    labels: np.ndarray
    teach: bool = True

    @property
    def source(self) -> TruthSource:
        return "agreement" if self.beliefs is None else "inferred"


@dataclass(frozen=True, eq=False)
class Truths:
    """All that is known of N cases' classes: the log's feedback, an audit, and the inferred."""

    logged: Feedback
    audit: Audit | None = None
    inferred: Inferred | None = None

    @cached_property
    def given(self) -> Feedback:
        """With every truth. An audit's stand over the log's."""
        return self.logged if self.audit is None else self._with(self.audit.labels >= 0)

    @cached_property
    def judged(self) -> np.ndarray:
        """The cases whose inferred labels may judge their answers: not one that stands alone.

        Where second opinions went by the first answer, the shared cases are no fair sample. An
        expert who has enough of them is then held to that record on their other cases too.
        """
        answers, counts = self.logged.answers.naming(), self.logged.answers.per_case()
        if self.inferred is not None and self.inferred.source == "agreement":
            return counts > 0
        alone, checked = counts[answers.case] == 1, self.given.labels[answers.case] >= 0
        judged = counts > 1
        if (alone & checked).sum() < FEWEST_TO_SPLIT and _differ(answers.said, alone):
            shared = np.bincount(answers.expert, ~alone | checked)
            judged[answers.case[shared[answers.expert] >= FEWEST_TO_LEARN]] = True
        return judged

    def source(self, rows: np.ndarray) -> TruthSource:
        """What these cases are judged by."""
        if self.inferred is None or (self.given.labels[rows] >= 0).sum() >= FEWEST_TO_JUDGE:
            return "given"
        return self.inferred.source

    def judging(self, rows: np.ndarray) -> Feedback:
        """With the labels that these cases are judged by, and no propensities yet."""
        if (inferred := self.inferred) is None:
            return self.given
        if self.source(rows) == "given":
            return replace(self.given, beliefs=inferred.beliefs)
        answers = self.logged.answers
        return Feedback(inferred.labels, answers, source=inferred.source, beliefs=inferred.beliefs)

    def weighed(
        self,
        feedback: Feedback,
        fit: Callable[[Feedback], Propensities],
        parts: Sequence[np.ndarray],
        times: np.ndarray | None,
    ) -> Feedback:
        """`feedback` with propensities: those that `fit` finds, joined to the audit's.

        An audit draws from each of the `parts` on its own.
        """
        if (audit := self.audit) is None or feedback.source != "given":
            return replace(feedback, propensities=fit(feedback))
        before = self._with((audit.labels >= 0) & np.isnan(audit.propensities))
        found = fit(before)
        audited = np.ones(len(before.labels)) if found.audited is None else found.audited.copy()
        for rows in parts:
            audited[rows] = audit.joined(rows, audited[rows], before.labels[rows] >= 0, times)
        return replace(feedback, propensities=replace(found, audited=audited))

    def _with(self, audited: np.ndarray) -> Feedback:
        assert self.audit is not None
        return replace(self.logged, labels=np.where(audited, self.audit.labels, self.logged.labels))


def taught(given: Feedback, inferred: Inferred, among: np.ndarray) -> Feedback:
    """With inferred labels `among` some cases, each of which then stands for itself alone."""
    found = given.propensities or Propensities()
    audited = None if found.audited is None else np.where(among, 1, found.audited)
    labels = np.where(among, inferred.labels, given.labels)
    return Feedback(labels, given.answers, None, replace(found, audited=audited), inferred.source)


def votes(answers: Answers, n_classes: int) -> np.ndarray:
    """N×K, how many answers name each class."""
    cells = answers.case.astype(np.int64) * n_classes + answers.said
    counts = np.bincount(cells, minlength=answers.n_cases * n_classes)
    return counts.reshape(-1, n_classes).astype(float)


def drawn(beliefs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A class for each case, drawn in proportion to N×K `beliefs`."""
    below = rng.random((len(beliefs), 1)) > normalised(beliefs).cumsum(1)
    return below.sum(1).clip(max=beliefs.shape[1] - 1)


def one_answer(feedback: Feedback) -> np.ndarray:
    """For each case one of its answers, the same for any seed, or −1."""
    answers, said = feedback.answers.naming(), np.full(len(feedback.labels), -1)
    answers = answers.at_most(1, np.random.default_rng(0))
    said[answers.case] = answers.said
    return said


def guiding_labels(feedback: Feedback, times: np.ndarray | None) -> np.ndarray:
    """The labels to split the cases and read the columns by: the truths, unless they are few.

    It takes more of them where they all lie in a short stretch of the log.
    """
    known, fewest = feedback.labels >= 0, FEWEST_TO_SPLIT
    if times is not None and known.any():
        spanned = (times[known].min() <= times) & (times <= times[known].max())
        fewest *= 1 if spanned.mean() >= 0.5 else 10
    if known.sum() >= fewest or not needs_inference(feedback):
        return feedback.labels
    return np.where((said := one_answer(feedback)) >= 0, said, feedback.labels)


def needs_inference(feedback: Feedback) -> bool:
    """Whether enough cases have an answer and no truth."""
    known = feedback.labels >= 0
    least = max(_WORTH_INFERRING * known.sum(), min(known.sum(), FEWEST_SHARED))
    return not known.all() and bool((feedback.answers.per_case()[~known] > 0).sum() > least)


def is_agreement(feedback: Feedback) -> bool:
    """Whether nothing in a log says who is right."""
    if (feedback.labels >= 0).sum() >= FEWEST_TO_LEARN or not needs_inference(feedback):
        return False
    return bool((feedback.answers.per_case() > 1).sum() < FEWEST_SHARED)


def _differ(said: np.ndarray, among: np.ndarray) -> bool:
    """Whether some answers have clearly another mix of classes than the rest."""
    if not (fewer := min(among.sum(), (~among).sum())):
        return False
    k = said.max() + 1
    ours, others = (normalised(np.bincount(said[each], minlength=k)) for each in (among, ~among))
    return bool(np.abs(ours - others).sum() / 2 > 0.1 + np.sqrt(k / fewer))
