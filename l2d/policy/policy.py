"""The one way from estimates to decisions."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.core.parts.annotators import logit, sigmoid
from l2d.core.parts.periods import Periods, days_of
from l2d.core.parts.queue import Decisions, Queue
from l2d.core.settings.config import Config
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import NO_DECISION, NOT_ASKED, Answers
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.names import key
from l2d.data.terms import Terms
from l2d.policy import checks
from l2d.policy.beliefs import Beliefs
from l2d.policy.draws import draws, tie_breaks
from l2d.policy.duals import Room
from l2d.policy.exploring import draw_experts
from l2d.policy.outlook import Outlook
from l2d.policy.pricing import as_classes, final_answers
from l2d.policy.routed import Routed
from l2d.policy.spending import Market, ShadowPrices, chosen, money_left, prices_for
from l2d.policy.usage import Usage


@dataclass(frozen=True, eq=False)
class Pace:
    """How a period's limits bear on a few of its cases.

    exploring: for each expert, the share of exploring that the limits leave room for.
    affordable: N×J, who can still be paid, where money is short.
    """

    shadow_prices: ShadowPrices
    exploring: np.ndarray
    affordable: np.ndarray | None = None


class Policy:
    """A fitted rule with its terms, its exploring and its audits.

    It learns from `evidence` alone, which holds no test case, and is handed no truth to decide by.
    `config` says where q comes from and seeds the draws. `surcharge` is added to every price.
    """

    def __init__(
        self,
        config: Config,
        evidence: Evidence,
        terms: Terms,
        rule: Any = None,
        *,
        explore: float | None = None,
        audit: float | None = None,
        surcharge: float = 0.0,
    ) -> None:
        """`rule` stands in for the run's own."""
        checks.check_shares(explore=explore, audit=audit)
        if rule is None:
            rule = factory.recreate("rule", config.rule)
        rule = factory.create("rule", rule)
        self.evidence = evidence = evidence.joined_by([seat.name for seat in terms.roster or ()])
        self.terms = terms = terms.with_typical(evidence.validation.cases)
        self.config, self.task, self.rule = config, evidence.task, copy.deepcopy(rule)
        self.explore, self.audit, self._surcharge = explore, audit, surcharge
        self.keys = list(map(key, self.task.experts))
        validation = evidence.validation.labelled()
        eta, q = validation.estimates.class_probs, validation.estimates.expert_probs
        fitted = evidence.annotators is not None
        gives = checks.Gives(eta is not None, q is not None, fitted)
        checks.check_promise_source(rule, (evidence.calibration or validation).feedback.source)
        checks.check_rule(rule, config.skill, gives, evidence.calibration is not None)
        checks.check_minutes(terms, validation.estimates.minutes is not None)
        self.rule.validate(self.task)
        self.beliefs = Beliefs(evidence, config.calibrate)
        if eta is not None:
            self.beliefs.skill = self._best_skill(validation, has_network=q is not None)
        if self.task.by_outcome or terms.spend is not None:
            usual = self._queue(validation.cases, validation.estimates, self.known_terms(), None)
            checks.check_outcomes(self.rule, usual)
            checks.check_spend(terms, usual, self.task)
        if self.rule.fit_on is not None:
            held = getattr(evidence, self.rule.fit_on).labelled()
            queue = self._learning_queue(held, terms)
            answers = as_classes(held.feedback.said, queue.prediction)
            self.rule.fit(queue, held.feedback.labels, answers)

    def changed(self, evidence: Evidence | None = None, terms: Terms | None = None) -> "Policy":
        """The same rule, fitted again on other evidence or under other terms."""
        evidence, terms = evidence or self.evidence, terms or self.terms
        config, rule = self.config, self.rule
        return Policy(config, evidence, terms, rule, explore=self.explore, audit=self.audit)

    def baseline(self, rule: str) -> "Policy":
        """Another rule under the same terms, which pays this rule's price too."""
        price = self._surcharge + self.rule.price
        return Policy(self.config, self.evidence, self.terms, rule, surcharge=price)

    def under(self, terms: Terms) -> "Policy":
        """The same rule, as it was fitted, under other terms."""
        other = copy.copy(self)
        other.terms = terms
        return other

    def decide(
        self,
        cases: Cases,
        estimates: Estimates,
        heard: Answers | None = None,
        usage: Usage | None = None,
        pace: Pace | None = None,
        among: np.ndarray | None = None,
    ) -> Routed:
        """The rule's decisions, with exploring and audits, for a batch or for one case."""
        usage, prices = usage or Usage(), pace.shadow_prices if pace else None

        def again(among: np.ndarray, usage: Usage) -> Decisions:
            return self.route(cases, estimates, among, usage, heard, prices).decisions

        routed = self.route(cases, estimates, among, usage, heard, prices)
        may, planned = routed.queue.available, routed.decisions.expert
        if pace and pace.affordable is not None:
            may = may & pace.affordable
            if chosen(~may, planned).any():
                routed = replace(routed, decisions=again(may, usage))
        if self.explore is not None:
            queue, rest = routed.queue, routed.decisions
            capacities, deferrals = self.rule.room(queue)
            room = Room(capacities, deferrals, money_left(queue, usage))
            share = self.explore * (pace.exploring if pace else 1)
            random, rates = draw_experts(queue, cases, may, share, room, self.config.seed)
            if 0 < np.count_nonzero(random >= 0) < len(cases):
                rest = again(may & (random < 0)[:, None], self.book(usage, queue, random))
            routed = routed.explored(random, rates, rest)
        if self.audit is not None:
            routed = replace(routed, audit=draws(cases, self.config.seed, "audit") < self.audit)
        return routed

    def route(
        self,
        cases: Cases,
        estimates: Estimates,
        among: np.ndarray | None = None,
        usage: Usage | None = None,
        heard: Answers | None = None,
        shadow_prices: ShadowPrices | None = None,
    ) -> Routed:
        """The rule's own decisions. N×J `among` narrows who may get each case, as a replay must.

        `heard` are the answers that these cases have got already, which count beside `usage`.
        `shadow_prices` stand for the limits where these cases are only a few of a period's.
        """
        usage = usage or Usage()
        if heard is not None:
            answered = np.isin(np.arange(len(cases)), heard.case)
            weight = (answered if cases.weights is None else cases.weights * answered).sum()
            usage = usage.plus([self.keys[j] for j in heard.expert], deferred=float(weight))
            if (minutes := self.minutes(estimates)) is not None:
                usage = usage.taking(
                    [self.keys[j] for j in heard.expert], minutes[heard.case, heard.expert]
                )
            # Nobody is asked twice, and a rule that does not combine asks once.
            done = heard.dense() != NOT_ASKED if self.rule.combines else answered[:, None]
            among = ~done & self.available(cases, self.terms, among)
        queue, market = self._queue(cases, estimates, self.terms, among, usage, heard), None
        if shadow_prices is not None or self.terms.spend is not None or self._looks_ahead:
            market = self._market(cases, queue)
            prices = shadow_prices or prices_for(self.rule, queue, market, money_left(queue, usage))
            queue.charges = market.under(prices)[0]
        if self.task.by_agreement:  # Nobody is known to be better, so all get a like share.
            queue.charges = (0 if queue.charges is None else queue.charges) - tie_breaks(
                cases, self.config.seed, queue.n_experts
            )
        queue.bids = None if shadow_prices is None else []
        decisions = self.rule.decide(queue)
        checks.check_decisions(decisions, queue)
        routed = Routed(queue, decisions, market)
        return routed if heard is None else routed.settled(self.rule.combines)

    def book(self, usage: Usage, queue: Queue, expert: np.ndarray) -> Usage:
        """With what it takes to send each of the queue's cases to its `expert`."""
        (sent,) = (expert >= 0).nonzero()
        if not len(sent):
            return usage
        weights, to = queue.weights[sent], expert[sent]
        money = float(weights @ queue.bills[sent, to])
        usage = usage.plus(keys := [self.keys[j] for j in to], 0, float(weights.sum()), money)
        return (
            usage if queue.minutes is None else usage.taking(keys, queue.minutes[sent, to].tolist())
        )

    def minutes(self, estimates: Estimates) -> np.ndarray | None:
        """N×J, how long each review takes: by the log, the roster, or else as the team's do."""
        if (predicted := estimates.minutes) is None and not self.terms.has_paces:
            return None
        paces = self.terms.paces(self.task.experts)
        if predicted is None:
            paces = np.where(np.isnan(paces), np.nanmean(paces), paces)
            return np.broadcast_to(paces, (len(estimates.values), len(paces)))
        minutes = np.where(np.isnan(paces), predicted[:, -1:], paces)
        own = predicted[:, :-1]
        np.copyto(minutes[:, : own.shape[1]], own, where=~np.isnan(own))
        return minutes

    def bills(self, cases: Cases, estimates: Estimates, terms: Terms | None = None) -> np.ndarray:
        """J or N×J, what asking is expected to cost in money."""
        bills = (terms or self.terms).prices(cases, self.task.experts)
        if (predicted := estimates.prices) is None:
            return bills
        if newcomers := self.task.n_experts - predicted.shape[1]:
            predicted = np.pad(predicted, ((0, 0), (0, newcomers)), "maximum")
        return np.where(self._billed_later, predicted, bills)

    @property
    def _looks_ahead(self) -> bool:
        return (
            self.rule.cascades and self.rule.most > 1 and self.beliefs.annotators.hints is not None
        )

    def known_terms(self) -> Terms:
        """The terms, as far as the validation cases have the columns that they read."""
        cases = self.evidence.validation.cases
        terms = self.terms.as_far_as_known(cases)
        return terms if terms.can_price(cases) else terms.unpriced()

    def _market(self, cases: Cases, queue: Queue) -> Market:
        """What shadow prices apply to, for these cases."""
        outlook = (
            Outlook.of(queue, self.beliefs.annotators, self.rule.price)
            if self._looks_ahead
            else None
        )
        spends = self.terms.spend is not None
        ties = draws(cases, self.config.seed, "ties") if spends else np.zeros(len(cases))
        sizes = None if queue.time is None else np.where(np.isinf(queue.time), 1, queue.minutes)
        return Market(queue.bills, ties, outlook, sizes)

    @cached_property
    def _billed_later(self) -> np.ndarray:
        """J, whose price is predicted, and known only with the answer."""
        logged = self.evidence.validation.estimates.prices is not None
        return logged & ~self.terms.priced(self.task.experts)

    def _queue(
        self,
        cases: Cases,
        estimates: Estimates,
        terms: Terms,
        among: np.ndarray | None,
        usage: Usage | None = None,
        heard: Answers | None = None,
    ) -> Queue:
        """What the rule sees. Without `usage`, capacities do not count."""
        capacities = loads = total = periods = time = None
        if usage is not None:
            loads = usage.loads_of(self.keys)
            total = usage.total(len(cases) if cases.weights is None else cases.weights.sum())
            capacities = terms.capacities(self.task.experts)
            if cases.times is not None and cases.log_times is not None:
                periods = Periods.of(cases.times, cases.log_times, self.config.period)
            if periods is not None:
                capacities = np.floor(capacities * periods.count + 1e-6)
            capacities = np.maximum(capacities - loads, 0)
            if (time := terms.minutes(self.task.experts, days_of(self.config.period))) is not None:
                time = time * (periods.count if periods else 1) - usage.minutes_of(self.keys)
                time = np.maximum(time, 0)
        eta, values = self.beliefs.class_probs(estimates), estimates.values
        shifts = self.beliefs.shifts(estimates)
        q = self.beliefs.expert_probs(eta, estimates, shifts)
        if self.config.skill in ("estimated", "behaviour") or values.shape[1] < self.task.n_scores:
            if eta is None or q is None:
                raise InputError(
                    "A new reviewer joins through skill estimates, and this run's surrogate gives "
                    "no class probabilities. Train again with --surrogate separate."
                )
            values = np.hstack([eta, q])
        said, stated = (None, None) if heard is None else (heard.dense(), heard.dense_confidence())
        if said is not None and self.task.by_outcome:
            said = np.where(said == NOT_ASKED, said, NO_DECISION)
        if stated is not None and q is not None and self.beliefs.annotators.hints is not None:
            q = sigmoid(logit(q) + self.beliefs.annotators.hinted(stated))
        bills, annotators = self.bills(cases, estimates, terms), self.beliefs.annotators
        return Queue(
            values=values,
            n_classes=self.task.n_answers,
            class_probs=eta,
            expert_probs=q,
            available=self.available(cases, terms, among),
            prices=(bills if self.terms.spend is None else 0) + self._surcharge,
            bills=bills,
            billed_later=self._billed_later,
            spend=self.terms.spend,
            capacities=capacities,
            costs=terms.costs and terms.costs.of(cases),
            confusion=self.evidence.counts[:, :, :-1],
            own_labels=estimates.own_labels,
            weights=cases.weights,
            units=cases.units,
            taken=usage.deferred if usage else 0,
            booked=loads,
            annotators=annotators.combining(self.rule.most) if self.rule.combines else annotators,
            shifts=shifts,
            answers=said,
            answer_confidences=stated,
            total=total,
            keeps=self.task.has_model,
            by_outcome=self.task.by_outcome,
            periods=periods,
            minutes=self.minutes(estimates),
            time=time,
        )

    def available(self, cases: Cases, terms: Terms, among: np.ndarray | None = None) -> np.ndarray:
        """With no roster everyone is in, except those of whom nothing is known."""
        if terms.roster is None:
            return self.evidence.counts.sum((1, 2)) > 0 if among is None else among
        eligible = terms.eligible(cases, self.task.experts)
        return eligible if among is None else eligible & among

    def _learning_queue(self, held: HeldOut, terms: Terms) -> Queue:
        """A case can be scored only with an expert who answered it, so only those are available."""
        terms = terms.as_far_as_known(held.cases)
        return self._queue(held.cases, held.estimates, terms, held.feedback.asked)

    def _best_skill(self, validation: HeldOut, has_network: bool) -> str:
        """Without a network's q, the annotator model is what is learned. `auto` takes a network's
        only where it costs less on validation by over a standard error."""
        fitted = self.evidence.annotators is not None
        if not has_network:
            return "learned" if fitted and self.config.skill != "estimated" else "estimated"
        if self.config.skill != "auto":
            return self.config.skill
        costs, feedback, other = {}, validation.feedback, "behaviour" if fitted else "estimated"
        terms = self.terms if self.terms.can_price(validation.cases) else Terms()
        for skill in ("learned", other):
            self.beliefs.skill = skill
            queue = self._learning_queue(validation, terms)
            decisions = Decisions(queue.assign(queue.gains - self.rule.price), queue.prediction)
            final = final_answers(decisions, feedback.said)
            costs[skill] = queue.error_costs(feedback.labels, final)
            costs[skill] += chosen(queue.case_prices + self.rule.price, decisions.expert)
        saved = queue.weights * (costs[other] - costs["learned"])
        return "learned" if saved.sum() > np.sqrt((saved**2).sum()) else other
