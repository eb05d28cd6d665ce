"""An answer as evidence: what a reported confidence says, and how far answers may be believed."""

from dataclasses import replace

import numpy as np

from l2d.core.parts import skill
from l2d.core.parts.annotators import AnnotatorModel, sigmoid
from l2d.data.feedback import Answers
from l2d.training.annotators.record import Record
from l2d.training.annotators.regression import newton

_LEVELS = 5
_POWERS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
_MOST_CELLS = 3_000_000
# The precisions of the priors on what a level adds for the whole team, and for one of them.
_HINT, _OWN_HINT = 1.0, 16.0
_OVERLAPS = np.linspace(1, 0, 11)


def with_confidence(
    annotators: AnnotatorModel, answers: Answers, labels: np.ndarray
) -> AnnotatorModel:
    """Calibrate reported confidences by their quantiles, so that any rising scale will do."""
    if answers.confidence is None:
        return annotators
    edges = np.zeros((answers.n_experts, _LEVELS - 1))
    levels = np.full((answers.n_experts, 2, _LEVELS), 1 / _LEVELS)
    for expert in np.unique(answers.expert[~np.isnan(answers.confidence)]):
        theirs = (answers.expert == expert) & ~np.isnan(answers.confidence)
        stated = answers.confidence[theirs]
        right = answers.said[theirs] == labels[answers.case[theirs]]
        edges[expert] = _edges(stated)
        cell = right * _LEVELS + np.searchsorted(edges[expert], stated)
        counts = np.bincount(cell, minlength=2 * _LEVELS).reshape(2, _LEVELS)
        # Toward the levels of all their answers, which is toward saying nothing.
        usual = skill.normalised(counts.sum(0) + 0.1)
        levels[expert] = skill.normalised(counts + 2 * skill.PSEUDO_COUNTS * usual)
    return replace(annotators, edges=edges, levels=levels)


def _edges(stated: np.ndarray) -> np.ndarray:
    """Quantiles, in which a value that is reported very often counts for one level alone."""
    values, counts = np.unique(stated, return_counts=True)
    weights = counts.astype(float)
    for _ in range(20):
        weights = np.minimum(counts, weights.sum() / min(_LEVELS, len(values)))
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    return values[(np.searchsorted(middles, np.arange(1, _LEVELS) / _LEVELS) - 1).clip(0)]


def with_hints(
    annotators: AnnotatorModel, answers: Answers, record: Record, logits: np.ndarray
) -> AnnotatorModel:
    """Fit what each level of an expert's confidence adds to the log-odds, beyond the inputs.

    `logits` are the record's, out of fold. A level moves all others alike, and then each a little.
    """
    if answers.confidence is None:
        return annotators
    level = annotators.level_of(answers.laid_out(answers.confidence))[record.case]
    n, levels = record.n_experts, annotators.levels.copy()
    hints = np.zeros((n, _LEVELS, n))
    for expert in range(n):
        at, theirs = level[:, expert], record.expert == expert
        others = (at >= 0) & ~theirs
        shared = _shifts(record, logits, at, others, _LEVELS, _HINT)
        cell = at * n + record.expert
        each = _shifts(record, logits + shared[at], cell, others, _LEVELS * n, _OWN_HINT)
        hints[expert] = (shared[:, None] + each.reshape(_LEVELS, n)) * (np.arange(n) != expert)
        if (own := (at >= 0) & theirs).any():
            right = sigmoid(logits[own].mean() + _shifts(record, logits, at, own, _LEVELS, _HINT))
            shares = np.bincount(at[own], minlength=_LEVELS) + 0.1
            levels[expert] = skill.normalised(shares * [1 - right, right])
    annotators = replace(annotators, levels=levels, hints=hints)
    overlap = _overlap(annotators, hints, level, record, logits)
    return replace(annotators, overlap=np.array([overlap]))


def _shifts(
    record: Record, logits: np.ndarray, cell: np.ndarray, rows: np.ndarray, size: int, prior: float
) -> np.ndarray:
    """What to add to the log-odds in each cell, under a Gaussian prior of this precision."""
    weights, start = record.weights[rows], np.zeros(size)
    return newton(logits[rows], record.right[rows], weights, cell[rows], start, prior, steps=6)


def _overlap(
    annotators: AnnotatorModel,
    hints: np.ndarray,
    level: np.ndarray,
    record: Record,
    logits: np.ndarray,
) -> float:
    """The share of another's confidence that an expert's own already tells, by least log loss."""
    own = level[np.arange(len(record)), record.expert]
    wrong, right = np.log(annotators.levels[record.expert, :, own]).T
    logits, losses = logits + right - wrong, np.zeros(len(_OVERLAPS))
    for other, told in enumerate(hints):
        both = (own >= 0) & (level[:, other] >= 0)
        hint = told[level[:, other], record.expert] * both
        losses += [record.losses(logits + (1 - share) * hint).sum() for share in _OVERLAPS]
    return float(_OVERLAPS[losses.argmin()])


def best_softening(
    annotator_models: dict[int, tuple[AnnotatorModel, np.ndarray]],
    fold: np.ndarray,
    eta: np.ndarray,
    answers: Answers,
    labels: np.ndarray,
    weights: np.ndarray,
) -> float:
    """The power τ under which beliefs after the answers give the labels the least log loss.

    `annotator_models` has each fold's model and N×J shifts, which were fitted without that fold.
    """
    most = max(_MOST_CELLS // eta.shape[1] ** 2, 200)
    answers = answers.where(answers.case % (1 + len(answers) // most) == 0)
    stated = np.full(len(answers), np.nan) if answers.confidence is None else answers.confidence
    losses = []
    for power in _POWERS:
        logs = np.log(np.maximum(eta, 1e-12))
        for number, (annotators, shifts) in annotator_models.items():
            softened = replace(annotators, softening=np.array([power]))
            for expert in range(answers.n_experts):
                theirs = np.flatnonzero((answers.expert == expert) & (fold[answers.case] == number))
                if len(rows := answers.case[theirs]):
                    right = softened.right(expert, eta[rows], shifts[rows, expert])
                    said, confidence = answers.said[theirs], stated[theirs]
                    logs[rows] += np.log(softened.evidence(expert, right, said, confidence) + 1e-12)
        own = logs[np.arange(len(labels)), labels]
        losses.append(weights @ (np.logaddexp.reduce(logs, 1) - own))
        if len(losses) > 1 and losses[-1] >= losses[-2]:
            break
    return _POWERS[int(np.argmin(losses))]
