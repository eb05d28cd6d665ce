"""A policy on cases that come one after another, under limits that hold for a period."""

from dataclasses import replace

import numpy as np

from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers
from l2d.policy.duals import Room
from l2d.policy.pacing import RECENT, Recent
from l2d.policy.policy import Pace, Policy
from l2d.policy.routed import Routed
from l2d.policy.spending import ShadowPrices
from l2d.policy.usage import Usage

# Where the number of a period's cases is not known, a budget or a spend is planned so far ahead.
_HORIZON = 200
_REVISED = 0.15  # A change in the cases still to come that calls for new shadow prices.


class Stream:
    """Solves the batch problem on recent cases now and then, and decides by its dual values.

    Those only steer. No decision passes a limit, however wrong the `volume` was.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy, self._recent = policy, Recent()
        n = policy.task.n_experts
        self._pace = Pace(ShadowPrices(np.zeros(n)), np.ones(n))
        self._solved, self._volume = range(0), 0.0  # The counts and volume that the pace holds for.
        held = policy.evidence.validation  # Its latest cases stand for those to come.
        held, free = held.take(np.arange(len(held.cases))[-RECENT:]), self._pace.shadow_prices
        sample = policy.under(policy.known_terms()).route(
            held.cases, held.estimates, shadow_prices=free
        )
        self.capacities, deferrals = policy.rule.room(sample.queue)
        self._time = sample.queue.time
        self.budget = deferrals / sample.queue.total
        self._spend = np.inf if policy.terms.spend is None else policy.terms.spend
        self.has_capacities = bool((np.isfinite(self.capacities) & (self.capacities > 0)).any())
        self.has_capacities |= self._time is not None
        self._limited = self.has_capacities or min(self.budget, self._spend) < np.inf
        if policy.terms.can_price(policy.evidence.validation.cases):
            self._recent.add(sample, sample.queue.available)

    def decide(
        self, cases: Cases, estimates: Estimates, usage: Usage, volume: float | None
    ) -> tuple[list[Routed], Usage]:
        """New cases in order, a few at a time, and the period's usage after them.

        `volume` is the number of cases that the whole period is expected to have, if any is.
        """
        policy, decided, start = self._policy, [], 0
        while start < len(cases):
            self._keep_pace(usage, volume)
            count = self._at_once(cases, estimates, len(cases) - start, usage)
            some, rows, pace = (cases, estimates), np.arange(start, start + count), self._pace
            if count < len(cases):
                some = cases.take(rows), estimates.take(rows)
            if self._spend < np.inf and count == 1:
                pace = replace(pace, affordable=self._open(*some, usage, not policy.task.has_model))
            routed = policy.decide(*some, None, usage, pace if self._limited else None)
            decided.append(routed)
            if self._limited:
                self._recent.add(routed, routed.queue.available)
            usage = policy.book(usage, routed.queue, routed.decisions.expert).plus(cases=count)
            start += count
        return decided, usage

    def go_on(
        self, case: Cases, estimates: Estimates, heard: Answers, usage: Usage, volume: float | None
    ) -> Routed:
        """One case with answers, which `usage` has counted. The caller books whoever is next."""
        self._keep_pace(usage, volume)
        keys, among = self._policy.keys, self._open(case, estimates, usage, must=False)
        loads = usage.loads_of(keys) - np.bincount(heard.expert, minlength=len(keys))
        before = usage.plus(cases=-1, deferred=-1)
        before = replace(before, loads=dict(zip(keys, loads, strict=True)))
        if (minutes := self._policy.minutes(estimates)) is not None:
            before = before.taking([keys[j] for j in heard.expert], -minutes[0, heard.expert])
        return self._policy.decide(case, estimates, heard, before, self._pace, among)

    def _room(self, usage: Usage, more: float) -> Room:
        total = max(usage.total(more), 1)
        capacities = np.maximum(self.capacities - usage.loads_of(self._policy.keys), 0)
        deferrals = max(self.budget * total - usage.deferred, 0)
        return Room(capacities, deferrals, max(self._spend * total - usage.money, 0))

    def _time_left(self, usage: Usage) -> np.ndarray | None:
        used = usage.minutes_of(self._policy.keys) if self._time is not None else None
        return None if used is None else np.maximum(self._time - used, 0)

    def _open(self, case: Cases, estimates: Estimates, usage: Usage, must: bool) -> np.ndarray:
        """1×J, who may take a case and can be paid. If someone `must`, the cheapest always can."""
        room, bills = self._room(usage, 1), self._policy.bills(case, estimates)
        available = self._policy.available(case, self._policy.terms) & (room.capacities >= 1)
        available, money = available.reshape(1, -1), room.money
        if must and available.any():
            least = np.where(available, bills, np.inf).min()
            money = max(money - least * (usage.total(1) - usage.cases - 1), least)
        return available & (bills <= money * (1 + 1e-9))

    def _at_once(self, cases: Cases, estimates: Estimates, waiting: int, usage: Usage) -> int:
        """As many as could all go to any one expert, so that no limit is passed among them."""
        if not self._limited or waiting == 1:
            return min(waiting, RECENT)
        room = self._room(usage, 1)
        dearest = self._policy.bills(cases, estimates).max(initial=1e-300)
        stays_used_up = room.deferrals < 1 and usage.total(0) > usage.cases + waiting
        deferrals = np.inf if stays_used_up else room.deferrals
        money = room.money / dearest if self._policy.task.has_model or self._spend == np.inf else 1
        most = min(room.capacities[room.capacities >= 1].min(initial=np.inf), deferrals, money)
        if (time := self._time_left(usage)) is not None:
            minutes = np.asarray(self._policy.minutes(estimates))
            most = min(most, (time / minutes.max(0))[time >= minutes.min(0)].min(initial=np.inf))
        return int(max(min(most, waiting, self._solved.stop - usage.cases, RECENT), 1))

    def _keep_pace(self, usage: Usage, volume: float | None) -> None:
        ahead = (volume or 0) - usage.cases
        is_as_it_was = abs((volume or 0) - self._volume) <= _REVISED * abs(ahead)
        if not self._limited or (int(usage.cases) in self._solved and is_as_it_was):
            return
        time, self._volume = self._time_left(usage), volume or 0
        if ahead >= 1:
            room = self._room(usage, ahead)
        else:  # Capacity is first come, first served. The rest keeps a tenth in hand.
            ahead, room = _HORIZON, self._room(usage, 0.9 * _HORIZON)
            room = replace(room, capacities=np.where(room.capacities >= 1, np.inf, 0))
            time = None if time is None else time + np.inf
        explore, keeps = self._policy.explore or 0, self._policy.task.has_model
        self._pace = self._recent.pace(room, time, ahead, explore, keeps)
        step = max(min(ahead / 10, len(self._recent)), min(ahead / 2, 10), 1)
        self._solved = range(int(usage.cases), int(usage.cases) + int(step))
