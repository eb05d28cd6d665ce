"""Kinds of case on which an expert is clearly better or worse, found without any truth.

With one confusion for each expert, a specialist would be outvoted on their own cases.
"""

from dataclasses import replace

import numpy as np

from l2d.core.parts.annotators import logit
from l2d.core.parts.skill import normalised
from l2d.data.feedback import Answers
from l2d.data.segments import Bound, Segmenter, members

_FEWEST_ANSWERS, _MOST_ANSWERS, _MOST_EXPERTS, _MOST_BOUNDS = 100, 20_000, 20, 3


def by_segment(
    answers: Answers,
    features: np.ndarray,
    rows: np.ndarray,
    posterior: np.ndarray,
    confusions: np.ndarray,
) -> Answers | None:
    """The answers with each busy expert as several, one for each segment, if `rows` show any.

    All share the segments, since it takes a third opinion there to tell who of two is wrong.
    """
    seen = answers.where(np.isin(answers.case, rows))
    counts = np.bincount(seen.expert, minlength=answers.n_experts)
    busy = np.argsort(-counts, kind="stable")[
        : min(_MOST_EXPERTS, (counts >= _FEWEST_ANSWERS).sum())
    ]
    bounds: dict[int, Bound] = {}
    segmenter = Segmenter(features[rows])
    for expert in busy:
        theirs = seen.where(np.flatnonzero(seen.expert == expert)[:_MOST_ANSWERS])
        agrees, expected = _agreement(theirs, posterior, confusions[expert])
        places = np.searchsorted(rows, theirs.case)
        found = segmenter.search(
            places, agrees, offsets=logit(expected), depth=2, searches=len(busy)
        )
        for bound in (bound for segment in found for bound in segment):
            bounds.setdefault(bound.column, bound)
    if not bounds:
        return None
    used = list(bounds.values())[:_MOST_BOUNDS]
    segment = sum(2**i * members((bound,), features) for i, bound in enumerate(used))
    own = np.where(np.isin(answers.expert, busy), np.asarray(segment)[answers.case], 0)
    kinds, expert = np.unique(
        answers.expert.astype(np.int64) * 2 ** len(used) + own, return_inverse=True
    )
    return replace(answers, expert=expert, n_experts=len(kinds))


def _agreement(
    answers: Answers, posterior: np.ndarray, confusion: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each answer is the class that all else favours, and how likely that was."""
    others = normalised(posterior[answers.case] / confusion.T[answers.said])
    favoured = others.argmax(1)
    return answers.said == favoured, (others * confusion.T[favoured]).sum(1)
