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
from l2d.data.estimates import Inputs
from l2d.data.feedback import Answers, Feedback
from l2d.data.heldout import HeldOut
from l2d.data.limits import check_size
from l2d.data.propensities import LEAST_PROPENSITY, is_complete
from l2d.models.model import Model
from l2d.training.selections import Selections
from l2d.training.source import Source
from l2d.training.team import ask, team_names


class Problem:
    """What a learner is given.

    `inputs`, `labels` and `answers` cover all the source's cases, and `splits` those with a label.
    `price` is what the run's rule charges for asking.
    """

    def __init__(
        self, source: Source, simulated: Sequence[Expert], config: Config, price: float = 0.0
    ) -> None:
        loaded = source.loaded
        self.source, self.inputs = source, source.inputs
        self.cases, self.labels = loaded.cases, loaded.feedback.labels
        self.splits = {name: rows[self.labels[rows] >= 0] for name, rows in source.splits.items()}
        self._experts, self._config = [*loaded.experts, *simulated], config
        self.task = Task(
            classes=loaded.classes,
            experts=team_names(loaded.recorded, self._experts),
            input_shape=self.inputs.features.shape[1:],
            n_cases=len(self.cases),
            given_classifier=self.inputs.probs is not None,
            by_outcome=bool(config.outcome),
        )
        check_size(len(self.cases), self.task.n_answers, self.task.n_experts)
        for expert in self._experts:
            expert.validate(self.task)
        self.answers = self._ask(0)
        self._feedback = self._with_propensities(replace(loaded.feedback, answers=self.answers))
        self._weights = self._feedback.weights(self.cases.weights)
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
        return np.union1d(self.splits["train"], self.splits["validation"])

    def known_answers(self, rows: np.ndarray) -> Answers:
        """The answers to these cases that learning may know."""
        return self._thinned(self.answers.of(rows), 0)

    def held_out(self, split: str, model: Model) -> HeldOut:
        """All of a split's cases, with what the model says of them."""
        rows, feedback = self.source.splits[split], self._feedback
        if split == "test" and not is_complete(feedback.take(rows)):
            feedback = self._with_test_propensities(model)
        cases = replace(self.cases, inputs=None).take(rows)
        estimates = model.estimates(self.inputs.take(rows))
        return HeldOut.of(cases, estimates, feedback.take(rows), self.source.terms)

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """J×K×(K+1) counts of the answers to these cases, weighted by both inverse propensities."""
        seen = self.source.seen
        rows = np.append(rows, seen[self.labels[seen] >= 0])
        answers = self.known_answers(rows)
        cases = rows[answers.case]
        weights = np.ones(len(answers)) if self._weights is None else self._weights[cases]
        if (propensities := self._feedback.propensities) and propensities.asked is not None:
            weights = weights / propensities.asked[cases, answers.expert].clip(LEAST_PROPENSITY)
        return answers.counts(self.labels[rows], self.task.n_answers, weights)

    def _mean_prices(self, rows: np.ndarray) -> np.ndarray:
        if self._config.spend is not None:
            return np.zeros(self.task.n_experts)
        prices = self.source.terms.prices(self.cases, self.task.experts)
        return prices if prices.ndim == 1 else np.average(prices[rows], 0, self.weights(rows))

    def _with_propensities(self, feedback: Feedback) -> Feedback:
        """The feedback with propensities for learning, fitted without the test cases."""
        rows = np.concatenate([rows for name, rows in self.source.splits.items() if name != "test"])
        return Selections(self.cases, self.inputs, feedback, self.task).fitted(np.unique(rows))

    def _with_test_propensities(self, model: Model) -> Feedback:
        """Test propensities. They decide nothing, so may use all cases and the model's opinion."""
        rows, test = np.concatenate(list(self.source.splits.values())), self.source.splits["test"]
        selections = Selections(self.cases, self.inputs, self._feedback, self.task, model)
        return selections.fitted(rows, needed=test)

    def _ask(self, epoch: int) -> Answers:
        view, feedback = self.source.expert_view, self.source.loaded.feedback
        return ask(self._experts, view, feedback, self.task, self._config.seed, epoch)

    def _thinned(self, answers: Answers, epoch: int) -> Answers:
        if self._config.answers_per_case is None:
            return answers
        rng = seeding.generator(self._config.seed, "who answers", epoch)
        return answers.at_most(self._config.answers_per_case, rng)
