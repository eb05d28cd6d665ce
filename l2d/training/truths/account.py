"""What a run says of its inferred labels: how they were used, and each expert's accuracy."""

import numpy as np

from l2d.core.files import Json
from l2d.data.feedback import Feedback
from l2d.data.truths import FEWEST_TO_JUDGE, Truths

_LIKE_THE_TEAM = 20  # In checked answers, the weight of the team's correction beside one's own.


def truth_account(truths: Truths, learned: np.ndarray, weighed: Feedback) -> Json | None:
    """`learned` are the cases that taught. `weighed` has the propensities of all truths."""
    inferred = truths.inferred
    if inferred is None or inferred.beliefs is None:
        return None
    known = truths.given.labels >= 0
    accuracies = _accuracies(truths, inferred.beliefs, weighed.weights(None))
    return {"inferred": int((~known[learned]).sum()), "accuracies": accuracies}


def _accuracies(
    truths: Truths, beliefs: np.ndarray, weights: np.ndarray | None
) -> list[float | None]:
    """On all of an expert's answers: the belief that each is right, corrected by the truths."""
    labels, answers = truths.given.labels, truths.given.answers.naming()
    case, expert, n = answers.case, answers.expert, answers.n_experts
    believed, checked = beliefs[case, answers.said], labels[case] >= 0
    accuracy = np.bincount(expert, believed, n) / np.maximum(np.bincount(expert, minlength=n), 1)
    if (labels >= 0).sum() >= FEWEST_TO_JUDGE and checked.any():
        stands_for = checked * (1.0 if weights is None else weights[case])
        stands_for /= stands_for[checked].mean()
        errors = stands_for * ((answers.said == labels[case]) - believed)
        team = _LIKE_THE_TEAM * errors.sum() / stands_for.sum()
        own, mass = np.bincount(expert, errors, n), np.bincount(expert, stands_for, n)
        accuracy += (own + team) / (mass + _LIKE_THE_TEAM)
    judged = np.bincount(expert, truths.judged[case] | checked, n) > 0
    return [float(a) if ok else None for a, ok in zip(accuracy.clip(0, 1), judged, strict=True)]
