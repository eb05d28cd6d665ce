"""A source and a team, put together for one seed."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from l2d.base import seeding
from l2d.data.estimates import Estimates, Inputs
from l2d.data.feedback import Answers
from l2d.data.heldout import HeldOut
from l2d.data.limits import check_size
from l2d.parts.expert import Expert
from l2d.parts.task import Task, class_means
from l2d.settings.config import Config
from l2d.training.source import Source
from l2d.training.team import ask, team_names


class Problem:
    """What a learner is given. `inputs`, `labels` and `answers` cover all the source's cases."""

    def __init__(self, source: Source, simulated: Sequence[Expert], config: Config) -> None:
        loaded = source.loaded
        self.source, self.splits, self.inputs = source, source.splits, source.inputs
        self.cases, self.labels = loaded.cases, loaded.feedback.labels
        self._experts, self._config = [*loaded.experts, *simulated], config
        self.task = Task(
            classes=loaded.classes,
            experts=team_names(loaded.recorded, self._experts),
            input_shape=self.inputs.features.shape[1:],
            weighted=self.cases.weights is not None and bool(np.ptp(self.cases.weights)),
        )
        check_size(len(self.cases), self.task.n_classes, self.task.n_experts)
        for expert in self._experts:
            expert.validate(self.task)
        self.answers = self._ask(0)
        train, validation = self.splits["train"], self.splits["validation"]
        self._first = self._thinned(self.answers.of(train), 0)
        given = len(self._first) + len(self.answers.of(validation))
        labels = self.labels[train]
        self.task = replace(
            self.task,
            missing_answers=given < (len(train) + len(validation)) * self.task.n_experts,
            team_accuracy=class_means(
                self._first.share_right(labels), labels, self.task.n_classes, self.weights(train)
            ),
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
        return self._thinned(self._ask(epoch).of(self.splits["train"]), epoch)

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        """The weights of these rows, scaled to average 1."""
        weights = self.cases.weights
        return None if weights is None else weights[rows] / weights[rows].mean()

    def held_out(self, split: str, estimates: Estimates) -> HeldOut:
        rows = self.splits[split]
        feedback = replace(self.source.loaded.feedback, answers=self.answers)
        return HeldOut.of(
            replace(self.cases, inputs=None).take(rows), estimates, feedback.take(rows)
        )

    @cached_property
    def confusion(self) -> np.ndarray:
        """J×K×K counts of the answers that training may know."""
        rows, answers = self.splits["train"], self._first
        if len(self.source.seen):
            rows = np.concatenate([rows, self.source.seen])
            answers = self._thinned(self.answers.of(rows), 0)
        return answers.confusion(self.labels[rows], self.task.n_classes, self.weights(rows))

    def _ask(self, epoch: int) -> Answers:
        view, feedback = self.source.expert_view, self.source.loaded.feedback
        return ask(self._experts, view, feedback, self.task, self._config.seed, epoch)

    def _thinned(self, answers: Answers, epoch: int) -> Answers:
        if self._config.answers_per_case is None:
            return answers
        rng = seeding.generator(self._config.seed, "who answers", epoch)
        return answers.at_most(self._config.answers_per_case, rng)
