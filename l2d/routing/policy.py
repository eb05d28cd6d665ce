"""The one way from estimates to decisions."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from l2d.base.errors import InputError
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.terms import Terms
from l2d.parts import factory, skill
from l2d.parts.behaviour import Behaviour
from l2d.parts.queue import Decisions, Queue
from l2d.parts.rule import DeferralRule
from l2d.routing.checks import check_decisions, check_rule
from l2d.routing.pricing import as_classes, final_answers, prices_paid
from l2d.routing.scaling import ClassScaling, ExpertScaling
from l2d.settings.config import Config


@dataclass(frozen=True, eq=False)
class Routed:
    """What a rule saw, and what it decided."""

    queue: Queue
    decisions: Decisions


@dataclass(frozen=True, eq=False)
class Booked:
    """What earlier decisions have used: places of each expert, and weight of a budget."""

    places: np.ndarray
    weight: float


class Policy:
    """A fitted rule with its terms. `source` says where q comes from.

    It learns from `evidence` alone, which holds no test case. `route` is handed no feedback.
    `surcharge` is added to every price.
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
    ) -> None:
        self.evidence = evidence = evidence.joined_by([seat.name for seat in terms.roster or ()])
        self.task, self.terms, self.rule = evidence.task, terms, copy.deepcopy(rule)
        self._source, self._calibrate, self._surcharge = source, calibrate, surcharge
        self._behaviour = Behaviour.from_counts(evidence.counts)
        validation = evidence.validation.labelled()
        eta, q = validation.estimates.class_probs, validation.estimates.expert_probs
        check_rule(rule, source, (eta is not None, q is not None), evidence.calibration is not None)
        self.rule.validate(self.task)
        self._scale_classes = self._scale_experts = None
        if calibrate and eta is not None:
            labels, weights = validation.feedback.labels, validation.cases.weights
            self._scale_classes = ClassScaling.fit(eta, labels, weights)
        if calibrate and q is not None:
            self._scale_experts = ExpertScaling.fit(q, validation)
        self.skill = None if eta is None else "estimated" if q is None else source
        if self.skill == "auto":
            self.skill = self._choose_skill(validation)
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
        return cls(evidence, made, terms, source=config.skill, calibrate=config.calibrate)

    def rival(self, rule: str) -> "Policy":
        """Another rule under the same terms, which pays this rule's price too."""
        made, price = factory.create("rule", rule), self._surcharge + self.rule.price
        source, calibrate = self._source, self._calibrate
        return Policy(
            self.evidence, made, self.terms, source=source, calibrate=calibrate, surcharge=price
        )

    def route(
        self,
        cases: Cases,
        estimates: Estimates,
        among: np.ndarray | None = None,
        booked: Booked | None = None,
    ) -> Routed:
        """Decide cases. N×J `among` narrows who may get each, as a replay must."""
        capacities = self.terms.capacities(self.task.experts)
        if booked is not None:
            capacities = np.maximum(capacities - booked.places, 0)
        queue = self._queue(
            cases, estimates, self.terms, among, capacities, booked.weight if booked else 0
        )
        decisions = self.rule.decide(queue)
        check_decisions(decisions, queue)
        return Routed(queue, decisions)

    def class_probs(self, estimates: Estimates) -> np.ndarray | None:
        """η as the rule sees it."""
        eta = estimates.class_probs
        return self._scale_classes(eta) if eta is not None and self._scale_classes else eta

    def _queue(
        self,
        cases: Cases,
        estimates: Estimates,
        terms: Terms,
        among: np.ndarray | None,
        capacities: np.ndarray | None = None,
        taken: float = 0,
    ) -> Queue:
        """What the rule sees."""
        eta, values = self.class_probs(estimates), estimates.values
        q = self._expert_probs(eta, estimates)
        if self._source == "estimated" or values.shape[1] < self.task.n_scores:
            if eta is None or q is None:
                raise InputError(
                    "A new reviewer joins through skill estimates, and this run's surrogate gives "
                    "no class probabilities. Train again with --surrogate separate."
                )
            values = np.hstack([eta, q])
        return Queue(
            values=values,
            n_classes=self.task.n_classes,
            class_probs=eta,
            expert_probs=q,
            available=self._available(cases, terms, among),
            prices=terms.prices(cases, self.task.experts) + self._surcharge,
            capacities=capacities,
            costs=terms.costs and terms.costs.of(cases),
            confusion=self.evidence.counts[:, :, :-1],
            own_labels=estimates.own_labels,
            weights=cases.weights,
            units=cases.units,
            taken=taken,
            behaviour=self._behaviour,
        )

    def _available(self, cases: Cases, terms: Terms, among: np.ndarray | None) -> np.ndarray:
        """With no roster everyone is in, except those of whom nothing is known."""
        if terms.roster is None:
            return self.evidence.counts.sum((1, 2)) > 0 if among is None else among
        eligible = terms.eligible(cases, self.task.experts)
        return eligible if among is None else eligible & among

    def _expert_probs(self, eta: np.ndarray | None, estimates: Estimates) -> np.ndarray | None:
        q = estimates.expert_probs
        if q is not None and self._scale_experts:
            q = self._scale_experts(q)
        if eta is None:
            return q
        estimated = skill.normalised(eta) @ self._behaviour.accuracy.T
        if q is None or self.skill == "estimated":
            return estimated
        # Those who joined later have no learned q.
        return q if q.shape == estimated.shape else np.hstack([q, estimated[:, q.shape[1] :]])

    def _learning_queue(self, held: HeldOut, terms: Terms) -> Queue:
        """A case can be scored only with an expert who answered it, so only those are available."""
        terms = terms.as_far_as_known(held.cases)
        return self._queue(held.cases, held.estimates, terms, held.feedback.asked)

    def _choose_skill(self, validation: HeldOut) -> str:
        """Skill estimates, unless the learned q costs less by more than a standard error."""
        costs, feedback = {}, validation.feedback
        terms = self.terms if self.terms.can_price(validation.cases) else Terms()
        for self.skill in ("learned", "estimated"):
            queue = self._learning_queue(validation, terms)
            decisions = Decisions(queue.assign(queue.gains - self.rule.price), queue.prediction)
            final = final_answers(decisions, feedback.said)
            costs[self.skill] = queue.error_costs(feedback.labels, final)
            costs[self.skill] += prices_paid(queue, decisions.expert, self.rule.price)
        saved = queue.weights * (costs["estimated"] - costs["learned"])
        return "learned" if saved.sum() > np.sqrt((saved**2).sum()) else "estimated"
