"""The one way from estimates to decisions."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from l2d.base.errors import InputError
from l2d.base.progress import log
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.terms import Terms
from l2d.parts import factory, skill
from l2d.parts.queue import Decisions, Queue
from l2d.parts.rule import DeferralRule
from l2d.routing.checks import check_decisions, check_rule
from l2d.routing.pricing import error_costs, final_answers, prices_paid
from l2d.routing.scaling import ClassScaling, ExpertScaling
from l2d.settings.config import Config


@dataclass(frozen=True, eq=False)
class Routed:
    """What a rule saw, and what it decided."""

    queue: Queue
    decisions: Decisions


class Policy:
    """A fitted rule with its terms. `source` says where q comes from.

    It learns from `evidence` alone, which holds no test case. `route` is handed no feedback.
    """

    def __init__(
        self,
        evidence: Evidence,
        rule: DeferralRule,
        terms: Terms,
        *,
        source: str = "auto",
        calibrate: bool = False,
    ) -> None:
        self.evidence, self.task, self.terms = evidence, evidence.task, terms
        self.rule = copy.deepcopy(rule)
        if terms.roster and terms.costs is None and terms.roster.prices.max(initial=0) >= 1:
            log.warning(
                "An error costs 1, so asking at a price of 1 or more never pays. "
                "Give --costs in the units of the prices."
            )
        validation = evidence.validation
        eta, q = validation.estimates.class_probs, validation.estimates.expert_probs
        check_rule(rule, source, (eta is not None, q is not None), evidence.calibration is not None)
        rule.validate(self.task)
        self._scale_classes = self._scale_experts = None
        if calibrate and eta is not None:
            labels, weights = validation.feedback.labels, validation.cases.weights
            self._scale_classes = ClassScaling.fit(eta, labels, weights)
        if calibrate and q is not None:
            self._scale_experts = ExpertScaling.fit(q, validation)
        self._compare_probs = source == "estimated"
        self.skill = None if eta is None else "estimated" if q is None else source
        if self.skill == "auto":
            self.skill = self._choose_skill(validation)
        if self.rule.fit_on is not None:
            held = getattr(evidence, self.rule.fit_on)
            self.rule.fit(self._learning_queue(held), held.feedback.labels, held.feedback.said)

    @classmethod
    def of(cls, config: Config, evidence: Evidence, terms: Terms, rule: Any = None) -> Self:
        """The policy that a run's settings describe, with `rule` in place of its own if given."""
        made = (
            factory.recreate("rule", config.rule) if rule is None else factory.create("rule", rule)
        )
        return cls(evidence, made, terms, source=config.skill, calibrate=config.calibrate)

    def route(self, cases: Cases, estimates: Estimates, among: np.ndarray | None = None) -> Routed:
        """Decide cases. N×J `among` narrows who may get each, as a replay must."""
        queue = self._queue(cases, estimates, among, limited=True)
        decisions = self.rule.decide(queue)
        check_decisions(decisions, queue)
        return Routed(queue, decisions)

    def class_probs(self, estimates: Estimates) -> np.ndarray | None:
        """η as the rule sees it."""
        eta = estimates.class_probs
        return self._scale_classes(eta) if eta is not None and self._scale_classes else eta

    def _queue(
        self, cases: Cases, estimates: Estimates, among: np.ndarray | None, limited: bool
    ) -> Queue:
        """What the rule sees. Without `limited`, absences count and capacities do not."""
        eta, values = self.class_probs(estimates), estimates.values
        q = self._expert_probs(eta, estimates)
        if self._compare_probs or values.shape[1] < self.task.n_scores:
            if eta is None or q is None:
                raise InputError(
                    "A new reviewer joins through skill estimates, and this run's surrogate gives "
                    "no class probabilities. Train again with --surrogate separate."
                )
            values = np.hstack([eta, q])
        roster = self.terms.roster
        return Queue(
            values=values,
            n_classes=self.task.n_classes,
            class_probs=eta,
            expert_probs=q,
            available=self._available(among),
            prices=roster and roster.prices,
            capacities=roster.capacities if roster and limited else None,
            costs=self.terms.costs,
            confusion=self.evidence.confusion,
            own_labels=estimates.own_labels,
            weights=cases.weights,
        )

    def _available(self, among: np.ndarray | None) -> np.ndarray:
        """With no roster everyone is in, except those of whom nothing is known."""
        if roster := self.terms.roster:
            present = roster.capacities > 0
            return present if among is None else present & among
        return self.evidence.confusion.sum((1, 2)) > 0 if among is None else among

    def _expert_probs(self, eta: np.ndarray | None, estimates: Estimates) -> np.ndarray | None:
        q = estimates.expert_probs
        if q is not None and self._scale_experts:
            q = self._scale_experts(q)
        if eta is None:
            return q
        if q is None or self.skill == "estimated":
            return skill.expert_probs(eta, self.evidence.confusion)
        if q.shape[1] < self.task.n_experts:  # Those who joined later have no learned q.
            return np.hstack([q, skill.expert_probs(eta, self.evidence.confusion)[:, q.shape[1] :]])
        return q

    def _learning_queue(self, held: HeldOut) -> Queue:
        """A case can be scored only with an expert who answered it, so only those are available."""
        return self._queue(held.cases, held.estimates, held.feedback.said >= 0, limited=False)

    def _choose_skill(self, validation: HeldOut) -> str:
        """Skill estimates, unless the learned q costs less by more than a standard error."""
        costs, feedback = {}, validation.feedback
        for self.skill in ("learned", "estimated"):
            queue = self._learning_queue(validation)
            decisions = Decisions(queue.assign(queue.gains - self.rule.price), queue.prediction)
            final = final_answers(decisions, feedback.said)
            costs[self.skill] = error_costs(queue, feedback.labels, final)
            costs[self.skill] += prices_paid(queue, decisions.expert, self.rule.price)
        saved = queue.weights * (costs["estimated"] - costs["learned"])
        return "learned" if saved.sum() > np.sqrt((saved**2).sum()) else "estimated"
