"""Baselines: simpler policies, under the same terms and on the same cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from l2d.core.parts.queue import Decisions, Queue
from l2d.data.propensities import guess_of
from l2d.evaluation.doubly_robust import DoublyRobust, PolicyValue
from l2d.evaluation.intervals import interval
from l2d.evaluation.mixes import within_capacity
from l2d.evaluation.outcome import Outcome, ratio, stakes
from l2d.policy.policy import Policy
from l2d.policy.spending import best_choice


@dataclass(frozen=True, eq=False)
class Baseline:
    """A baseline's policy value. `name` is the expert or the class that it chose."""

    value: PolicyValue
    name: str | None = None


def asks_of(decisions: Decisions, n_experts: int) -> np.ndarray:
    return (decisions.expert[:, None] == np.arange(n_experts)).astype(float)


def baselines_of(
    policy: Policy, estimator: DoublyRobust, prediction: np.ndarray
) -> dict[str, Baseline]:
    """The forecast's baselines, by name. None chooses anything by the test cases' labels."""
    queue, held, task = estimator.queue, estimator.held, policy.task
    nobody = np.zeros(queue.available.shape)
    baselines, best = {}, best_expert(policy, queue)
    if queue.keeps:
        label = cheapest_label(policy, queue)
        constant = estimator.value(nobody, np.full(len(queue), label))
        baselines["model"] = Baseline(estimator.value(nobody, prediction))
        baselines["constant"] = Baseline(constant, task.classes[label])
    if best is None:
        return baselines
    # Cases are shared out as the log shared them, since that is what the log can speak for.
    shares = queue.available * (estimator.propensities + 1e-9)
    shares /= np.maximum(shares.sum(1, keepdims=True), 1e-12)
    people = within_capacity(shares, queue)
    baselines["people"] = Baseline(estimator.value(people, prediction))
    to_best = queue.available * (np.arange(queue.n_experts) == best)
    alone = within_capacity(to_best, queue)
    baselines["best_expert"] = Baseline(estimator.value(alone, prediction), task.experts[best])
    # A threshold is tuned on the validation cases, which may lack a column that a cost reads.
    if queue.keeps and policy.terms.can_price(policy.evidence.validation.cases):
        unsure = policy.baseline("confidence").route(held.cases, held.estimates).decisions
        asks = asks_of(unsure, queue.n_experts)
        baselines["threshold"] = Baseline(estimator.value(asks, unsure.prediction))
    return baselines


def best_expert(policy: Policy, queue: Queue) -> int | None:
    """The expert whose record promises most if they take every case that they may."""
    if not queue.available.any():
        return None
    model = queue.confidence[:, None]
    if queue.class_probs is None:  # Then the confidence is only a score.
        validation = policy.evidence.validation.labelled()
        guess = guess_of(validation.estimates, queue.n_classes)
        model = np.mean(guess == validation.feedback.labels)
    taken = within_capacity(queue.available, queue)
    saved = queue.weights @ (taken * (queue.case_records - model))
    return int(np.where(queue.available.any(0), saved, -np.inf).argmax())


def cheapest_label(policy: Policy, queue: Queue) -> int:
    """The one class that is expected to cost least if it is said of every case."""
    belief = queue.class_probs
    if belief is None:
        validation = policy.evidence.validation.labelled()
        shares = np.bincount(validation.feedback.labels, validation.cases.weights, queue.n_classes)
        belief = np.broadcast_to(shares, (len(queue), queue.n_classes))
    return int((queue.weights @ queue.expected_costs(belief)).argmin())


def replayed_baselines(
    system: Outcome, team: Sequence[str], best: int | None
) -> dict[str, dict[str, Any] | None]:
    """The model alone, the people alone, the expert `best`, and the confidence rule at the
    system's coverage, all as a replay.

    The people alone are one of each case's available answers, taken at random, on the cases that
    have any. Each gain is the system's over the baseline, so more is better for costs too.
    """
    queue = system.queue
    case, expert = np.nonzero(queue.available)
    right, costs = system.merits(case, expert)
    count = np.bincount(case, minlength=len(queue))
    costs = costs + queue.case_prices[case, expert] + system.price
    people = [np.bincount(case, v, len(queue)) / np.maximum(count, 1) for v in (right, costs)]
    everywhere = np.ones(len(queue), bool)
    unsure = _least_confident(system, queue.weights[system.deferred].sum())
    best_expert = None
    if best is not None and (theirs := queue.available[:, best]).any():
        decisions = Decisions(np.where(theirs, best, -1), system.decisions.prediction)
        alone = Outcome(queue, decisions, system.held, system.price)
        best_expert = {"name": team[best], **_beside(system, alone.right, alone.cost, theirs)}
    found = {
        "model": _beside(system, system.model_right, system.model_cost, everywhere),
        "people": _beside(system, people[0], people[1], count > 0) if len(case) else None,
        "confidence": _beside(system, unsure.right, unsure.cost, everywhere),
        "best_expert": best_expert,
    }
    return found if queue.keeps else found | {"model": None, "confidence": None}


def _beside(
    system: Outcome, right: np.ndarray, cost: np.ndarray, among: np.ndarray
) -> dict[str, Any]:
    weights, units = system.queue.weights[among], system.held.cases.units[among]
    result: dict[str, Any] = {"cases": int(among.sum())}
    # Against the model alone, a kept case can be neither won nor lost.
    open_cases = system.deferred if right is system.model_right else among
    for name, theirs, gain in (
        ("accuracy", right, system.right - right.astype(float)),
        ("cost", cost, cost - system.cost),
    ):
        stake, likely = stakes(system.queue, open_cases, by_cost=name == "cost")
        jumps = (stake * open_cases)[among]
        result[name] = system.mean(theirs, among)
        result[f"{name}_gain"] = ratio((weights * gain[among]).sum(), weights.sum())
        ends = interval(gain[among], weights, units, jumps, jumps, likely[among])
        result[f"{name}_interval"] = ends
    if result["accuracy_interval"]:
        result["accuracy_interval"] = np.clip(result["accuracy_interval"], -1, 1).tolist()
    return result


def _least_confident(system: Outcome, mass: float) -> Outcome:
    """Defer the least confident cases of this total weight, each to the best record available."""
    queue = system.queue
    expert = best_choice(np.where(queue.available, queue.case_records, -np.inf))[1]
    order = np.flatnonzero(expert >= 0)
    order = order[np.argsort(queue.confidence[order], kind="stable")]
    count = np.searchsorted(queue.weights[order].cumsum(), mass * (1 + 1e-9), side="right")
    expert[order[count:]] = -1
    if np.isfinite(queue.capacities).any() or queue.time is not None:
        merit = queue.case_records - queue.case_records.min(initial=0)
        expert = queue.assign(np.where(expert[:, None] >= 0, merit, -np.inf))
    return Outcome(queue, Decisions(expert, queue.prediction), system.held, system.price)
