"""Rules that maximise the expected cost saved by asking."""

import copy

import numpy as np

import l2d


class Bayes(l2d.DeferralRule):
    """Defer to the expert with the largest gain, if it is not negative.

    price: the cost of each deferral, where an error costs 1 unless error costs are given.
    """

    needs_probs = True

    def __init__(self, price: float = 0.0) -> None:
        if not price >= 0:
            raise ValueError(f"price must be 0 or more, not {price:g}.")
        self.price = price

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        return l2d.Decisions(queue.assign(queue.gains - self.price), queue.prediction)


class Budget(Bayes):
    """Defer at most a share of the cases: those with the largest positive gain.

    share: the largest share of the queue that is deferred, from 0 to 1.
    price: the cost of each deferral.
    """

    def __init__(self, share: float, *, price: float = 0.0) -> None:
        super().__init__(price)
        if not 0 <= share <= 1:
            raise ValueError(f"share must be between 0 and 1, as in budget:0.2, not {share:g}.")
        self.share = share
        self._note = ""

    def room(self, queue: l2d.Queue) -> tuple[np.ndarray, float]:
        return queue.capacities, self.share * queue.total * (1 + 1e-12) - queue.taken

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        gains = queue.gains - self.price
        gains = np.where(queue.available & (gains > 0), gains, -np.inf)
        allowed = self.room(queue)[1]

        def first_within_budget(order: np.ndarray) -> int:
            return int(np.searchsorted(queue.weights[order].cumsum(), allowed, side="right"))

        order = np.argsort(-gains.max(1, initial=-np.inf), kind="stable")
        expert = queue.assign(gains, limit=first_within_budget(order))
        # Capacities can swap in cases of larger weight, so the budget is checked once more.
        deferred = order[expert[order] >= 0]
        expert[deferred[first_within_budget(deferred) :]] = -1
        wanted, self._note = np.isfinite(gains).any(1).sum(), ""
        if wanted and self.share and not first_within_budget(order):
            cause = "is used up already" if queue.taken else "is less than one case"
            self._note = (
                f"A budget of {100 * self.share:g}% of {len(queue):,} cases {cause}, so it "
                f"defers none of the {wanted:,} that would gain."
                + ("" if queue.taken else " Decide more cases at once.")
            )
        return l2d.Decisions(expert, queue.prediction)

    def notes(self) -> list[str]:
        return [self._note] if self._note else []


class Capacity(Bayes):
    """The largest total gain within each expert's capacity, exactly, by min-cost flow.

    each: the most cases for any one expert. A roster sets a capacity for each, and the lower
        of the two holds.
    price: the cost of each deferral.
    """

    def __init__(self, each: int | None = None, *, price: float = 0.0) -> None:
        super().__init__(price)
        if each is not None and each < 0:
            raise ValueError(f"each must be 0 or more, not {each}.")
        self.each = each
        self._unlimited = False

    def room(self, queue: l2d.Queue) -> tuple[np.ndarray, float]:
        periods = queue.periods.count if queue.periods else 1
        own = (
            np.inf
            if self.each is None
            else (int(self.each * periods + 1e-6) - queue.booked).clip(0)
        )
        return np.minimum(queue.capacities, own), np.inf

    def decide(self, queue: l2d.Queue) -> l2d.Decisions:
        queue = copy.copy(queue)
        queue.capacities = self.room(queue)[0]
        self._unlimited = bool(np.isinf(queue.capacities).all())
        return super().decide(queue)

    def notes(self) -> list[str]:
        note = "No capacity was set, so this is the bayes rule. Give --roster, or capacity:100."
        return [note] if self._unlimited else []
