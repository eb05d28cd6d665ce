"""A rule made ready for one run: fitted, with the roster, the costs and the source of q settled."""

import copy
from dataclasses import dataclass

import numpy as np

from l2d.base.errors import InputError, unknown
from l2d.base.progress import log
from l2d.evaluation.calibration import ClassScaling, ExpertScaling
from l2d.evaluation.cases import Cases, Estimates, Evidence
from l2d.evaluation.outcome import Outcome
from l2d.parts import factory, skill
from l2d.parts.queue import Decisions, Queue
from l2d.parts.rule import DeferralRule
from l2d.settings import specs

_SKILLS = ("auto", "learned", "estimated")


@dataclass(frozen=True, eq=False)
class Roster:
    """Each expert's capacity, which is 0 for an absence and infinite for no limit, and price."""

    capacities: np.ndarray
    prices: np.ndarray


def check_rule(
    rule: DeferralRule, source: str, gives: tuple[bool, bool], calibration: bool
) -> None:
    """Refuse a rule that the run cannot feed. `gives` is whether it has η and whether it has q."""
    name = specs.parse(factory.describe(rule)).name
    if source not in _SKILLS:
        raise unknown("source of skill", source, _SKILLS)
    if not gives[0] and (rule.needs_probs or source == "estimated"):
        wish = f"The rule {name} needs" if rule.needs_probs else "Skill estimates need"
        raise InputError(
            f"{wish} class probabilities, and this surrogate gives none. Use --rule argmax or "
            "confidence, or a surrogate such as lova, ova or separate."
        )
    if not gives[1] and rule.needs_probs and source == "learned":
        raise InputError("This surrogate learns no expert probabilities. Set skill to estimated.")
    if rule.fit_on == "calibration" and not calibration:
        raise InputError(
            f"The rule {name} needs a calibration split: cases that chose nothing else. "
            "Train with --set calibration=0.1 to set some aside."
        )


class Policy:
    """Turns estimates into decisions. Everything that it chooses, it chooses on validation."""

    def __init__(
        self,
        evidence: Evidence,
        rule: DeferralRule,
        *,
        source: str = "auto",
        calibrate: bool = False,
        costs: np.ndarray | None = None,
        roster: Roster | None = None,
    ) -> None:
        self.evidence, self.task, self.rule = evidence, evidence.task, copy.deepcopy(rule)
        self.costs, self.roster = costs, roster
        if roster is not None and costs is None and roster.prices.max(initial=0) >= 1:
            log.warning(
                "An error costs 1, so asking at a price of 1 or more never pays. "
                "Give --costs in the units of the prices."
            )
        validation = evidence.splits["validation"]
        eta, q = validation.estimates.class_probs, validation.estimates.expert_probs
        check_rule(rule, source, (eta is not None, q is not None), "calibration" in evidence.splits)
        rule.validate(self.task)
        self._scale_classes = self._scale_experts = None
        if calibrate and eta is not None:
            self._scale_classes = ClassScaling.fit(eta, validation.labels, validation.weights)
        if calibrate and q is not None:
            self._scale_experts = ExpertScaling.fit(q, _first_experts(validation, q.shape[1]))
        self._compare_probs = source == "estimated"
        self.skill = None if eta is None else "estimated" if q is None else source
        if self.skill == "auto":
            self.skill = self._choose_skill(validation)
        if self.rule.fit_on is not None:
            cases = evidence.splits[self.rule.fit_on]
            self.rule.fit(self.labelled_queue(cases, limited=False), cases.labels, cases.answers)

    def queue(
        self,
        estimates: Estimates,
        available: np.ndarray,
        weights: np.ndarray | None = None,
        limited: bool = True,
    ) -> Queue:
        """What the rule sees. Without `limited`, absences count and capacities do not."""
        eta, q, values = estimates.class_probs, estimates.expert_probs, estimates.values
        if eta is not None and self._scale_classes:
            eta = self._scale_classes(eta)
        if q is not None and self._scale_experts:
            q = self._scale_experts(q)
        known = values.shape[1] - self.task.n_classes
        if eta is not None and (q is None or self.skill == "estimated"):
            q = skill.expert_probs(eta, self.evidence.confusion)
        elif eta is not None and q is not None and known < self.task.n_experts:
            q = np.hstack([q, skill.expert_probs(eta, self.evidence.confusion)[:, known:]])
        if self._compare_probs or known < self.task.n_experts:
            if eta is None or q is None:
                raise InputError(
                    "A new reviewer joins through skill estimates, and this run's surrogate gives "
                    "no class probabilities. Train again with --surrogate separate."
                )
            values = np.hstack([eta, q])
        roster = self.roster
        return Queue(
            values=values,
            n_classes=self.task.n_classes,
            class_probs=eta,
            expert_probs=q,
            available=available if roster is None else available & (roster.capacities > 0),
            prices=roster and roster.prices,
            capacities=roster.capacities if roster and limited else None,
            costs=self.costs,
            confusion=self.evidence.confusion,
            own_labels=estimates.own_labels,
            weights=weights,
        )

    def labelled_queue(self, cases: Cases, limited: bool = True) -> Queue:
        """A case can be scored only with an expert who answered it, so only those are available."""
        return self.queue(cases.estimates, cases.answers >= 0, cases.weights, limited)

    def decide(self, queue: Queue) -> Decisions:
        decisions = self.rule.decide(queue)
        check_decisions(decisions, queue)
        return decisions

    def outcome(self, cases: Cases) -> Outcome:
        queue = self.labelled_queue(cases)
        return Outcome(queue, self.decide(queue), cases, self.rule.price)

    def _choose_skill(self, validation: Cases) -> str:
        """Skill estimates, unless the learned q costs less by more than a standard error."""
        costs = {}
        for self.skill in ("learned", "estimated"):
            queue = self.labelled_queue(validation, limited=False)
            decisions = Decisions(queue.assign(queue.gains - self.rule.price), queue.prediction)
            costs[self.skill] = Outcome(queue, decisions, validation, self.rule.price).cost
        saved = queue.weights * (costs["estimated"] - costs["learned"])
        return "learned" if saved.sum() > np.sqrt((saved**2).sum()) else "estimated"


def check_decisions(decisions: Decisions, queue: Queue) -> None:
    """Refuse decisions that break the rule's contract, rather than send anyone the wrong cases."""
    ranges = ((decisions.expert, -1, queue.n_experts), (decisions.prediction, 0, queue.n_classes))
    if not all(
        np.shape(values) == (len(queue),)
        and np.asarray(values).dtype.kind == "i"
        and ((values >= low) & (values < high)).all()
        for values, low, high in ranges
    ):
        raise InputError(
            "The rule must return an expert (or -1) and a class for each case, as integer arrays."
        )
    cases = np.flatnonzero(decisions.expert >= 0)
    load = np.bincount(decisions.expert[cases], minlength=queue.n_experts)
    if not queue.available[cases, decisions.expert[cases]].all() or (load > queue.capacities).any():
        raise InputError(
            "The rule gave cases to an expert who is not available or is over capacity. "
            "End its decide method with queue.assign, which honours both."
        )


def _first_experts(cases: Cases, count: int) -> Cases:
    return Cases(cases.estimates, cases.rows, cases.labels, cases.answers[:, :count], cases.weights)
