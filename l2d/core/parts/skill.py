"""What J×K×K confusion counts say of each expert, shrunk so that a few answers are enough."""

from statistics import NormalDist

import numpy as np

PSEUDO_COUNTS = 5.0
_CROWD, _MOST_ALIKE = 8, 200.0


def normalised(probs: np.ndarray) -> np.ndarray:
    """Rows scaled to sum to 1. A row of zeros becomes uniform."""
    probs = np.maximum(probs, 1e-30)
    return probs / probs.sum(-1, keepdims=True)


def class_accuracy(confusion: np.ndarray) -> np.ndarray:
    """J×K, each expert's accuracy on each class.

    It is shrunk toward what the expert's record and the class's difficulty predict together,
    and those two are shrunk toward the team's accuracy.
    """
    return shrunk_accuracy(np.einsum("jkk->jk", confusion), confusion.sum(2))


def shrunk_accuracy(
    right: np.ndarray,
    asked: np.ndarray,
    pseudo: float = PSEUDO_COUNTS,
    alike: float = PSEUDO_COUNTS,
) -> np.ndarray:
    """From J×K counts. `pseudo` and `alike` weigh the priors on an expert's classes and record."""
    team = (right.sum() + 0.5) / (asked.sum() + 1)
    record = (right.sum(1) + alike * team) / (asked.sum(1) + alike)
    ease = _shrunk(right.sum(0), asked.sum(0), team)
    odds = _odds(record)[:, None] * _odds(ease) / _odds(team)
    return (right + pseudo * odds / (1 + odds)) / (asked + pseudo)


def alikeness(right: np.ndarray, asked: np.ndarray) -> float:
    """From J counts, the answers that the team's accuracy is worth as a prior on each record.

    It is large where the records differ by little more than luck (empirical Bayes, by moments).
    """
    right, asked = right[asked > 0], asked[asked > 0]
    if len(asked) < _CROWD:
        return PSEUDO_COUNTS
    total, team = asked.sum(), right.sum() / asked.sum()
    noise, spread = team * (1 - team), asked @ (right / asked - team) ** 2
    between = (spread - (len(asked) - 1) * noise) / (total - asked @ asked / total)
    return float(np.clip(noise / max(between, 1e-12) - 1, PSEUDO_COUNTS, _MOST_ALIKE))


def luck(right: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """From J counts, the log-odds to take off each expert, so that the load follows the evidence.

    The best of J noisy estimates is too high by about the expected maximum of J normal errors. That
    much of each one's standard error is taken off, beyond that of the best known expert.
    """
    team = (right.sum() + 0.5) / (asked.sum() + 1)
    errors = np.minimum(((asked + alikeness(right, asked)) * team * (1 - team)) ** -0.5, 1)
    luckiest = NormalDist().inv_cdf((len(asked) - 0.375) / (len(asked) + 0.25)) if len(asked) else 0
    return luckiest * (errors - errors.min(initial=1))


def error_spread(confusion: np.ndarray) -> np.ndarray:
    """J×K×K, how each expert's errors on a class spread over the others, shrunk to the team's."""
    wrong = 1 - np.eye(confusion.shape[1])
    team = normalised((confusion.sum(0) + 1) * wrong)
    return normalised(confusion * wrong + PSEUDO_COUNTS * team) * wrong


def pass_rates(confusion: np.ndarray, passes: np.ndarray) -> np.ndarray:
    """J×K, how often each expert gives no decision, shrunk toward their own and the team's rate."""
    asked = confusion.sum(2) + passes
    own = _shrunk(passes.sum(1), asked.sum(1), passes.sum() / max(asked.sum(), 1))
    return _shrunk(passes, asked, own[:, None])


def expected_cost(confusion: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
    """J, the cost of each expert's past answers per case, shrunk toward the team's.

    With N×K×K costs it is N×J.
    """
    costs = 1 - np.eye(confusion.shape[1]) if costs is None else costs
    spent, asked = np.einsum("jkl,...kl->...j", confusion, costs), confusion.sum((1, 2))
    return _shrunk(spent, asked, spent.sum(-1, keepdims=True) / max(asked.sum(), 1))


def _shrunk(total: np.ndarray, count: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    return (total + PSEUDO_COUNTS * prior) / (count + PSEUDO_COUNTS)


def _odds(p: np.ndarray) -> np.ndarray:
    p = np.clip(p, 1e-6, 1 - 1e-6)
    return p / (1 - p)
