"""What money buys without looking at a case: one expert for all, or a random mix of two."""

import numpy as np

from l2d.core.parts.queue import Queue
from l2d.evaluation.doubly_robust import DoublyRobust, PolicyValue


def within_capacity(asks: np.ndarray, queue: Queue) -> np.ndarray:
    """An expert with too many cases takes a random part of them. The model has the rest."""
    return asks * queue.share_taken(asks)


class Mixes:
    """The baselines that ignore the case: each expert alone, and random mixes of two.

    `alone` has each available expert, by number, and the model under −1 if there is one.
    Where everyone answered every case, the best mix is chosen with hindsight, which makes it the
    strongest baseline. On a thinner log that would pick a lucky expert, so predictions choose it.
    """

    def __init__(self, estimator: DoublyRobust, prediction: np.ndarray) -> None:
        self._estimator, self._prediction, queue = estimator, prediction, estimator.queue
        team = [*np.flatnonzero(queue.available.any(0)).tolist(), *[-1] * queue.keeps]
        self._taken = within_capacity(queue.available, queue)
        self.alone: dict[int, dict[str, float]] = {}
        merits, complete = [], bool((estimator.propensities == 1).all())
        for j in team:
            value = estimator.value(self._asks(j), prediction)
            accuracy = estimator.mean(estimator.right(value))
            self.alone[j] = {"spend": estimator.share(value.spent), "accuracy": accuracy}
            if complete or queue.expert_probs is None or queue.class_probs is None:
                merits.append(-estimator.mean(estimator.errors(value)))
            else:
                expected = value.asks * (queue.gains + queue.case_prices)
                merits.append(estimator.share(expected.sum(1)))
        self._team, self._merits = team, np.array(merits)
        self._spends = np.array([self.alone[j]["spend"] for j in team])

    @property
    def strongest(self) -> int:
        """The best expert, at any price."""
        experts = [i for i, j in enumerate(self._team) if j >= 0]
        return self._team[max(experts, key=lambda i: (self._merits[i], -self._spends[i]))]

    def best(self, spend: float) -> PolicyValue:
        """The best mix that costs at most so much. Two are always enough."""
        low, high = self._spends[:, None], self._spends
        spend = max(spend, self._spends.min())
        share = np.clip((spend - low) / np.where(high > low, high - low, np.inf), 0, 1)
        merits = (1 - share) * self._merits[:, None] + share * self._merits
        pair = np.unravel_index(np.where(low <= spend, merits, -np.inf).argmax(), merits.shape)
        cheap, dear = (self._asks(self._team[i]) for i in pair)
        return self._estimator.value(cheap + share[pair] * (dear - cheap), self._prediction)

    def _asks(self, expert: int) -> np.ndarray:
        return self._taken * (np.arange(self._taken.shape[1]) == expert)
