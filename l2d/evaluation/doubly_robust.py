"""Off-policy evaluation on a log that shows only some answers and some truths.

The estimator is doubly robust (Dudík et al., 2011): an expert's answer is taken as the annotator
model predicts it, and corrected by the real answer, over its propensity, wherever there is one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from l2d.core.parts import skill
from l2d.core.parts.queue import Queue
from l2d.data.feedback import NO_DECISION
from l2d.data.heldout import HeldOut
from l2d.data.truths import drawn
from l2d.evaluation.contrast import Contrast, Errors
from l2d.evaluation.outcome import stakes
from l2d.evaluation.suppositions import Suppositions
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
    prediction: N, the label of a case that is kept.
    untested: N, the probability that the case goes to an expert whose propensity for it is 0.
    supposed: `final` under each of the estimator's `supposed` labels.
    """

    asks: np.ndarray
    deferred: np.ndarray
    final: np.ndarray
    paid: np.ndarray
    spent: np.ndarray
    prediction: np.ndarray
    untested: np.ndarray
    supposed: Sequence[np.ndarray] = ()


class DoublyRobust:
    """The doubly robust estimator of policy values on one queue. `price` is the rule's own.

    `supposed` are other labels for all cases, where beliefs help a few truths along.
    """

    def __init__(self, queue: Queue, held: HeldOut, price: float) -> None:
        self.queue, self.held, self.price = queue, held, price
        feedback, propensities = held.feedback, held.feedback.propensities
        assert propensities is not None
        asked = propensities.asked
        self.propensities = np.ones(feedback.said.shape) if asked is None else asked
        known = feedback.labels >= 0
        audited = np.ones(len(queue)) if propensities.audited is None else propensities.audited
        self._of_experts, self.supposed = dict[bool, Errors](), list[np.ndarray]()
        # The labels that show how often errors happen, and the propensity of each to be there.
        self._seen = feedback.labels, audited
        if feedback.beliefs is not None and feedback.source == "given":
            self._suppositions = Suppositions(feedback.beliefs, feedback.labels, audited)
            self.supposed = list(self._suppositions.labels)
            self._seen = self._suppositions.likely, np.ones(len(queue))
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
        final, *supposed = (self._final(asks, prediction, y) for y in (self.labels, *self.supposed))
        untested, paid = (asks * (self.propensities == 0)).sum(1), self.paid(asks)
        return PolicyValue(asks, asks.sum(1), final, *paid, prediction, untested, supposed)

    def _final(self, asks: np.ndarray, prediction: np.ndarray, labels: np.ndarray) -> np.ndarray:
        queue, said, k = self.queue, self.held.feedback.said, self.queue.n_classes
        final = np.zeros((len(queue), k + 1))
        final[:, k] = 1 - asks.sum(1)
        for expert in np.flatnonzero(asks.any(0)).tolist():
            correction = self.corrections(expert) * asks[:, expert]
            rest = asks[:, expert] - correction
            if len(rows := np.flatnonzero(rest)):
                final[rows] += rest[rows, None] * queue.answer_probs(expert, labels, rows)
            answer = np.where(said[:, expert] == NO_DECISION, k, said[:, expert])
            final[self._rows, answer] += correction
            self.add_scores(final, np.full(len(queue), expert), correction)
        final[self._rows, prediction] += final[:, k]
        return final[:, :k]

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

    def loss(self, value: PolicyValue, by_cost: bool) -> Contrast:
        """The cost with prices, or the error rate."""
        losses, worst = self._losses(value, by_cost)
        unknown = np.maximum(value.untested, self.no_truth)
        below, above = unknown * losses.clip(0, worst), unknown * (worst - losses).clip(0, worst)
        errors = self._errors(self._kept_costs(value, by_cost), value.asks, by_cost)
        contrast = self._contrast(losses, value.paid * by_cost, below, above, errors)
        if self.supposed:
            contrast = self._suppositions.powered(contrast, self._supposed(value, by_cost))
        return replace(contrast, kind="cost" if by_cost else "rate")

    def gain(self, ours: PolicyValue, theirs: PolicyValue, by_cost: bool) -> Contrast:
        """By how much our loss is lower than theirs. Cases that both treat alike add nothing."""
        own, worst = self._losses(ours, by_cost)
        others, asks = self._losses(theirs, by_cost)[0], theirs.asks - ours.asks
        kept = self._kept_costs(theirs, by_cost) - self._kept_costs(ours, by_cost)
        # An answer that the log cannot test may be anything from right to the worst there is.
        differ = asks.any(1) | kept.any(1)
        own_part, their_part = (
            differ * np.maximum(side.untested, self.no_truth) for side in (ours, theirs)
        )
        gains, own, others = others - own, own.clip(0, worst), others.clip(0, worst)
        below = own_part * (worst - own) + their_part * others
        above = own_part * own + their_part * (worst - others)
        saved, errors = (theirs.paid - ours.paid) * by_cost, self._errors(kept, asks, by_cost)
        below, above = np.minimum(below, worst), np.minimum(above, worst)
        contrast = self._contrast(gains, saved, below, above, errors)
        if not self.supposed:
            return contrast
        supposed = self._supposed(theirs, by_cost) - self._supposed(ours, by_cost)
        return self._suppositions.powered(contrast, supposed)

    def deviations(self, ours: PolicyValue, theirs: PolicyValue, by_cost: bool) -> np.ndarray:
        """N, by how much its truth is expected to correct each case's gain. It takes beliefs."""
        supposed = self._supposed(theirs, by_cost) - self._supposed(ours, by_cost)
        return self._suppositions.deviations(supposed)

    def _supposed(self, value: PolicyValue, by_cost: bool) -> np.ndarray:
        """Each case's loss, with a column for each of the supposed labels."""
        costs = self.queue.case_costs
        return np.column_stack(
            [
                (final * costs[self._rows, y]).sum(1) if by_cost else 1 - final[self._rows, y]
                for final, y in zip(value.supposed, self.supposed, strict=True)
            ]
        )

    def _contrast(
        self,
        estimate: np.ndarray,
        known: np.ndarray,
        below: np.ndarray,
        above: np.ndarray,
        errors: list[Errors],
    ) -> Contrast:
        queue = self.queue
        return Contrast(
            estimate, known, queue.weights, self.weights, queue.units, below, above, errors
        )

    def _losses(self, value: PolicyValue, by_cost: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each case's loss, and the worst that it could be."""
        if not by_cost:
            return 1 - self.right(value), np.ones(len(self._rows))
        worst = self.queue.case_costs[self._rows, self.labels].max(1)
        if self.no_truth.any():
            worst = np.where(self.no_truth, stakes(self.queue, value.deferred, True)[0], worst)
        return self.errors(value), worst

    def _kept_costs(self, value: PolicyValue, by_cost: bool) -> np.ndarray:
        """N×K, what keeping each case adds to its loss if each class is true."""
        costs = self.queue.case_costs[self._rows, :, value.prediction]
        wrong = np.arange(self.queue.n_classes) != value.prediction[:, None]
        return (1 - value.deferred)[:, None] * (costs if by_cost else wrong)

    def _errors(self, kept: np.ndarray, asks: np.ndarray, by_cost: bool) -> list[Errors]:
        """What may happen to a loss with these N×K costs of keeping, and these N×J reviews."""
        eta, (labels, audited) = self._eta, self._seen
        # The truth may be another class than the likeliest.
        squares = (kept - kept[self._rows, eta.argmax(1), None]) ** 2
        rate = np.einsum("nk,nk->n", eta, squares > 0)[:, None]
        size = np.einsum("nk,nk->n", eta, squares)[:, None] / np.maximum(rate, 1e-30)
        erred = np.where(labels[:, None] >= 0, squares[self._rows, labels, None] > 0, np.nan)
        model = Errors.of(rate, size, audited[:, None], erred).times(np.ones(rate.shape))
        by_cost = by_cost and self.queue.costs is not None
        if by_cost not in self._of_experts:
            self._of_experts[by_cost] = self._expert_errors(by_cost)
        return [model, self._of_experts[by_cost].times(asks.clip(-1, 1))]

    def _expert_errors(self, by_cost: bool) -> Errors:
        """N×J. An expert errs on the classes on which they do so most."""
        queue, feedback, eta = self.queue, self.held.feedback, self._eta
        labels, audited = self._seen
        # Had a case been reviewed, it would have been audited as the reviewed ones were.
        if (usual := audited[feedback.reviewed & (audited > 0)]).size:
            audited = np.where(feedback.reviewed | (audited == 0), audited, 1 / np.mean(1 / usual))
        errs = 1 - skill.class_accuracy(queue.confusion).T
        costs = queue.case_costs[: 1 if queue.case_costs.strides[0] == 0 else None]
        rate, size = eta @ errs, np.ones(1)
        if by_cost:
            size = (eta * ((costs**2).sum(2) / (queue.n_classes - 1))) @ errs / rate
        if queue.expert_probs is not None:
            rate = 1 - queue.expert_probs.clip(0.01, 0.99)
        right = feedback.answers.laid_out(feedback.answers.right(labels))
        erred = np.where(labels[:, None] >= 0, 1 - right, np.nan)
        return Errors.of(rate, size, self.propensities * audited[:, None], erred)

    @cached_property
    def _eta(self) -> np.ndarray:
        """The class probabilities, or else nine tenths on the model's label."""
        queue = self.queue
        own = 0.9 * np.eye(queue.n_classes)[queue.prediction] + 0.1 / queue.n_classes
        return (
            own
            if queue.class_probs is None
            else skill.normalised(queue.class_probs + 1e-4 * queue.keeps)
        )


def _likely_labels(queue: Queue) -> np.ndarray:
    """A label for each case, drawn as the model believes them to be."""
    if queue.class_probs is None:
        return queue.prediction
    return drawn(queue.class_probs, np.random.default_rng(0))
