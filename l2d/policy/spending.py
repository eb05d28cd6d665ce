"""Holding a spend: the one rate at which money is traded against gain."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from l2d.core.errors import InputError
from l2d.core.parts.queue import Queue
from l2d.core.parts.rule import DeferralRule
from l2d.policy.outlook import Outlook
from l2d.policy.usage import Usage

# Each case's rate differs by up to this share, so that cases which look alike do not flip at once.
_JITTER = 1e-4
_HALVINGS = 30
_RANGE = 1e7  # Of the rate, either side of one that makes the gains and the bills alike.


@dataclass(frozen=True, eq=False)
class ShadowPrices:
    """The dual value of one more unit of each of J experts' capacity, and of a unit of money."""

    capacities: np.ndarray
    money: float = 0.0


@dataclass(frozen=True, eq=False)
class Market:
    """What shadow prices apply to, for N cases. `draws` has a uniform number for each.

    `sizes` are N×J, the capacity that a case takes: its minutes, for someone whose time is limited.
    """

    bills: np.ndarray
    draws: np.ndarray
    outlook: Outlook | None
    sizes: np.ndarray | None = None

    def under(self, shadow_prices: ShadowPrices) -> tuple[np.ndarray, np.ndarray]:
        """N×J twice: the charge on each choice, and what it will cost with any step after it."""
        jitter = 1 + _JITTER * self.draws[:, None]
        places = shadow_prices.capacities * (1 if self.sizes is None else self.sizes)
        charges = (places + shadow_prices.money * self.bills) * jitter
        if self.outlook is None:
            return charges, self.bills
        gain, bill = self.outlook.ahead(charges, self.bills)
        return charges - gain, self.bills + bill


def bids_of(rule: DeferralRule, queue: Queue) -> tuple[np.ndarray, int | None, np.ndarray]:
    """The gains and the limit that a rule gives `assign`, and the capacities that it keeps to."""
    asked = copy.copy(queue)
    asked.bids = []
    rule.decide(asked)
    if not asked.bids:
        raise InputError(
            "A spend and pacing steer a rule through queue.assign, and this rule does not call it. "
            "End its decide method with that."
        )
    return (*asked.bids[-1], rule.room(queue)[0])


def prices_for(rule: DeferralRule, queue: Queue, market: Market, money: float) -> ShadowPrices:
    """The lowest rate at which the rule's decisions are expected to cost at most `money`."""
    free, tried = np.zeros(queue.n_experts), copy.copy(queue)
    if np.isinf(money):
        return ShadowPrices(free)
    bids, limit, tried.capacities = bids_of(rule, queue)

    def spent(rate: float) -> float:
        tried.charges, bills = market.under(ShadowPrices(free, rate))
        return float(queue.weights @ chosen(bills, tried.assign(bids, limit)))

    return ShadowPrices(free, least_rate(lambda rate: spent(rate) <= money, bids, market.bills))


def least_rate(is_enough: Callable[[float], bool], bids: np.ndarray, bills: np.ndarray) -> float:
    """By bisection. Where no rate is enough, one that leaves only the cheapest choices."""
    if not bills.any() or is_enough(0.0):
        return 0.0
    usual = (np.abs(bids[np.isfinite(bids)]).max(initial=0) or 1.0) / bills.mean()
    low, high = usual / _RANGE, usual * _RANGE
    for _ in range(_HALVINGS):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def chosen(values: np.ndarray, expert: np.ndarray) -> np.ndarray:
    """Each case's value for its expert, of N×J, or 0 where it is kept."""
    return np.where(expert >= 0, values[np.arange(len(expert)), expert] if values.size else 0, 0)


def cheapest(queue: Queue) -> np.ndarray:
    """N, the least that each case can cost: nothing, if it may be kept."""
    least = np.where(queue.available, queue.bills, np.inf).min(1, initial=np.inf)
    must = np.isfinite(least) & (queue.answers == -1).all(1) & (not queue.keeps)
    return np.where(must, least, 0)


def best_choice(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's largest value and its column, which is −1 where no value is finite."""
    padded = np.pad(gains, ((0, 0), (1, 0)), constant_values=-np.inf)
    return padded.max(1), padded.argmax(1) - 1


def money_left(queue: Queue, usage: Usage) -> float:
    """Of the spend, for these cases. The answers that are in have been paid for."""
    if queue.spend is None:
        return np.inf
    paid = usage.money + queue.weights @ (queue.bills * (queue.answers != -1)).sum(1)
    return max(queue.spend * queue.total * (1 + 1e-9) - paid, 0)
