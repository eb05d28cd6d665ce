"""What a set of decisions came to on labelled cases."""

from typing import Any

import numpy as np

from l2d.core.parts.queue import Decisions, Queue
from l2d.core.parts.task import Task
from l2d.data.feedback import NO_DECISION
from l2d.data.heldout import HeldOut
from l2d.policy.consulting import Consulted, consult, replies_of
from l2d.policy.policy import Policy
from l2d.policy.pricing import as_classes, final_answers, overruns, really_paid
from l2d.policy.routed import Routed
from l2d.policy.spending import chosen

_AN_EXPERT_ERRS = 0.1


def ratio(total: float, count: float) -> float | None:
    """A rate, or None where there is nothing to take it of."""
    return float(total / count) if count > 0 else None


class Outcome:
    """The result of some decisions: for each case the final answer, its correctness and its cost.

    `decisions` are the first that were made. Under a rule that combines, `consulted` is the rest.
    """

    def __init__(
        self,
        queue: Queue,
        decisions: Decisions,
        held: HeldOut,
        price: float = 0,
        consulted: Consulted | None = None,
    ) -> None:
        self.queue, self.decisions, self.held, self.price = queue, decisions, held, price
        self.labels, self.weights = held.feedback.labels, queue.weights
        self.answers = as_classes(held.feedback.said, decisions.prediction)
        self.deferred = decisions.expert >= 0
        self.asked = decisions.expert[:, None] == np.arange(queue.n_experts)
        self.said = final_answers(decisions, self.answers)
        source = decisions.expert
        if consulted is not None:
            self.asked, self.said, source = consulted.asked, consulted.final, consulted.trusted
        paid, self.spent = really_paid(queue, self.asked, price, overruns(queue, held.feedback))
        self.right = self.said == self.labels
        self.cost = queue.error_costs(self.labels, self.said) + paid
        self.rounding = held.feedback.rounding
        if self.rounding is not None:
            excess = chosen(self.rounding, source)
            self.right, self.cost = self.right + excess, self.cost - excess
        self.model_right = decisions.prediction == self.labels
        self.model_cost = queue.error_costs(self.labels, decisions.prediction)

    def mean(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> float | None:
        weights = self.queue.weights[among]
        return ratio((weights * values[among]).sum(), weights.sum())

    def metrics(self) -> dict[str, Any]:
        """The headline metrics."""
        top = np.sort(self.held.estimates.scores[:, : self.queue.n_classes], 1)
        metrics = {
            "cases": len(self.right),
            **{name: self.mean(values) for name, values in self._rates().items()},
            "accuracy_on_kept": self.mean(self.right, ~self.deferred),
            "accuracy_on_deferred": self.mean(self.right, self.deferred),
            "asks": self.mean(self.asked.sum(1)),
            "spend": self.mean(self.spent),
            "mean_margin": self.mean(top[:, -1] - top[:, -2]),
        }
        return metrics | self._lacking("mean_margin")

    def merits(self, case: np.ndarray, expert: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How right the answers of these experts to these cases are, and their error costs."""
        labels, said = self.labels[case], self.answers[case, expert]
        excess = 0 if self.rounding is None else self.rounding[case, expert]
        return (said == labels) + excess, self.queue.case_costs[case, labels, said] - excess

    def by_expert(self, task: Task) -> dict[str, dict[str, Any]]:
        """Each expert alone, on the cases they answered, and on those they were given."""
        case, expert = np.nonzero(self.answers >= 0)
        weights, given = self.queue.weights[case], self.asked[case, expert]

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(expert, values, task.n_experts)

        answered, load, mass = total(None), total(given), total(weights)
        right, cost = (weights * each for each in self.merits(case, expert))
        hits, costs = total(right), total(cost)
        hits_given, mass_given = total(right * given), total(weights * given)
        return {
            name: {
                "answered": int(answered[j]),
                "accuracy": ratio(hits[j], mass[j]),
                "cost": ratio(costs[j], mass[j]),
                "load": int(load[j]),
                "accuracy_on_deferred": ratio(hits_given[j], mass_given[j]),
            }
            for j, name in enumerate(task.experts)
        }

    def by_class(self, task: Task) -> dict[str, dict[str, Any]]:
        """Recall and precision of the system and of the model alone, and who gets each class."""
        if not self.queue.keeps:
            return {}
        labels, weights, k = self.labels, self.queue.weights, task.n_classes
        counts, mass = np.bincount(labels, minlength=k), np.bincount(labels, weights, k)
        rows: list[dict[str, Any]] = [{"cases": int(count)} for count in counts]
        for prefix, said in (("", self.said), ("classifier_", self.decisions.prediction)):
            hits = np.bincount(labels, weights * (said == labels), k)
            calls = np.bincount(said, weights, k)
            for row, hit, true, called in zip(rows, hits, mass, calls, strict=True):
                row[f"{prefix}recall"] = ratio(hit, true)
                row[f"{prefix}precision"] = ratio(hit, called)
        seats = task.n_experts + 1
        routes = np.bincount(labels * seats + self.decisions.expert + 1, minlength=k * seats)
        for row, (kept, *loads) in zip(rows, routes.reshape(k, seats).tolist(), strict=True):
            row["kept"] = kept
            row["deferred_to"] = {name: n for name, n in zip(task.experts, loads, strict=True) if n}
        return dict(zip(task.classes, rows, strict=True))

    def _lacking(self, *more: str) -> dict[str, None]:
        """None for each of the model's metrics, where the run has no model."""
        names = ("classifier_accuracy", "classifier_cost", *more)
        return {} if self.queue.keeps else dict.fromkeys(names)

    def _rates(self) -> dict[str, np.ndarray]:
        return {
            "system_accuracy": self.right,
            "classifier_accuracy": self.model_right,
            "coverage": ~self.deferred,
            "system_cost": self.cost,
            "classifier_cost": self.model_cost,
        }


def replay(policy: Policy, held: HeldOut) -> Outcome:
    """The outcome on a log's labelled cases, each of which may go only to those who answered it."""
    held = held.with_team(policy.task.n_experts).labelled()
    routed = policy.route(held.cases, held.estimates, among=held.feedback.asked)
    return played(policy, held, routed)


def played(policy: Policy, held: HeldOut, routed: Routed) -> Outcome:
    """What came of these first decisions. An answer that the log lacks counts as no decision."""
    consulted, feedback = None, held.feedback
    if policy.rule.combines:
        said = np.where(feedback.asked, replies_of(feedback, policy), NO_DECISION)

        def hear(_: int, rows: np.ndarray, experts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return said[rows, experts], feedback.stated[rows, experts]

        consulted = consult(policy, held.cases, held.estimates, routed, hear)
    return Outcome(routed.queue, routed.decisions, held, policy.rule.price, consulted)


def stakes(queue: Queue, deferred: np.ndarray, by_cost: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each case, the size of an error that could happen on it, and its relative probability.

    They only shape an interval's allowance for errors that were not seen, so they may be rough.
    """
    k = queue.n_classes
    eta = np.full((len(queue), k), 1 / k) if queue.class_probs is None else queue.class_probs + 1e-4
    model_errs = np.arange(k) != queue.prediction[:, None]
    risk = eta * np.where(deferred[:, None] > 0, _AN_EXPERT_ERRS + model_errs / 2, model_errs)
    same = queue.case_costs.strides[0] == 0  # One matrix for all, which need not be repeated.
    worst = queue.case_costs[: 1 if same else None].max(2) if by_cost else np.ones((1, k))
    first, second = (risk * worst).sum(1) + 1e-100, (risk * worst**2).sum(1) + 1e-100
    return second / first, first**2 / second
