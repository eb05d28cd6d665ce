"""The conditional risk of a surrogate: its expected loss at one input, given the scores there."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from l2d.core import seeding
from l2d.core.errors import InputError
from l2d.core.parts.step import Step
from l2d.core.parts.surrogate import Surrogate
from l2d.core.parts.task import Task
from l2d.theory.dependence import other_batches, other_steps, with_gradient
from l2d.theory.distributions import Distributions
from l2d.theory.guarded import Guarded

ZERO_GAP = 1e-6
_PROBES = 24
_CASES = 1000
_LEAST_PROBABILITY = 1e-6


class Risk:
    """The exact expectation over every label and every combination of answers.

    An expert who is wrong picks among the other classes evenly. Outcomes that the loss does not
    tell apart, such as two wrong answers for most losses, are evaluated once.

    `given` says that the loss takes only a given classifier. That is then the true η.
    """

    def __init__(
        self, surrogate: Surrogate, classes: int, experts: int, price: float = 0.0
    ) -> None:
        self.loss, self.classes, self.experts = Guarded(surrogate), classes, experts
        self.size, self.price, self.given = classes + experts, price, False
        rng = seeding.generator(0, "check probes")
        self._validate()
        tasks = [self.task(rng.random(classes)) for _ in range(3)]
        self._any_task = tasks[0]
        self.loss.prepare(self._any_task)

        spreads = np.resize([0.5, 1, 2], _PROBES)[:, None]
        probes = torch.from_numpy(rng.normal(size=(_PROBES, self.size)) * spreads)
        self._all = np.array(list(itertools.product(range(classes), repeat=1 + experts)))
        self._outcomes = torch.from_numpy(self._all)
        table = self._table(probes).detach()
        self.loss.require_finite("forward", table, probes)
        self.unit = _unit(float(table[spreads[:, 0] == 1].std(0).median()))
        self._require_a_function(probes)
        columns = (table / self.unit).numpy().T.round(11)
        _, first, self._group = np.unique(columns, axis=0, return_index=True, return_inverse=True)
        self._outcomes = self._outcomes[first]
        self._require_true_gradients(probes, torch.from_numpy(rng.normal(size=probes.shape)))

        values = [self.loss.ask("decision_values", probes.clone(), task) for task in tasks]
        self.loss.require_finite("decision_values", values[0], probes)
        self.reads_team = any(not torch.equal(values[0], other) for other in values[1:])

    @property
    def n_outcomes(self) -> int:
        return len(self._outcomes)

    @property
    def zero_gap(self) -> float:
        """Two risks that differ by less than this count as equal."""
        return ZERO_GAP * self.unit

    def task(self, team_accuracy: Sequence[float] | np.ndarray) -> Task:
        return Task(
            classes=tuple(map(str, range(self.classes))),
            experts=tuple(map(str, range(self.experts))),
            team_accuracy=tuple(map(float, team_accuracy)),
            prices=(self.price,) * self.experts,
            n_cases=_CASES,
            given_classifier=self.given,
        )

    def pinned(self, scores: np.ndarray, distributions: Distributions) -> np.ndarray:
        """The scores, with those of a given classifier in place of the classes' own."""
        if not self.given:
            return scores
        eta = torch.from_numpy(distributions.eta).clamp(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        pairs = zip(eta.split(1), map(self.task, distributions.team_accuracy), strict=True)
        fixed = torch.cat([self.loss.ask("class_scores", one, task) for one, task in pairs])
        return np.hstack([fixed.numpy(), scores[:, self.classes :]])

    def weights(self, distributions: Distributions) -> np.ndarray:
        """M×outcomes: the probability of each outcome under each distribution."""
        labels, answers = self._all[:, 0], self._all[:, 1:]
        accuracy = distributions.accuracy[:, :, labels]
        said = np.where(labels == answers.T, accuracy, (1 - accuracy) / (self.classes - 1))
        weights = np.zeros((self.n_outcomes, len(distributions)))
        np.add.at(weights, self._group, (distributions.eta[:, labels] * said.prod(1)).T)
        return weights.T

    def __call__(self, scores: Tensor, weights: np.ndarray) -> Tensor:
        """The risk of each row of scores under its row of `weights`."""
        return (self._table(scores) * torch.from_numpy(weights)).sum(1)

    def decision_values(self, scores: Tensor, team_accuracy: np.ndarray) -> Tensor:
        """What `argmax` compares, for each row of scores under its row of a_k."""
        if not self.reads_team:
            return self.loss.ask("decision_values", scores.clone(), self._any_task)
        edges = [0, *np.flatnonzero(np.diff(team_accuracy, axis=0).any(1)) + 1, len(scores)]
        pieces = scores.split(np.diff(edges).tolist())
        tasks = (self.task(team_accuracy[edge]) for edge in edges)
        pairs = zip(pieces, tasks, strict=False)
        return torch.cat([self.loss.ask("decision_values", p.clone(), task) for p, task in pairs])

    def gradient(self, total: Tensor, scores: Tensor) -> Tensor:
        with self.loss.blamed("the backward pass"):
            return torch.autograd.grad(total, scores, materialize_grads=True)[0]

    def _validate(self) -> None:
        even = np.full(self.classes, 0.5)
        try:
            self.loss.validate(self.task(even))
        except InputError:
            self.given = True
            self.loss.validate(self.task(even))

    def _cases(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Scores, labels and answers that pair each row of scores with each outcome."""
        outcomes = self._outcomes.repeat_interleave(len(scores), 0)
        labels, answers = outcomes[:, 0].contiguous(), outcomes[:, 1:].contiguous()
        return scores.repeat(self.n_outcomes, 1), labels, answers

    def _table(self, scores: Tensor) -> Tensor:
        """N×outcomes: the loss of each row of scores on each outcome."""
        step = self.loss.step(len(scores) * self.n_outcomes, self._any_task)
        losses = self.loss.losses(*self._cases(scores), step)
        if losses.dtype != torch.float64:
            raise self.loss.fault(
                f"returned {losses.dtype} for float64 scores, which is too coarse to compare "
                "risks. Keep the dtype of the scores."
            )
        return losses.reshape(self.n_outcomes, -1).T

    def _require_a_function(self, probes: Tensor) -> None:
        """Refuse a loss whose value or gradient is not settled by one case's scores and outcome."""
        scores, labels, answers = self._cases(probes)
        everyone = torch.arange(len(scores))

        def seen(rows: Tensor, step: Step | None = None) -> Tensor:
            rest = labels[rows], answers[rows], step or self.loss.step(len(rows), self._any_task)
            with self.loss.blamed("the backward pass"):
                return with_gradient(lambda some: self.loss.losses(some, *rest), scores[rows])

        def require_same(fault: str, rows: Tensor = everyone, step: Step | None = None) -> None:
            if not torch.allclose(seen(rows, step), usual[rows], 1e-9, 1e-9 * self.unit, True):
                raise self.loss.fault(fault)

        usual, cure = seen(everyone), "Make each loss depend on its own case alone"
        require_same(
            "gives one case different losses from call to call, so it has no conditional risk. "
            f"{cure}: no randomness, and no state that a call changes."
        )
        if self.loss.surrogate.uses_step:
            for what, step in other_steps(self.loss.step(len(scores), self._any_task)):
                require_same(
                    f"depends on {what}, and the check can speak only of a loss of one case's "
                    "scores, label, answers and prices. Check it with that part switched off or "
                    "held fixed, and try the whole with l2d.testing.check_part and by training.",
                    step=step,
                )
        for rows in other_batches(labels, answers):
            require_same(
                "gives a case a loss that depends on the rest of its batch, so it has no "
                f"conditional risk. {cure}: no mean, maximum, rank or count over the batch, even "
                "if detached.",
                rows,
            )

    def _require_true_gradients(self, probes: Tensor, directions: Tensor) -> None:
        scores = probes.clone().requires_grad_()
        with torch.enable_grad():
            total = self._table(scores).sum()
        gradient = self.gradient(total, scores) if total.requires_grad else 0 * probes
        self.loss.require_finite("its gradient", gradient, probes)
        step = 1e-6
        change = self._table(probes + step * directions) - self._table(probes - step * directions)
        slopes = change.sum(1) / (2 * step), (gradient * directions).sum(1)
        # A probe or two may straddle a kink.
        if (~torch.isclose(*slopes, 1e-4, 1e-4 * self.unit)).sum() > 2:
            raise self.loss.fault(
                "has a gradient that is not the slope of its value, so training does not minimise "
                "the risk that would be checked. Look for detach(), no_grad or a cast to float32."
            )


def _unit(spread: float) -> float:
    """1 for a loss of ordinary size, else the power of ten nearest to how much it varies."""
    return 1.0 if spread == 0 or 0.1 <= spread <= 100 else 10.0 ** round(math.log10(spread))
