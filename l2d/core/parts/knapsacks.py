"""The assignment of cases to experts where capacity is in minutes: a generalised assignment.

Its linear relaxation splits at most one case for each limit. That is rounded down, and what room is
left is filled by gain per minute.
"""

from dataclasses import dataclass

import numpy as np

_MOST_PAIRS = 20_000  # Beyond this, a sample of the cases gives the shadow prices for all.


@dataclass(frozen=True, eq=False)
class Knapsacks:
    """N×J `gains` and `minutes`, each expert's `time` and `capacities`, and a `limit` on all."""

    gains: np.ndarray
    minutes: np.ndarray
    time: np.ndarray
    capacities: np.ndarray
    limit: float = np.inf

    def assignment(self) -> np.ndarray:
        """The expert of each case, or −1."""
        wanted, expert = self._wanted, np.full(len(self.gains), -1)
        _, net, shares = self.relaxed()
        first = (
            shares > 1 - 1e-6
            if shares is not None
            else (net > 0) & (net == net.max(1, keepdims=True))
        )
        time, places, limit = self.time.astype(float), self.capacities.astype(float), self.limit
        for pairs in (first, wanted):
            case, who = np.nonzero(
                pairs & (expert < 0)[:, None] & (self.minutes <= time + 1e-6) & (places >= 1)
            )
            minutes = self.minutes[case, who]
            order = np.argsort(-self.gains[case, who] / minutes, kind="stable")
            for i, j, needed in zip(
                *(each[order].tolist() for each in (case, who, minutes)), strict=True
            ):
                if expert[i] < 0 and needed <= time[j] + 1e-6 and places[j] >= 1 and limit >= 1:
                    expert[i] = j
                    time[j] = time[j] - needed
                    places[j] = places[j] - 1
                    limit = limit - 1
        return expert

    def relaxed(self) -> tuple[float, np.ndarray, np.ndarray | None]:
        """The relaxation's total gain, the N×J gains net of its shadow prices, and its solution.

        There is no solution where only a sample was solved.
        """
        from scipy.optimize import linprog
        from scipy.sparse import csr_array, vstack

        wanted, j = self._wanted, self.gains.shape[1]
        cases = np.flatnonzero(wanted.any(1))
        some = np.random.default_rng(0).permutation(cases)[:: 1 + wanted.sum() // _MOST_PAIRS]
        row, who = np.nonzero(wanted[some])
        gains, shares = np.where(wanted, self.gains, -np.inf), np.zeros(wanted.shape)
        if not len(row):
            return 0.0, gains, shares
        pairs, ones, part = np.arange(len(row)), np.ones(len(row)), len(some) / len(cases)
        uses = [
            (self.minutes[some[row], who], who, j),
            (ones, who, j),
            (ones, 0 * who, 1),
            (ones, row, len(some)),
        ]
        matrix = vstack(
            [csr_array((used, (by, pairs)), (n, len(row))) for used, by, n in uses], "csr"
        )
        room = np.concatenate(
            [part * self.time, part * self.capacities, [part * self.limit], np.ones(len(some))]
        )
        values, binding = gains[some[row], who].astype(float), np.isfinite(room)
        scale, prices = values.max() or 1.0, np.zeros(len(room))
        solved = linprog(-values / scale, matrix[binding], room[binding], method="highs")
        prices[binding], shares[some[row], who] = -scale * solved.ineqlin.marginals, solved.x
        net = gains - prices[:j] * self.minutes - prices[j : 2 * j] - prices[2 * j]
        return -solved.fun * scale / part, net, shares if part == 1 else None

    @property
    def _wanted(self) -> np.ndarray:
        return (self.gains >= 0) & (self.minutes <= self.time + 1e-6) & (self.capacities >= 1)
