"""An answer as evidence: what a reported confidence says, and how far answers may be believed."""

from dataclasses import replace

import numpy as np

from l2d.data.feedback import Answers
from l2d.parts import skill
from l2d.parts.behaviour import Behaviour

_LEVELS = 5
_POWERS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
_MOST_CELLS = 3_000_000


def with_confidence(behaviour: Behaviour, answers: Answers, labels: np.ndarray) -> Behaviour:
    """Calibrate reported confidences by their quantiles, so that any rising scale will do."""
    if answers.confidence is None:
        return behaviour
    edges = np.zeros((answers.n_experts, _LEVELS - 1))
    levels = np.full((answers.n_experts, 2, _LEVELS), 1 / _LEVELS)
    for expert in np.unique(answers.expert[~np.isnan(answers.confidence)]):
        theirs = (answers.expert == expert) & ~np.isnan(answers.confidence)
        stated, right = (
            answers.confidence[theirs],
            answers.said[theirs] == labels[answers.case[theirs]],
        )
        edges[expert] = np.quantile(stated, np.linspace(0, 1, _LEVELS + 1)[1:-1], method="lower")
        cell = right * _LEVELS + np.searchsorted(edges[expert], stated)
        counts = np.bincount(cell, minlength=2 * _LEVELS).reshape(2, _LEVELS)
        # Toward the levels of all their answers, which is toward saying nothing.
        usual = skill.normalised(counts.sum(0) + 0.1)
        levels[expert] = skill.normalised(counts + 2 * skill.PSEUDO_COUNTS * usual)
    return replace(behaviour, edges=edges, levels=levels)


def best_softening(
    behaviours: dict[int, tuple[Behaviour, np.ndarray]],
    fold: np.ndarray,
    eta: np.ndarray,
    answers: Answers,
    labels: np.ndarray,
    weights: np.ndarray,
) -> float:
    """The power τ under which beliefs after the answers give the labels the least log loss.

    `behaviours` has, for each fold, the behaviour and the N×J shifts that were fitted without it.
    """
    most = max(_MOST_CELLS // eta.shape[1] ** 2, 200)
    answers = answers.where(answers.case % (1 + len(answers) // most) == 0)
    stated = np.full(len(answers), np.nan) if answers.confidence is None else answers.confidence
    losses = []
    for power in _POWERS:
        logs = np.log(np.maximum(eta, 1e-12))
        for number, (behaviour, shifts) in behaviours.items():
            softened = replace(behaviour, softening=np.array([power]))
            for expert in range(answers.n_experts):
                theirs = np.flatnonzero((answers.expert == expert) & (fold[answers.case] == number))
                if len(rows := answers.case[theirs]):
                    right = softened.right(expert, eta[rows], shifts[rows, expert])
                    logs[rows] += np.log(
                        softened.evidence(expert, right, answers.said[theirs], stated[theirs])
                        + 1e-12
                    )
        own = logs[np.arange(len(labels)), labels]
        losses.append(weights @ (np.logaddexp.reduce(logs, 1) - own))
        if len(losses) > 1 and losses[-1] >= losses[-2]:
            break
    return _POWERS[int(np.argmin(losses))]
