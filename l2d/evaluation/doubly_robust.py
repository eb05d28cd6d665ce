"""Off-policy evaluation on a log that shows only some answers and some truths.

The estimator is doubly robust (Dudík et al., 2011): an expert's answer is taken as the annotator
model predicts it, and corrected by the real answer, over its propensity, wherever there is one.
"""

from dataclasses import dataclass

import numpy as np

from l2d.core.parts import skill
from l2d.core.parts.queue import Queue
from l2d.data.feedback import NO_DECISION
from l2d.data.heldout import HeldOut
from l2d.evaluation.intervals import interval
from l2d.evaluation.outcome import stakes
from l2d.policy.pricing import overruns, really_paid
from l2d.policy.spending import chosen


@dataclass(frozen=True, eq=False)
class PolicyValue:
    """The estimated result of one routing policy, for each of N cases.

    asks: N×J, the probability that each expert is asked.
    deferred: N, the probability that anyone is.
    final: N×K, an unbiased estimate of the probability that each class is the final answer.
    paid: N, the prices that count beside errors.
    spent: N, the money.
    leverage: N, by how much the case's real answer is multiplied.
    untested: N, the probability that the case goes to an expert whose propensity for it is 0.
    """

    asks: np.ndarray
    deferred: np.ndarray
    final: np.ndarray
    paid: np.ndarray
    spent: np.ndarray
    leverage: np.ndarray
    untested: np.ndarray


@dataclass(frozen=True)
class Measured:
    """An estimate. `sampling` covers sampling error, and `interval` unsupported cases too."""

    value: float
    sampling: list[float] | None
    interval: list[float] | None


class DoublyRobust:
    """The doubly robust estimator of policy values on one queue. `price` is the rule's own."""

    def __init__(self, queue: Queue, held: HeldOut, price: float) -> None:
        self.queue, self.held, self.price = queue, held, price
        feedback, propensities = held.feedback, held.feedback.propensities
        assert propensities is not None
        asked = propensities.asked
        self.propensities = np.ones(feedback.said.shape) if asked is None else asked
        known = feedback.labels >= 0
        audited = np.ones(len(queue)) if propensities.audited is None else propensities.audited
        # No case with a truth can stand for these, so the model's own belief has to.
        self.no_truth = (audited == 0) & ~known
        self.labels = np.where(known, feedback.labels, _likely_labels(queue))
        stands_for = known / np.where(audited > 0, audited, 1)
        self.weights = queue.weights * np.where(self.no_truth, 1, stands_for)
        # Scaled so that the cases with a truth weigh as much as all those whom they stand for.
        self.weights[known] *= queue.weights[~self.no_truth].sum() / self.weights[known].sum()
        self._rows, self._overruns = np.arange(len(queue)), overruns(queue, feedback)
        if feedback.answers.price is not None:
            supported = self.propensities > 0
            self._overruns *= supported / np.where(supported, self.propensities, 1)

    def value(self, asks: np.ndarray, prediction: np.ndarray) -> PolicyValue:
        """The value of a policy whose experts' answers are final. Kept cases get `prediction`."""
        queue, said, k = self.queue, self.held.feedback.said, self.queue.n_classes
        final, kept = np.zeros((len(queue), k + 1)), 1 - asks.sum(1)
        final[:, k], leverage = kept, kept.copy()
        for expert in np.flatnonzero(asks.any(0)).tolist():
            correction = self.corrections(expert) * asks[:, expert]
            if (correction != asks[:, expert]).any():
                predicted = queue.answer_probs(expert, self.labels)
                final += (asks[:, expert] - correction)[:, None] * predicted
            answer = np.where(said[:, expert] == NO_DECISION, k, said[:, expert])
            final[self._rows, answer] += correction
            leverage += correction
            self.add_scores(final, np.full(len(queue), expert), correction)
        final[self._rows, prediction] += final[:, k]
        untested = (asks * (self.propensities == 0)).sum(1)
        return PolicyValue(asks, 1 - kept, final[:, :k], *self.paid(asks), leverage, untested)

    def paid(self, asks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prices and the money of `PolicyValue`, corrected by any real ones."""
        return really_paid(self.queue, asks, self.price, self._overruns)

    def add_scores(self, final: np.ndarray, expert: np.ndarray, times: np.ndarray) -> None:
        """Correct `final` in place, so that it counts scored outcomes unrounded, `times` each."""
        if (rounding := self.held.feedback.rounding) is not None:
            excess = times * chosen(rounding, expert)
            final[self._rows, self.labels] += excess
            final[self._rows, (self.labels + 1) % self.queue.n_classes] -= excess

    def corrections(self, expert: np.ndarray | int) -> np.ndarray:
        """N, the inverse propensity of each case's answer from its expert, or 0 with no answer."""
        propensities = self.propensities[self._rows, expert]
        asked = self.held.feedback.asked[self._rows, expert]
        answered = asked & (propensities > 0) & ~self.no_truth
        return answered / np.where(answered, propensities, 1)

    def share(self, values: np.ndarray) -> float:
        """The weighted mean of a quantity that every case has, labelled or not."""
        return float(np.average(values, weights=self.queue.weights))

    def mean(self, values: np.ndarray) -> float:
        """The mean of a quantity that needs a label, weighted by inverse audit propensities."""
        return float(np.average(values, weights=self.weights))

    def right(self, value: PolicyValue) -> np.ndarray:
        return value.final[self._rows, self.labels]

    def errors(self, value: PolicyValue) -> np.ndarray:
        """N, what each case's final answer costs."""
        return (value.final * self.queue.case_costs[self._rows, self.labels]).sum(1)

    def loss(self, value: PolicyValue, by_cost: bool) -> Measured:
        """The mean cost with prices, or the error rate."""
        losses, worst = self._losses(value, by_cost)
        unknown = np.maximum(value.untested, self.no_truth)
        below = self.mean(unknown * losses.clip(0, worst))
        above = self.mean(unknown * (worst - losses).clip(0, worst))
        paid = self.share(value.paid) if by_cost else 0.0
        values = losses + self._centred(value.paid) * by_cost
        stake, likely = stakes(self.queue, value.deferred, by_cost)
        ends = interval(values, self.weights, self.queue.units, value.leverage * stake, 0, likely)
        return _measured(self.mean(losses) + paid, ends, paid, below, above)

    def gain(self, ours: PolicyValue, theirs: PolicyValue, by_cost: bool) -> Measured:
        """By how much our loss is lower than theirs, on the same cases."""
        own, worst = self._losses(ours, by_cost)
        gains = self._losses(theirs, by_cost)[0] - own
        differ = (ours.asks != theirs.asks).any(1) | (ours.final != theirs.final).any(1)
        unknown = differ * np.maximum(np.maximum(ours.untested, theirs.untested), self.no_truth)
        saved = (theirs.paid - ours.paid) * by_cost
        stake, likely = stakes(self.queue, np.maximum(ours.deferred, theirs.deferred), by_cost)
        jumps = differ * np.maximum(ours.leverage, theirs.leverage) * stake
        values = gains + self._centred(saved)
        ends = interval(values, self.weights, self.queue.units, jumps, jumps, likely)
        below = self.mean(unknown * np.minimum((gains + worst).clip(0), worst))
        above = self.mean(unknown * np.minimum((worst - gains).clip(0), worst))
        known = self.share(saved)
        return _measured(self.mean(gains) + known, ends, known, below, above)

    def _losses(self, value: PolicyValue, by_cost: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each case's loss, and the worst that it could be."""
        if not by_cost:
            return 1 - self.right(value), np.ones(len(self._rows))
        worst = self.queue.case_costs[self._rows, self.labels].max(1)
        if self.no_truth.any():
            worst = np.where(self.no_truth, stakes(self.queue, value.deferred, True)[0], worst)
        return self.errors(value), worst

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.mean(values)


def _measured(
    value: float, ends: list[float] | None, known: float, below: float, above: float
) -> Measured:
    """An estimate whose interval is `ends` shifted by `known`, then widened below and above."""
    if ends is None:
        return Measured(value, None, None)
    low, high = ends[0] + known, ends[1] + known
    return Measured(value, [low, high], [low - below, high + above])


def _likely_labels(queue: Queue) -> np.ndarray:
    """A label for each case, drawn as the model believes them to be."""
    if queue.class_probs is None:
        return queue.prediction
    draws = np.random.default_rng(0).random((len(queue), 1))
    beliefs = skill.normalised(queue.class_probs).cumsum(1)
    return (draws > beliefs).sum(1).clip(max=queue.n_classes - 1)
