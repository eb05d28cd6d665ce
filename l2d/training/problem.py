"""A source and a team, put together for one seed."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from l2d.core import seeding
from l2d.core.parts.expert import Expert
from l2d.core.parts.task import Task, class_means
from l2d.core.settings.config import Config
from l2d.data.cases import take
from l2d.data.estimates import Inputs
from l2d.data.feedback import Answers, Feedback, Propensities, TruthSource
from l2d.data.heldout import HeldOut
from l2d.data.limits import check_size
from l2d.data.propensities import LEAST_PROPENSITY, is_complete
from l2d.data.truths import Truths, taught
from l2d.models.model import Model
from l2d.training.selections import Selections
from l2d.training.source import Source
from l2d.training.team import ask, team_names
from l2d.training.truths.agreement import pooled

_LEARNED = ("train", "validation")


class Problem:
    """What a learner is given.

    `inputs`, `labels` and `answers` cover all the source's cases, and `splits` those with a label.
    A label is inferred where `truths` says so, and `checked` has the real ones alone.
    `price` is what the run's rule charges for asking, and `ranks_experts` is its loss's.
    """

    def __init__(
        self,
        source: Source,
        simulated: Sequence[Expert],
        config: Config,
        price: float = 0.0,
        ranks_experts: bool = True,
    ) -> None:
        loaded = source.loaded
        self.source, self.inputs = source, source.inputs
        self.cases, inferred = loaded.cases, source.inferred
        self._experts, self._config = [*loaded.experts, *simulated], config
        self.task = Task(
            classes=loaded.classes,
            experts=team_names(loaded.recorded, self._experts),
            input_shape=self.inputs.features.shape[1:],
            n_cases=len(self.cases),
            given_classifier=self.inputs.probs is not None,
            by_outcome=bool(config.outcome),
            by_agreement=inferred is not None and inferred.source == "agreement",
            ranks_experts=ranks_experts,
        )
        check_size(len(self.cases), self.task.n_answers, self.task.n_experts)
        for expert in self._experts:
            expert.validate(self.task)
        self.answers = self._ask(0)
        self.truths = Truths(replace(loaded.feedback, answers=self.answers), loaded.audit, inferred)
        rows = np.concatenate([rows for name, rows in source.splits.items() if name != "test"])
        self.checked = self._weighed(self.truths.given, np.sort(rows))
        self._feedback = self._record = self.checked
        if inferred is not None and inferred.teach:
            self._feedback = taught(self.checked, inferred, self.answers.per_case() > 0)
            self._record = taught(self.checked, inferred, self.truths.judged)
        self.labels = self._feedback.labels
        self._weights = self._feedback.weights(self.cases.weights)
        self.splits = {name: self._labelled(name) for name in source.splits}
        train, validation = self.splits["train"], self.splits["validation"]
        self._first = self.known_answers(train).decided()
        given = len(self._first) + len(self.answers.of(validation).decided())
        weights = self.weights(np.append(train, validation))
        labels, train_weights = self.labels[train], self.weights(train)
        right = self._first.share_right(labels)
        self.task = replace(
            self.task,
            missing_answers=given < (len(train) + len(validation)) * self.task.n_experts,
            prices=(self._mean_prices(train) + price).tolist(),
            weighted=weights is not None and bool(np.ptp(weights)),
            team_accuracy=class_means(right, labels, self.task.n_answers, train_weights),
        )

    def with_inputs(self, inputs: Inputs) -> "Problem":
        """The same cases, as another learner sees them."""
        other = copy.copy(self)
        other.inputs, other.task = inputs, replace(self.task, input_shape=inputs.features.shape[1:])
        return other

    def training_answers(self, epoch: int) -> Answers:
        """The answers that an epoch trains on."""
        if not (self._config.redraw_answers and epoch):
            return self._first
        return self._thinned(self._ask(epoch).of(self.splits["train"]), epoch).decided()

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        """The weights of these rows, scaled to average 1."""
        weights = self._weights
        return None if weights is None else weights[rows] / weights[rows].mean()

    @cached_property
    def learnable(self) -> np.ndarray:
        """The training and the validation cases, for a learner that validates out of fold."""
        return np.sort(np.append(self.splits["train"], self.splits["validation"]))

    def known_answers(self, rows: np.ndarray) -> Answers:
        """The answers to these cases that learning may know."""
        return self._thinned(self.answers.of(rows), 0)

    def beliefs(self, rows: np.ndarray) -> np.ndarray | None:
        """The probability of each class for these cases, where their labels are drawn from it."""
        inferred, truths = self.source.inferred, self.checked.labels[rows, None]
        if inferred is None or inferred.beliefs is None or not inferred.teach:
            return None
        return np.where(
            truths >= 0, truths == np.arange(self.task.n_classes), inferred.beliefs[rows]
        )

    def record(self, rows: np.ndarray) -> tuple[Answers, np.ndarray | None]:
        """The answers to these cases that can be judged, and the weights of the cases for that."""
        answers, weights = self.known_answers(rows), self._record.weights(self.cases.weights)
        judged = self._record.labels[rows] >= 0
        return answers.where(judged[answers.case]), take(weights, rows)

    def source_of(self, split: str) -> TruthSource:
        """What a split's labels rest on."""
        if split in _LEARNED:
            return self._feedback.source
        return self.truths.source(self.source.splits[split])

    def held_out(self, split: str, model: Model) -> HeldOut:
        """All of a split's cases, with what the model says of them."""
        rows, feedback = self.source.splits[split], self._feedback
        if split not in _LEARNED:
            feedback = self._judging(split, model)
        cases = replace(self.cases, inputs=None).take(rows)
        estimates = model.estimates(self.inputs.take(rows))
        return HeldOut.of(cases, estimates, feedback.take(rows), self.source.terms)

    def _judging(self, split: str, model: Model) -> Feedback:
        """The feedback that judges a split. A test's propensities decide nothing, so they may use
        all cases and the model's opinion."""
        splits, rows = self.source.splits, self.source.splits[split]
        feedback = self.truths.judging(rows)
        if feedback.source == "given" and (split != "test" or is_complete(feedback.take(rows))):
            return self.checked
        pool = [each for name, each in splits.items() if split == "test" or name != "test"]
        return self._weighed(feedback, np.concatenate(pool), rows, model)

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """J×K×(K+1) counts of the answers to these cases, weighted by both inverse propensities."""
        seen = self.source.seen
        rows = np.append(rows, seen[self.labels[seen] >= 0])
        answers, of_cases = self.record(rows)
        weights = np.ones(len(answers)) if of_cases is None else of_cases[answers.case]
        if (propensities := self._feedback.propensities) and propensities.asked is not None:
            asked = propensities.asked[rows[answers.case], answers.expert]
            weights = weights / asked.clip(LEAST_PROPENSITY)
        counts = answers.counts(self.labels[rows], self.task.n_answers, weights)
        return pooled(counts) if self.task.by_agreement else counts

    def _labelled(self, split: str) -> np.ndarray:
        rows = self.source.splits[split]
        labels = self.labels if split in _LEARNED else self.truths.judging(rows).labels
        return rows[labels[rows] >= 0]

    def _mean_prices(self, rows: np.ndarray) -> np.ndarray:
        if self._config.spend is not None:
            return np.zeros(self.task.n_experts)
        prices = self.source.terms.prices(self.cases, self.task.experts)
        return prices if prices.ndim == 1 else np.average(prices[rows], 0, self.weights(rows))

    def _weighed(
        self,
        feedback: Feedback,
        rows: np.ndarray,
        needed: np.ndarray | None = None,
        model: Model | None = None,
    ) -> Feedback:
        """With propensities that are fitted on these rows, for the `needed` ones or for all."""

        def fit(seen: Feedback) -> Propensities:
            return Selections(self.cases, self.inputs, seen, self.task, model).fitted(rows, needed)

        parts = [np.arange(len(self.cases))]
        if self.truths.audit is not None and (test := self.source.splits.get("test")) is not None:
            parts = [test, np.delete(parts[0], test)]
        return self.truths.weighed(feedback, fit, parts, self.cases.times)

    def _ask(self, epoch: int) -> Answers:
        view, feedback = self.source.expert_view, self.source.loaded.feedback
        return ask(self._experts, view, feedback, self.task, self._config.seed, epoch)

    def _thinned(self, answers: Answers, epoch: int) -> Answers:
        if self._config.answers_per_case is None:
            return answers
        rng = seeding.generator(self._config.seed, "who answers", epoch)
        return answers.at_most(self._config.answers_per_case, rng)
