"""A log's two selections: who was asked about a case, and whether its truth was found.

Recorded propensities are used where the log bears them out. The others are fitted out of fold.
"""

import numpy as np

from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import Feedback, Propensities
from l2d.data.ridge import out_of_fold
from l2d.data.segments import Segmenter, members

LEAST_PROPENSITY = 0.02

_FOLDS = 5
_ENOUGH_TRUTHS = 30  # So many truths can be weighted up, however small their propensity.
_MOST_TRAITS = 12
_MOST_SEARCHED = 200  # Experts. Each of the others has under half a per cent of the answers.


def fit_propensities(
    traits: np.ndarray, feedback: Feedback, units: np.ndarray, guess: np.ndarray | None
) -> Propensities:
    """`traits` is N×D, what was known of each case when it arrived. `guess` is a model's label."""
    asked, audited, recorded = None, None, False
    notes: list[str] = []
    if feedback.source != "given" and (feedback.labels < 0).any():
        return _by_review(traits, feedback, units)
    if len(feedback.answers) < len(traits) * feedback.answers.n_experts:
        asked, recorded, note = _asked(traits, feedback, units)
        notes += filter(None, [note])
    if (feedback.labels < 0).any() or feedback.audit_probs is not None:
        audited, note = _audited(traits, feedback, units, guess)
        notes += filter(None, [note])
    return Propensities(asked, audited, notes, recorded)


def is_complete(feedback: Feedback) -> bool:
    """Whether everyone answered every case, and every truth is known and stands for itself."""
    answers = feedback.answers
    everyone = len(answers) == answers.n_cases * answers.n_experts
    return everyone and bool((feedback.labels >= 0).all()) and feedback.audit_probs is None


def traits_of(cases: Cases, features: np.ndarray, estimates: Estimates | None) -> np.ndarray:
    """What a selection may have gone by: the features, the time, and the model's opinion."""
    columns = [features if features.ndim == 2 else np.empty((len(cases), 0))]
    if cases.times is not None:
        columns.append(np.unique(cases.times, return_inverse=True)[1][:, None])
    if estimates is not None:
        eta = estimates.class_probs
        opinion = estimates.values if eta is None else eta
        columns += [opinion.max(1, keepdims=True), opinion[:, :_MOST_TRAITS]]
    return np.hstack(columns, dtype=np.float32)


def guess_of(estimates: Estimates, n_classes: int) -> np.ndarray:
    """The model's label, where every error costs the same."""
    own = estimates.own_labels
    return estimates.values[:, :n_classes].argmax(1) if own is None else own


def _by_review(traits: np.ndarray, feedback: Feedback, units: np.ndarray) -> Propensities:
    """Where labels come from the answers: that a case has one, and then who was asked."""
    known = feedback.labels >= 0
    rates = _Rates(traits, units, known)
    asked = rates.of_experts(feedback.asked, known)
    asked[asked < LEAST_PROPENSITY] = 0
    fitted, labels = rates.of(known)
    possible = (fitted >= LEAST_PROPENSITY) | (labels >= _ENOUGH_TRUTHS)
    note = "Cases with no answer have no label. The others are weighted to stand for them."
    return Propensities(asked, np.where(possible, fitted, 0), [note])


def _asked(
    traits: np.ndarray, feedback: Feedback, units: np.ndarray
) -> tuple[np.ndarray, bool, str]:
    """N×J propensities, whether the recorded ones are among them, and a note."""
    answers, asked = feedback.answers, feedback.asked
    anyone, rates = feedback.reviewed, _Rates(traits, units, feedback.reviewed)
    fitted = rates.of_experts(asked, anyone, rates.of(anyone)[0])
    note = "The log does not record how likely each review was, so that is fitted from its columns."
    if answers.propensity is not None and (known := ~np.isnan(answers.propensity)).any():
        propensities, pairs = fitted.copy(), (answers.case[known], answers.expert[known])
        propensities[pairs] = answers.propensity[known]
        # Half the usual bound, since a true propensity near it is often fitted below it.
        possible = fitted >= LEAST_PROPENSITY / 2
        if _borne_out(asked[possible], propensities[possible]):
            partly = "Some reviews have no recorded propensity, which is fitted for them."
            return np.where(possible, propensities, 0), True, partly * (not known.all())
        note = (
            "The recorded propensities of a review rest on something outside the columns, such as "
            "an earlier score that never passed some cases on. Fitted ones are used in their place."
        )
    return np.where(fitted >= LEAST_PROPENSITY, fitted, 0), False, note


def _audited(
    traits: np.ndarray, feedback: Feedback, units: np.ndarray, guess: np.ndarray | None
) -> tuple[np.ndarray, str]:
    """N propensities, and a note. An audit may go by who was asked, and what each one said."""
    known, said = feedback.labels >= 0, feedback.said
    if not known.any():
        return np.zeros(len(known)), ""
    reviewed, answer = feedback.reviewed, said.max(1, initial=-1)
    classes = np.arange(min(answer.max(initial=0) + 1, _MOST_TRAITS))
    review = [feedback.asked[:, :_MOST_TRAITS], answer[:, None] == classes]
    # How usual the answer is for such a case, and whether another expert or the model differs.
    fold = _folds(units)
    usual = sum((answer == c) * _linear_score(traits, answer == c, fold, reviewed) for c in classes)
    split = ((said >= 0) & (said != answer[:, None])).any(1)
    differs = reviewed & (answer != (answer if guess is None else guess))
    review.append(np.column_stack([usual, split, differs]))
    rates = _Rates(np.hstack([reviewed[:, None], *review, traits], dtype=np.float32), units, known)
    fitted, truths = rates.of(known)
    possible = (fitted >= LEAST_PROPENSITY) | (truths >= _ENOUGH_TRUTHS)
    if not known[~reviewed].any() and (~reviewed).sum() > 1 / fitted.mean():
        possible &= reviewed
    note = "The log does not record how likely each truth was to be found, so that is fitted."
    if (recorded := feedback.audit_probs) is not None:
        propensities = np.where(np.isnan(recorded), np.where(possible, fitted, 0), recorded)
        # A log may hold the audited rows alone. Their weights then say how many there were.
        if _borne_out(known[propensities > 0], propensities[propensities > 0]):
            return propensities, ""
        note = "Far fewer truths were found than the recorded propensities say, so they are fitted."
    return np.where(possible, fitted, 0), note


def _borne_out(happened: np.ndarray, propensities: np.ndarray) -> bool:
    """Whether the weights 1 / propensity average near 1 or more, as true propensities' do."""
    if not len(happened):
        return False
    weights = happened / propensities
    return bool(weights.mean() + 2 * weights.std() / np.sqrt(len(weights)) >= 0.8)


class _Rates:
    """Out-of-fold rates of events, by segment. A linear score for `main` joins the traits."""

    def __init__(self, traits: np.ndarray, units: np.ndarray, main: np.ndarray) -> None:
        self._fold = _folds(units)
        self._traits = np.column_stack([traits, _linear_score(traits, main, self._fold)])
        self._segmenter = Segmenter(self._traits)

    def of_experts(
        self, asked: np.ndarray, among: np.ndarray, times: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """N×J. Beyond the busiest of a crowd, an expert's rate is the same for all cases."""
        counts = asked.sum(0, where=among[:, None])
        rates = np.empty(asked.shape, np.float32)
        rates[:] = counts / max(among.sum(), 1)
        rates *= np.reshape(times, (-1, 1))
        for j in np.argsort(-counts, kind="stable")[:_MOST_SEARCHED]:
            rates[:, j] = self.of(asked[:, j], among)[0] * times
        return rates

    def of(
        self, event: np.ndarray, among: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each case's rate, and on how many events it rests. It is learned from cases `among`."""
        rows = np.arange(len(event)) if among is None else np.flatnonzero(among)
        overall = event[rows].mean() if len(rows) else 0.0
        rates, events = np.full(len(event), overall), np.full(len(event), event[rows].sum())
        if len(self._segmenter.search(rows, event[rows], depth=1)) == 1:
            return rates, events
        for fold in range(_FOLDS):
            own, others = np.flatnonzero(self._fold == fold), rows[self._fold[rows] != fold]
            own_traits, their_traits = self._traits[own], self._traits[others]
            for segment in self._segmenter.search(others, event[others]):
                seen = event[others[members(segment, their_traits)]]
                here = own[members(segment, own_traits)]
                rates[here] = (seen.sum() + overall / 2) / (len(seen) + 0.5)
                events[here] = seen.sum()
        return rates, events


def _folds(units: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(units.max() + 1)[units] % _FOLDS


def _linear_score(
    traits: np.ndarray, event: np.ndarray, fold: np.ndarray, among: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Out-of-fold ridge predictions, which let a segment's edge run across the columns."""
    score = np.zeros(len(event), np.float32)
    traits, event, fold = traits[among], event[among], fold[among]
    if event.all() or not event.any():
        return score
    score[among] = out_of_fold(traits / (traits.std(0) + 1e-6), event, fold)
    return score
