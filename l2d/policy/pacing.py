"""Spreading a period's limits over its cases, so that the morning does not use them up."""

from dataclasses import replace

import numpy as np

from l2d.policy.duals import Room, solve_duals
from l2d.policy.exploring import random_rates
from l2d.policy.outlook import Outlook
from l2d.policy.policy import Pace
from l2d.policy.routed import Routed
from l2d.policy.spending import Market, ShadowPrices

RECENT = 3000
_FEWEST = 20


class Recent:
    """What the rule bid for the latest cases. New ones replace the oldest."""

    def __init__(self) -> None:
        self._arrays: dict[str, np.ndarray] = {}
        self._count = 0

    def __len__(self) -> int:
        return min(self._count, RECENT)

    def add(self, routed: Routed, eligible: np.ndarray) -> None:
        queue, market = routed.queue, routed.market
        assert market is not None
        bids = queue.bids[-1][0] if queue.bids else np.full(eligible.shape, -np.inf)
        arrays = {"bids": bids, "eligible": eligible, "bills": market.bills, "draws": market.draws}
        arrays |= {} if market.sizes is None else {"sizes": market.sizes}
        rows = (self._count + np.arange(len(queue))) % RECENT
        for name, values in (arrays | (vars(market.outlook) if market.outlook else {})).items():
            if name not in self._arrays:
                self._arrays[name] = np.zeros((RECENT, *values.shape[1:]), values.dtype)
            self._arrays[name][rows] = values
        self._count += len(queue)

    def pace(
        self, room: Room, time: np.ndarray | None, cases: float, explore: float, keeps: bool
    ) -> Pace:
        """For so many `cases` like these, of which the share `explore` goes to anyone.

        `time` is the minutes that each expert has left, beside the cases of `room`.
        """
        if len(self) < _FEWEST:
            return Pace(ShadowPrices(np.zeros(len(room.capacities))), np.ones(len(room.capacities)))
        seen, usual = {name: each[: len(self)] for name, each in self._arrays.items()}, np.ones(1)
        if time is not None and "sizes" in seen:  # Minutes are counted in cases of the usual size.
            usual = seen["sizes"].mean(0)
            seen["sizes"] = seen["sizes"] / usual
            room = replace(room, capacities=np.minimum(room.capacities, time / usual))
        room = room.per(cases)
        rates = random_rates(seen["eligible"] & (room.capacities > 0), explore)
        scale = np.minimum(room.capacities / np.maximum(rates.mean(0), 1e-12), 1)
        least = np.where(seen["eligible"], seen["bills"], np.inf).min(1, keepdims=True)
        least = np.where(np.isfinite(least) & (not keeps), least, 0)
        extra = (rates * (seen["bills"] - least)).mean(0)
        for allowed, used in ((room.deferrals, rates.mean(0)), (room.money - least.mean(), extra)):
            scale *= min(max(allowed, 0) / max(scale @ used, 1e-300), 1)
        rates *= scale
        taken = rates.mean(0)
        capacities = (room.capacities - taken).clip(0)
        deferrals = max(room.deferrals - taken.sum(), 0)
        money = max(room.money - (rates * seen["bills"]).sum(1).mean(), 0)
        rest = Room(capacities, deferrals, money).per(max(1 - taken.sum(), 1e-9))
        outlook = Outlook(seen["level_probs"], seen["gains"]) if "gains" in seen else None
        market = Market(seen["bills"], seen["draws"], outlook, seen.get("sizes"))
        prices = solve_duals(seen["bids"], market, rest, keeps)
        return Pace(replace(prices, capacities=prices.capacities / usual), scale)
