"""A policy on cases that come one after another, under limits that hold for a period."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from l2d.core.parts.queue import Decisions
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers
from l2d.policy.draws import draws
from l2d.policy.duals import Room
from l2d.policy.pacing import RECENT, Pace, Recent, random_rates
from l2d.policy.policy import Booked, Policy, Routed
from l2d.policy.spending import ShadowPrices, chosen

# Where the number of a period's cases is not known, a budget or a spend is planned so far ahead.
_HORIZON = 200


@dataclass(eq=False)
class Used:
    """What a period has seen and used so far. `expected` is the number of its cases, if known."""

    places: np.ndarray
    cases: int = 0
    deferred: int = 0
    money: float = 0.0
    expected: int | None = None

    def total(self, more: int) -> int:
        """The number of cases that a budget and a spend go by, once so many `more` have come."""
        return max(self.expected or 0, self.cases + more)


class Stream:
    """Solves the batch problem on recent cases now and then, and decides by its dual values.

    Those only steer. No decision passes a limit, however wrong `expected` was.
    """

    def __init__(self, policy: Policy, explore: float | None) -> None:
        self._policy, self._explore, self._recent = policy, explore or 0.0, Recent()
        n = policy.task.n_experts
        self._pace = Pace(ShadowPrices(np.zeros(n)), np.ones(n))
        self._solved = range(0)  # The counts of cases for which the pace holds.
        sample = policy.sample(RECENT, self._pace.shadow_prices)
        self.capacities, deferrals = policy.rule.room(sample.queue)
        self._budget = deferrals / sample.queue.total
        self._spend = np.inf if policy.terms.spend is None else policy.terms.spend
        self.has_capacities = bool((np.isfinite(self.capacities) & (self.capacities > 0)).any())
        self._limited = self.has_capacities or min(self._budget, self._spend) < np.inf
        if policy.terms.can_price(policy.evidence.validation.cases):
            self._recent.add(sample, sample.queue.available)

    def decide(
        self, cases: Cases, estimates: Estimates, used: Used
    ) -> Iterator[tuple[Routed, np.ndarray]]:
        """New cases in order, a few at a time, each with the chance that it went to its expert."""
        start = 0
        while start < len(cases):
            self._keep_pace(used)
            rows = np.arange(
                start, start + self._at_once(cases, estimates, len(cases) - start, used)
            )
            whole = len(rows) == len(cases)
            some = (cases, estimates) if whole else (cases.take(rows), estimates.take(rows))
            yield self._decide(*some, used)
            start += len(rows)

    def go_on(self, case: Cases, estimates: Estimates, heard: Answers, used: Used) -> Routed:
        """One case that has answers, whose places `used` has counted. The caller books the next."""
        self._keep_pace(used)
        places = used.places - np.bincount(heard.expert, minlength=len(used.places))
        booked = Booked(places, used.deferred - 1, used.money, used.total(0))
        among = self._open(case, estimates, used, must=False)
        among[0, heard.expert] = False
        return self._policy.route(case, estimates, among, booked, heard, self._pace.shadow_prices)

    def _decide(self, cases: Cases, estimates: Estimates, used: Used) -> tuple[Routed, np.ndarray]:
        policy, among, shadow_prices = (
            self._policy,
            None,
            self._pace.shadow_prices if self._limited else None,
        )
        booked = Booked(used.places, used.deferred, used.money, used.total(len(cases)))
        routed = policy.route(cases, estimates, None, booked, shadow_prices=shadow_prices)
        queue, expert = routed.queue, routed.decisions.expert
        if self._limited:
            self._recent.add(routed, queue.available)
        if self._spend < np.inf and len(cases) == 1:
            among = self._open(cases, estimates, used, must=not queue.keeps)
            if expert[0] >= 0 and not among[0, expert[0]]:
                routed = policy.route(cases, estimates, among, booked, shadow_prices=shadow_prices)
                expert = routed.decisions.expert
        chance = np.ones(len(cases))
        if self._explore:
            room = self._room(used, len(cases))
            may = (queue.available if among is None else among) & (room.places >= 1)
            rates = random_rates(may & (room.deferrals >= 1), self._explore) * self._pace.exploring
            random = (draws(cases, policy.seed, "explore")[:, None] >= rates.cumsum(1)).sum(1)
            planned, expert = expert, np.where(random < queue.n_experts, random, expert)
            chance = (1 - rates.sum(1)) * (expert == planned) + chosen(rates, expert)
            routed = replace(routed, decisions=Decisions(expert, routed.decisions.prediction))
        sent = expert[expert >= 0]
        used.places = used.places + np.bincount(sent, minlength=queue.n_experts)
        used.cases, used.deferred = used.cases + len(cases), used.deferred + len(sent)
        used.money += float(chosen(queue.bills, expert).sum())
        return routed, np.where(expert >= 0, np.minimum(chance, 1).round(12), np.nan)

    def _room(self, used: Used, more: float) -> Room:
        total = max(used.expected or 0, used.cases + more, 1)
        return Room(
            np.maximum(self.capacities - used.places, 0),
            max(self._budget * total - used.deferred, 0),
            max(self._spend * total - used.money, 0),
        )

    def _open(self, case: Cases, estimates: Estimates, used: Used, must: bool) -> np.ndarray:
        """1×J, who may take a case and can be paid. If someone `must`, the cheapest always can."""
        available = self._policy.available(case) & (self.capacities - used.places >= 1)
        bills, money = self._policy.bills(case, estimates), self._room(used, 1).money
        if must and available.any():
            least = np.where(available, bills, np.inf).min()
            money = max(money - least * (used.total(1) - used.cases - 1), least)
        return available & (bills <= money * (1 + 1e-9))

    def _at_once(self, cases: Cases, estimates: Estimates, waiting: int, used: Used) -> int:
        """As many as could all go to any one expert, so that no limit is passed among them."""
        if not self._limited or waiting == 1:
            return min(waiting, RECENT)
        room = self._room(used, 1)
        dearest = self._policy.bills(cases, estimates).max(initial=1e-300)
        deferrals = (
            np.inf
            if room.deferrals < 1 and used.total(0) > used.cases + waiting
            else room.deferrals
        )
        money = room.money / dearest if self._policy.task.has_model or self._spend == np.inf else 1
        most = min(room.places[room.places >= 1].min(initial=np.inf), deferrals, money)
        return int(max(min(most, waiting, self._solved.stop - used.cases, RECENT), 1))

    def _keep_pace(self, used: Used) -> None:
        if not self._limited or used.cases in self._solved:
            return
        ahead = float((used.expected or 0) - used.cases)
        if ahead >= 1:
            room = self._room(used, ahead)
        else:  # Places are first come, first served. The rest keeps a tenth in hand.
            ahead, room = _HORIZON, self._room(used, 0.9 * _HORIZON)
            room = replace(room, places=np.where(room.places >= 1, np.inf, 0))
        self._pace = self._recent.pace(room, ahead, self._explore, self._policy.task.has_model)
        step = max(min(ahead / 10, len(self._recent)), min(ahead / 2, 10), 1)
        self._solved = range(used.cases, used.cases + int(step))
