"""The forecast: what the very policy that `predict` runs is expected to do."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from l2d.core.files import Json
from l2d.data.heldout import HeldOut
from l2d.data.truths import FEWEST_TO_LEARN
from l2d.evaluation.baselines import Baseline, asks_of, baselines_of
from l2d.evaluation.consulted import consulted_value
from l2d.evaluation.contrast import Measured
from l2d.evaluation.doubly_robust import DoublyRobust, PolicyValue
from l2d.evaluation.mixes import Mixes
from l2d.evaluation.outcome import ratio, stakes
from l2d.evaluation.support import support_of
from l2d.policy.policy import Policy
from l2d.policy.routed import Routed
from l2d.policy.spending import chosen

_POWER = 2.8  # Standard errors, for a 95% interval to exclude 0 four times in five.


class Forecast:
    """A policy's estimated value on all test cases, with everyone on the roster available."""

    def __init__(self, policy: Policy, test: HeldOut) -> None:
        self.policy, self._task = policy, policy.task
        test = test.with_team(policy.task.n_experts)
        routed = policy.route(test.cases, test.estimates)
        self.queue, self._prediction = routed.queue, routed.decisions.prediction
        self._first, self._gains = routed.decisions, dict[tuple[PolicyValue, bool], Measured]()
        self.rule_notes, self.source = policy.rule.notes(), test.feedback.source
        self.estimator = estimator = DoublyRobust(routed.queue, test, policy.rule.price)
        self.value = _value_of(policy, routed, estimator)
        self.support = support_of(estimator, self.value, self._task)

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        baselines = baselines_of(self.policy, self.estimator, self._prediction)
        if self.mixes is not None:
            baselines["mix"] = Baseline(self.mixes.best(self.estimator.share(self.value.spent)))
        return baselines

    @cached_property
    def mixes(self) -> Mixes | None:
        """The random mixes of experts, as baselines under a spend, logged prices, or no model."""
        queue = self.queue
        asked = queue.spend is not None or queue.billed_later.any() or not queue.keeps
        return Mixes(self.estimator, self._prediction) if asked and queue.available.any() else None

    def mix_accuracy(self, spend: float) -> float:
        assert self.mixes is not None
        return _rate(self.estimator.mean(self.estimator.right(self.mixes.best(spend))))

    def at_spend(self, spend: float) -> Json:
        """The same rule under another spend, beside the best mix that costs as much."""
        other = self.policy.under(replace(self.policy.terms, spend=spend))
        held = self.estimator.held
        routed = other.route(held.cases, held.estimates)
        estimator = DoublyRobust(routed.queue, held, other.rule.price)
        value = _value_of(other, routed, estimator)
        metrics = self._metrics(value)
        shown = {name: metrics[name] for name in ("spend", "accuracy", "accuracy_interval")}
        return shown | {"mix": self.mix_accuracy(metrics["spend"]), "limit": spend}

    @property
    def main_baseline(self) -> str:
        """The one that the verdict goes by."""
        return "model" if self.mixes is None else "mix"

    @property
    def by_cost(self) -> bool:
        """Whether cost is the criterion, and not accuracy."""
        policy = self.policy
        return (
            policy.terms.costs is not None or policy.rule.price > 0 or bool(self.queue.prices.any())
        )

    @property
    def defers(self) -> bool:
        return bool(self.value.asks.any())

    @property
    def first_experts(self) -> np.ndarray:
        """Who gets each case first, or −1."""
        return self._first.expert

    def at_capacity(self) -> list[str]:
        """The experts whose capacity is used up."""
        loads = self.value.asks.sum(0)
        is_full = loads >= self.queue.capacities
        if self.queue.time is not None:
            is_full |= (self.value.asks * self.queue.minutes).sum(0) > 0.9 * self.queue.time
        full = np.flatnonzero((loads > 0) & is_full)
        return [self._task.experts[expert] for expert in full.tolist()]

    def gain(self, baseline: str, by_cost: bool) -> Measured:
        return self._gain(self.baselines[baseline].value, by_cost)

    def _gain(self, theirs: PolicyValue, by_cost: bool) -> Measured:
        if (theirs, by_cost) not in self._gains:
            self._gains[theirs, by_cost] = self.estimator.gain(self.value, theirs, by_cost).mean()
        return self._gains[theirs, by_cost]

    def against(self, other: Policy, by_cost: bool) -> tuple[Json, Measured]:
        """Another policy's headline on the same cases, and its gain over this one."""
        held = self.estimator.held
        value = _value_of(other, other.route(held.cases, held.estimates), self.estimator)
        return self._metrics(value), self.estimator.gain(value, self.value, by_cost).mean()

    def value_of(self, theirs: "Forecast") -> PolicyValue:
        """Another run's policy on the same cases, with its experts numbered as ours are."""
        order = theirs.policy.evidence.positions(self._task.experts)
        value = replace(theirs.value, asks=theirs.value.asks[:, order])
        if theirs.policy.rule.combines:  # Its later steps were simulated by its own model.
            return value
        price = theirs.policy.rule.price - self.policy.rule.price
        value = self.estimator.value(value.asks, value.prediction)
        return replace(value, paid=value.paid + price * value.deferred)

    def cases_needed(self, by_cost: bool) -> int | None:
        """The deferred cases, each with its answer and truth, that would show the expected gain."""
        queue, sent = self.queue, self._first.expert >= 0
        if (
            queue.class_probs is None
            or queue.expert_probs is None
            or not (queue.keeps and sent.any())
        ):
            return None
        worth = chosen(self.policy.rule.worth_of_asking(queue), self._first.expert)[sent].mean()
        stake, weight = stakes(queue, self.value.deferred, by_cost)
        variance = (stake**2 * weight)[sent].mean()
        return int(np.ceil(max(_POWER**2 * variance / worth**2, 30))) if worth > 1e-9 else None

    def headline(self) -> Json:
        return self._own | {"supported": self.support.reviewed}

    def as_json(self) -> Json:
        estimator, value = self.estimator, self.value
        kept, minutes = estimator.weights * (1 - value.deferred), self.queue.minutes
        loads = [estimator.share(asks) for asks in value.asks.T]
        return {
            "cases": len(self.queue),
            **self.headline(),
            "accuracy_on_kept": self._mean(estimator.right(value), kept),
            "loads": dict(zip(self._task.experts, loads, strict=True)),
            "audited": self.support.audited,
            "unsupported": self.support.gaps,
            "experts": self._by_expert(),
            "classes": self._by_class(),
            "baselines": {name: self.beside(each) for name, each in self.baselines.items()},
            "period": self._period(),
            "minutes": None if minutes is None else estimator.share((value.asks * minutes).sum(1)),
        }

    @cached_property
    def _own(self) -> Json:
        return self._metrics(self.value)

    def _period(self) -> Json | None:
        """What capacities hold for, how many such periods the cases fill, and the cases of one."""
        if (periods := self.queue.periods) is None:
            return None
        cases = float(self.queue.weights.sum() / periods.count)
        return {"name": self.policy.config.period or "day", "count": periods.count, "cases": cases}

    def _metrics(self, value: PolicyValue) -> Json:
        errors, cost = (self.estimator.loss(value, by_cost).mean() for by_cost in (False, True))
        ends = errors.interval
        return {
            "accuracy": _rate(1 - errors.value),
            "accuracy_interval": ends and [_rate(1 - end) for end in ends[::-1]],
            "cost": max(cost.value, 0.0),
            "cost_interval": cost.interval and [max(end, 0.0) for end in cost.interval],
            "deferred": self.estimator.share(value.deferred),
            "asks": self.estimator.share(value.asks.sum(1)),
            "spend": max(self.estimator.share(value.spent), 0.0),
        }

    def beside(self, baseline: Baseline) -> Json:
        """A baseline's metrics. As in the replay, each gain is the system's over the baseline."""
        metrics, own = self._metrics(baseline.value), self._own
        accuracy, cost = (self._gain(baseline.value, by).interval for by in (False, True))
        metrics |= {
            "accuracy_gain": own["accuracy"] - metrics["accuracy"],
            "accuracy_interval": accuracy and np.clip(accuracy, -1, 1).tolist(),
            "cost_gain": metrics["cost"] - own["cost"],
            "cost_interval": cost,
        }
        return metrics | ({} if baseline.name is None else {"name": baseline.name})

    def _by_expert(self) -> Json:
        """On the cases that each is sent: how often the final answer and the model are right.

        On those that go to them first: their number, and the predicted and real rates of success.
        """
        estimator, value, queue = self.estimator, self.value, self.queue
        right, alone = estimator.right(value), self._prediction == estimator.labels
        first = asks_of(self._first, queue.n_experts)
        delivered = estimator.right(estimator.value(first, self._prediction))
        experts = {}
        for j, name in enumerate(self._task.experts):
            weights = estimator.weights * value.asks[:, j].clip(0, 1)
            theirs, q = estimator.weights * first[:, j], queue.expert_probs
            experts[name] = {
                "cases": round(float(value.asks[:, j].sum())),
                "accuracy": self._mean(right, weights),
                "model_accuracy": self._mean(alone, weights * queue.keeps),
                "first_cases": round(float(first[:, j].sum())),
                "predicted": None if q is None else _ratio(theirs @ q[:, j], theirs.sum()),
                "delivered": _ratio(theirs @ delivered, theirs.sum()),
            }
        return experts

    def _mean(self, values: np.ndarray, weights: np.ndarray) -> float | None:
        """A rate among some cases. A small audit may have drawn too few of them to give one."""
        if self.estimator.supposed and np.count_nonzero(weights) < FEWEST_TO_LEARN:
            return None
        return _ratio(weights @ values, weights.sum())

    def _by_class(self) -> Json:
        estimator, k = self.estimator, self._task.n_classes
        if not self.queue.keeps:
            return {}
        true = np.bincount(estimator.labels, estimator.weights, k)
        rows: list[Json] = [{"share": float(share)} for share in true / true.sum()]
        for prefix, value in (("", self.value), ("model_", self.baselines["model"].value)):
            hits = np.bincount(estimator.labels, estimator.weights * estimator.right(value), k)
            called = estimator.weights @ value.final
            for label, row in enumerate(rows):
                row[f"{prefix}recall"] = _ratio(hits[label], true[label])
                row[f"{prefix}precision"] = _ratio(hits[label], called[label])
        return dict(zip(self._task.classes, rows, strict=True))


def _value_of(policy: Policy, routed: Routed, estimator: DoublyRobust) -> PolicyValue:
    if policy.rule.combines:
        return consulted_value(policy, routed, estimator)
    decisions = routed.decisions
    return estimator.value(asks_of(decisions, policy.task.n_experts), decisions.prediction)


def _rate(value: float) -> float:
    """A rate clipped to [0, 1], which an unbiased estimate can leave."""
    return min(max(float(value), 0.0), 1.0)


def _ratio(total: float, count: float) -> float | None:
    rate = ratio(total, count)
    return None if rate is None else _rate(rate)
