"""What J×K×K confusion counts say of each expert, shrunk so that a few answers are enough."""

import numpy as np

PSEUDO_COUNTS = 5.0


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
    right: np.ndarray, asked: np.ndarray, pseudo: float = PSEUDO_COUNTS
) -> np.ndarray:
    """From J×K counts. `pseudo` is the weight of the prior on each expert's classes."""
    team = (right.sum() + 0.5) / (asked.sum() + 1)
    record = _shrunk(right.sum(1), asked.sum(1), team)
    ease = _shrunk(right.sum(0), asked.sum(0), team)
    odds = _odds(record)[:, None] * _odds(ease) / _odds(team)
    return (right + pseudo * odds / (1 + odds)) / (asked + pseudo)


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
