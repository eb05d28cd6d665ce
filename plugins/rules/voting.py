"""What the rules that put a case to a vote share. The model's seats come before the experts'."""

import numpy as np

import l2d


def merits(queue: l2d.Queue, values: np.ndarray, own: int = 1) -> np.ndarray:
    """N×(own+J) of N×(K+J) values: the best classes', and −∞ for an expert out of the case."""
    classes, experts = values[:, : queue.n_classes], values[:, queue.n_classes :]
    in_the_case = queue.available | (queue.answers != -1)
    return np.hstack([-np.sort(-classes)[:, :own], np.where(in_the_case, experts, -np.inf)])


def ranks(merit: np.ndarray, own: int = 1) -> np.ndarray:
    """Each seat's place, from 0 for the best. A tie goes to an expert, as under `argmax`."""
    model_last = np.roll(merit, -own, axis=1)
    return np.roll((-model_last).argsort(1, kind="stable").argsort(1), own, axis=1)


def poll(
    queue: l2d.Queue, labels: np.ndarray, seated: np.ndarray, rank: np.ndarray
) -> l2d.Decisions:
    """Ask the best of the `seated` who has not replied, and count the votes that are in.

    `labels` has a column for each of the model's seats, with its vote. Of labels that tie, that of
    the best voter wins. With no vote, the model's label stands.
    """
    own, seats = labels.shape[1], rank.shape[1]
    waiting = seated[:, own:] & (queue.answers == -1)
    expert = queue.assign(np.where(waiting, seats - rank[:, own:], -np.inf))
    votes = np.hstack([np.where(seated[:, :own], labels, -1), queue.answers])
    case, seat = np.nonzero(votes >= 0)
    count, best = np.zeros((2, len(queue), queue.n_classes), int)
    np.add.at(count, (case, votes[case, seat]), 1)
    np.maximum.at(best, (case, votes[case, seat]), seats - rank[case, seat])
    winner = (count * (seats + 1) + best).argmax(1)
    return l2d.Decisions(expert, np.where(count.any(1), winner, queue.top_class))
