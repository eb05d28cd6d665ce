"""Shadow prices: what one more unit of each limit is worth, on a sample of cases."""

from dataclasses import dataclass

import numpy as np

from l2d.policy.spending import Market, ShadowPrices, chosen, least_rate

_TEMPERATURE = 0.01  # Of a usual gain.
_MOST = 1e4  # Times a usual gain.


@dataclass(frozen=True, eq=False)
class Room:
    """What may still be used: the capacity of each of J experts, deferrals, and money."""

    capacities: np.ndarray
    deferrals: float
    money: float

    def per(self, cases: float) -> "Room":
        return Room(self.capacities / cases, self.deferrals / cases, self.money / cases)


def solve_duals(bids: np.ndarray, market: Market, room: Room, keeps: bool) -> ShadowPrices:
    """The least shadow prices under which such cases use at most `room` each, on average.

    These are the dual values of the batch problem. `bids` are N×J gains, with −∞ for no bid.
    """
    closed = (room.capacities <= 0) * _MOST * np.abs(bids[np.isfinite(bids)]).max(initial=1)
    bids = np.where(room.capacities > 0, bids, -np.inf)
    bidden = np.isfinite(bids).any(1)
    free = ShadowPrices(closed)
    if not bidden.any():
        return free

    def use(shadow_prices: ShadowPrices) -> Room:
        charges, bills = market.under(shadow_prices)
        net = bids - charges
        expert = np.where(net.max(1) >= 0 if keeps else bidden, net.argmax(1), -1)
        sent = expert >= 0
        sizes = None if market.sizes is None else chosen(market.sizes, expert)[sent]
        loads = np.bincount(expert[sent], sizes, bids.shape[1])
        return Room(loads, sent.sum(), chosen(bills, expert).sum()).per(len(bids))

    def within_spend(capacities: np.ndarray) -> ShadowPrices:
        if np.isinf(room.money):
            return ShadowPrices(capacities)

        def is_enough(rate: float) -> bool:
            return use(ShadowPrices(capacities, rate)).money <= room.money

        return ShadowPrices(capacities, least_rate(is_enough, bids, market.bills))

    used = use(shadow_prices := within_spend(free.capacities))
    if (used.capacities <= room.capacities).all() and used.deferrals <= room.deferrals:
        return shadow_prices
    return within_spend(closed + _capacity_prices(bids, market, room, keeps))


def _capacity_prices(bids: np.ndarray, market: Market, room: Room, keeps: bool) -> np.ndarray:
    """Minimises the dual, with a softmax for each case's choice so that it has a gradient."""
    from scipy.optimize import minimize

    n, j = bids.shape
    best = bids.max(1)
    any_gain = keeps and (best > 0).any()
    usual = (np.median(best[best > 0]) if any_gain else bids[np.isfinite(bids)].std()) or 1.0
    bill = market.bills.mean() or 1.0
    limits = np.array([*room.capacities, room.deferrals, room.money / bill])
    bounds = [(0, _MOST * np.isfinite(limit)) for limit in limits]
    limits[np.isinf(limits)] = 0
    rows = best > -usual if keeps and market.outlook is None else np.isfinite(best)
    sizes = 1 if market.sizes is None else market.sizes[rows]

    def dual(x: np.ndarray, temperature: float) -> tuple[float, np.ndarray]:
        rate = x[-1] * usual / bill
        charges, bills = market.under(ShadowPrices(np.zeros(j), rate)) if x[-1] else free
        net = ((bids[rows] - charges[rows]) / usual - x[:j] * sizes - x[j]) / temperature
        top = net.max(1, keepdims=True, initial=0 if keeps else -np.inf)
        odds = np.exp(net - top)
        total = odds.sum(1, keepdims=True) + (np.exp(-top) if keeps else 0)
        shares = odds / total
        use = np.array(
            [*(shares * sizes).sum(0), shares.sum(), (shares * bills[rows]).sum() / bill]
        )
        return temperature * (top + np.log(total)).sum() + n * limits @ x, n * limits - use

    free, x = market.under(ShadowPrices(np.zeros(j))), np.zeros(j + 2)
    for temperature in (10 * _TEMPERATURE, _TEMPERATURE):
        options = {"maxiter": 40, "gtol": 0.2}
        x = minimize(dual, x, (temperature,), "L-BFGS-B", True, bounds=bounds, options=options).x
    return (x[:j] + x[j]) * usual
