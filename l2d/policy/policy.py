"""The one way from estimates to decisions."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.core.parts.annotators import AnnotatorModel, logit, sigmoid
from l2d.core.parts.queue import Decisions, Queue
from l2d.core.parts.rule import DeferralRule
from l2d.core.settings.config import Config
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import NO_DECISION, NOT_ASKED, Answers
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.terms import Terms
from l2d.policy.beliefs import Beliefs
from l2d.policy.checks import Gives, check_decisions, check_outcomes, check_rule, check_spend
from l2d.policy.draws import draws
from l2d.policy.outlook import Outlook
from l2d.policy.pricing import as_classes, final_answers, prices_paid
from l2d.policy.spending import Market, ShadowPrices, rate_for


@dataclass(frozen=True, eq=False)
class Routed:
    """What a rule saw, and what it decided. There is a `market` where tolls steered it."""

    queue: Queue
    decisions: Decisions
    market: Market | None = None


@dataclass(frozen=True, eq=False)
class Booked:
    """What earlier decisions have used: places of each expert, weight of a budget, and money.

    `total` is the weight that a budget and a spend go by, where that is not the batch's own.
    """

    places: np.ndarray
    weight: float
    money: float = 0.0
    total: float | None = None


class Policy:
    """A fitted rule with its terms. `source` says where q comes from.

    It learns from `evidence` alone, which holds no test case. `route` is handed no feedback.
    `surcharge` is added to every price. `seed` splits the cases that tie under a spend.
    """

    def __init__(
        self,
        evidence: Evidence,
        rule: DeferralRule,
        terms: Terms,
        *,
        source: str = "auto",
        calibrate: bool = False,
        surcharge: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.evidence = evidence = evidence.joined_by([seat.name for seat in terms.roster or ()])
        self.task, self.terms, self.rule = evidence.task, terms, copy.deepcopy(rule)
        self._source, self._calibrate, self._surcharge = source, calibrate, surcharge
        self.seed = seed
        validation = evidence.validation.labelled()
        eta, q = validation.estimates.class_probs, validation.estimates.expert_probs
        fitted = evidence.annotators is not None
        gives = Gives(eta is not None, q is not None, fitted)
        check_rule(rule, source, gives, evidence.calibration is not None)
        self.rule.validate(self.task)
        self._beliefs = Beliefs(evidence, calibrate)
        if eta is not None:
            self._beliefs.skill = self._best_skill(validation, has_network=q is not None)
        if self.task.by_outcome or terms.spend is not None:
            usual = self._queue(validation.cases, validation.estimates, self._known_terms(), None)
            check_outcomes(self.rule, usual)
            check_spend(terms, usual, self.task)
        if self.rule.fit_on is not None:
            held = getattr(evidence, self.rule.fit_on).labelled()
            queue = self._learning_queue(held, terms)
            self.rule.fit(
                queue, held.feedback.labels, as_classes(held.feedback.said, queue.prediction)
            )

    @classmethod
    def of(cls, config: Config, evidence: Evidence, terms: Terms, rule: Any = None) -> Self:
        """The policy that a run's settings describe, with `rule` in place of its own if given."""
        made = (
            factory.recreate("rule", config.rule) if rule is None else factory.create("rule", rule)
        )
        return cls(
            evidence, made, terms, source=config.skill, calibrate=config.calibrate, seed=config.seed
        )

    def baseline(self, rule: str) -> "Policy":
        """Another rule under the same terms, which pays this rule's price too."""
        made, price = factory.create("rule", rule), self._surcharge + self.rule.price
        source, calibrate = self._source, self._calibrate
        return Policy(
            self.evidence,
            made,
            self.terms,
            source=source,
            calibrate=calibrate,
            surcharge=price,
            seed=self.seed,
        )

    def spending(self, spend: float) -> "Policy":
        """The same fitted rule under another spend."""
        other = copy.copy(self)
        other.terms = replace(self.terms, spend=spend)
        return other

    def route(
        self,
        cases: Cases,
        estimates: Estimates,
        among: np.ndarray | None = None,
        booked: Booked | None = None,
        heard: Answers | None = None,
        shadow_prices: ShadowPrices | None = None,
    ) -> Routed:
        """Decide cases. N×J `among` narrows who may get each, as a replay must.

        `heard` are the answers that these cases have got already, each of which has used a place.
        A `shadow_prices` stands for the limits where these cases are only a few of a period's.
        """
        booked = booked or Booked(np.zeros(self.task.n_experts), 0)
        if heard is not None:
            answered = np.isin(np.arange(len(cases)), heard.case)
            weight = (answered if cases.weights is None else cases.weights * answered).sum()
            places = np.bincount(heard.expert, minlength=self.task.n_experts)
            booked = replace(
                booked, places=booked.places + places, weight=booked.weight + float(weight)
            )
            if not self.rule.combines:  # Such a rule asks once.
                among = ~answered[:, None] & self._available(cases, self.terms, among)
        queue = self._queue(cases, estimates, self.terms, among, booked, heard)
        market = None
        if shadow_prices is not None or self.terms.spend is not None or self._looks_ahead:
            market = self._market(cases, queue)
            queue.charges = market.under(
                shadow_prices or self._shadow_prices(queue, market, booked)
            )[0]
        queue.bids = None if shadow_prices is None else []
        decisions = self.rule.decide(queue)
        check_decisions(decisions, queue)
        if heard is not None and not self.rule.combines:
            labels = np.where((queue.answers >= 0).any(1), queue.combined, decisions.prediction)
            decisions = Decisions(decisions.expert, labels)
        return Routed(queue, decisions, market)

    @property
    def skill(self) -> str | None:
        """Where q comes from, once `auto` is settled."""
        return self._beliefs.skill

    @property
    def annotators(self) -> AnnotatorModel:
        """The model of the experts that goes with the source of q."""
        return self._beliefs.annotators

    def sample(self, most: int, shadow_prices: ShadowPrices) -> Routed:
        """The latest validation cases under a tariff, to stand for those to come."""
        held, terms = self.evidence.validation, self._known_terms()
        held = held.take(np.arange(len(held.cases))[-most:])
        other = copy.copy(self)
        other.terms = terms
        return other.route(held.cases, held.estimates, shadow_prices=shadow_prices)

    def available(self, cases: Cases) -> np.ndarray:
        """N×J, who may be asked about each case."""
        return np.broadcast_to(
            self._available(cases, self.terms, None), (len(cases), self.task.n_experts)
        )

    def bills(self, cases: Cases, estimates: Estimates, terms: Terms | None = None) -> np.ndarray:
        """J or N×J, what asking is expected to cost in money."""
        bills = (terms or self.terms).prices(cases, self.task.experts)
        if (predicted := estimates.prices) is None:
            return bills
        if newcomers := self.task.n_experts - predicted.shape[1]:
            predicted = np.pad(predicted, ((0, 0), (0, newcomers)), "maximum")
        return np.where(self._billed_later, predicted, bills)

    def class_probs(self, estimates: Estimates) -> np.ndarray | None:
        """η as the rule sees it."""
        return self._beliefs.class_probs(estimates)

    @property
    def _looks_ahead(self) -> bool:
        return self.rule.cascades and self.rule.most > 1 and self.annotators.hints is not None

    def _known_terms(self) -> Terms:
        """The terms, as far as the validation cases have the columns that they read."""
        cases = self.evidence.validation.cases
        terms = self.terms.as_far_as_known(cases)
        return terms if terms.can_price(cases) else terms.unpriced()

    def _market(self, cases: Cases, queue: Queue) -> Market:
        """These cases as a tariff sees them."""
        outlook = Outlook.of(queue, self.annotators, self.rule.price) if self._looks_ahead else None
        spends = self.terms.spend is not None
        ties = draws(cases, self.seed, "ties") if spends else np.zeros(len(cases))
        return Market(queue.bills, ties, outlook)

    @cached_property
    def _billed_later(self) -> np.ndarray:
        """J, whose price is predicted, and known only with the answer."""
        logged = self.evidence.validation.estimates.prices is not None
        return logged & ~self.terms.priced(self.task.experts)

    def _shadow_prices(self, queue: Queue, market: Market, booked: Booked) -> ShadowPrices:
        """That which holds the spend on this batch. The answers that are in have been paid for."""
        free = np.zeros(queue.n_experts)
        if self.terms.spend is None:
            return ShadowPrices(free)
        paid = booked.money + queue.weights @ (queue.bills * (queue.answers != -1)).sum(1)
        left = self.terms.spend * queue.total * (1 + 1e-9) - paid
        return ShadowPrices(free, rate_for(self.rule, queue, market, max(left, 0)))

    def _queue(
        self,
        cases: Cases,
        estimates: Estimates,
        terms: Terms,
        among: np.ndarray | None,
        booked: Booked | None = None,
        heard: Answers | None = None,
    ) -> Queue:
        """What the rule sees. Without `booked`, capacities do not count."""
        capacities = None
        if booked is not None:
            capacities = np.maximum(terms.capacities(self.task.experts) - booked.places, 0)
        eta, values = self.class_probs(estimates), estimates.values
        shifts = self._beliefs.shifts(estimates)
        q = self._beliefs.expert_probs(eta, estimates, shifts)
        if self._source in ("estimated", "behaviour") or values.shape[1] < self.task.n_scores:
            if eta is None or q is None:
                raise InputError(
                    "A new reviewer joins through skill estimates, and this run's surrogate gives "
                    "no class probabilities. Train again with --surrogate separate."
                )
            values = np.hstack([eta, q])
        said, stated = (None, None) if heard is None else (heard.dense(), heard.dense_confidence())
        if said is not None and self.task.by_outcome:
            said = np.where(said == NOT_ASKED, said, NO_DECISION)
        if stated is not None and q is not None and self.annotators.hints is not None:
            q = sigmoid(logit(q) + self.annotators.hinted(stated))
        bills = self.bills(cases, estimates, terms)
        return Queue(
            values=values,
            n_classes=self.task.n_classes,
            class_probs=eta,
            expert_probs=q,
            available=self._available(cases, terms, among),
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
            taken=booked.weight if booked else 0,
            booked=booked.places if booked else None,
            annotators=self.annotators.combining(self._answers_per_case(heard)),
            shifts=shifts,
            answers=said,
            answer_confidences=stated,
            total=booked.total if booked else None,
            keeps=self.task.has_model,
            by_outcome=self.task.by_outcome,
        )

    def _available(self, cases: Cases, terms: Terms, among: np.ndarray | None) -> np.ndarray:
        """With no roster everyone is in, except those of whom nothing is known."""
        if terms.roster is None:
            return self.evidence.counts.sum((1, 2)) > 0 if among is None else among
        eligible = terms.eligible(cases, self.task.experts)
        return eligible if among is None else eligible & among

    def _answers_per_case(self, heard: Answers | None) -> int:
        """A rule that combines plans for its own number. Any other takes what there is."""
        if self.rule.combines:
            return self.rule.most
        return 1 if heard is None else int(np.bincount(heard.case).max(initial=1))

    def _learning_queue(self, held: HeldOut, terms: Terms) -> Queue:
        """A case can be scored only with an expert who answered it, so only those are available."""
        terms = terms.as_far_as_known(held.cases)
        return self._queue(held.cases, held.estimates, terms, held.feedback.asked)

    def _best_skill(self, validation: HeldOut, has_network: bool) -> str:
        """Without a network's q, what is learned is the behaviour. `auto` takes a network's only
        where it costs less on validation by more than a standard error."""
        fitted = self.evidence.annotators is not None
        if not has_network:
            return "learned" if fitted and self._source != "estimated" else "estimated"
        if self._source != "auto":
            return self._source
        costs, feedback, other = {}, validation.feedback, "behaviour" if fitted else "estimated"
        terms = self.terms if self.terms.can_price(validation.cases) else Terms()
        for skill in ("learned", other):
            self._beliefs.skill = skill
            queue = self._learning_queue(validation, terms)
            decisions = Decisions(queue.assign(queue.gains - self.rule.price), queue.prediction)
            final = final_answers(decisions, feedback.said)
            costs[skill] = queue.error_costs(feedback.labels, final)
            costs[skill] += prices_paid(queue, decisions.expert, self.rule.price)
        saved = queue.weights * (costs[other] - costs["learned"])
        return "learned" if saved.sum() > np.sqrt((saved**2).sum()) else other
