"""A ridge logistic regression of being right, on top of the skill estimate's log-odds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from l2d.core.parts import skill
from l2d.core.parts.annotators import logit, sigmoid
from l2d.data.segments import Segmenter, best_shift, members
from l2d.models.shifts import Shifts, Step
from l2d.training.annotators.record import Record

# The precisions of the priors on an expert's or a class's level, and on a step or the hardness.
_LEVEL, _TERM = 2.0, 0.5


@dataclass(frozen=True)
class Recipe:
    """Which terms there are, and how strongly each is shrunk.

    pseudo: the weight, in answers, of the prior on each expert's accuracy on each class.
    shared, own: the ridge penalty on the team's slopes on the inputs, and on each expert's own.
    """

    pseudo: float = skill.PSEUDO_COUNTS
    hardness: bool = False
    steps: bool = False
    shared: float | None = None
    own: float | None = None


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted regression: J×K `levels` in log-odds, and the effects of hardness and the inputs."""

    levels: np.ndarray
    hardness: np.ndarray
    shifts: Shifts

    def logits(self, record: Record) -> np.ndarray:
        logits = self.levels[record.expert, record.label] + record.ease @ self.hardness
        for expert, rows in enumerate(record.spans):
            logits[rows] += self.shifts.of(expert, record.features[rows])
        return logits


def fit(record: Record, recipe: Recipe, steps: list[Step]) -> Fitted:
    """Fit a recipe's terms. `steps` are those of `find_steps`, and count if the recipe has any."""
    cell = record.expert * record.n_classes + record.label
    shape = (record.n_experts, record.n_classes)
    right = np.bincount(cell, record.weights * record.right, np.prod(shape)).reshape(shape)
    asked = np.bincount(cell, record.weights, np.prod(shape)).reshape(shape)
    levels = logit(
        skill.shrunk_accuracy(right, asked, recipe.pseudo, skill.alikeness(*record.totals))
    )
    if replace(recipe, pseudo=Recipe.pseudo) == Recipe() or not len(record):
        return Fitted(levels, np.zeros(2), Shifts(record.n_experts))
    return _Regression(record, recipe, steps if recipe.steps else []).solve(levels)


def newton(
    logits: np.ndarray,
    right: np.ndarray,
    weights: np.ndarray,
    cell: np.ndarray,
    shift: np.ndarray,
    prior: float,
    steps: int,
) -> np.ndarray:
    """Newton's steps from `shift` toward each cell's offset in log-odds, with a ridge `prior`."""
    for _ in range(steps):
        probs = sigmoid(logits + shift[cell])
        slope = np.bincount(cell, weights * (right - probs), len(shift)) - prior * shift
        curvature = np.bincount(cell, weights * probs * (1 - probs), len(shift)) + prior
        shift = shift + np.clip(slope / curvature, -1, 1)
    return shift


def is_sparse(features: np.ndarray) -> bool:
    """Whether the features are many and nearly all 0, as counts of words are."""
    sample = features[:: 1 + len(features) // 200]
    return features.shape[1] > 200 and int(np.count_nonzero(sample)) < 0.1 * sample.size


def find_steps(record: Record, offsets: np.ndarray) -> list[Step]:
    """Segments in which the team, and then each expert, differs from the log-odds `offsets`."""
    segmenter, rows, steps = Segmenter(record.features), np.arange(len(record)), []
    offsets = offsets.copy()
    searches = [(None, rows), *((j, rows[span]) for j, span in enumerate(record.spans))]
    for expert, own in searches[: 1 if record.n_experts == 1 else None]:
        right, weights = record.right[own], record.weights[own]
        found = segmenter.search(own, right, offsets=offsets[own], weights=weights, depth=3)
        for segment in filter(None, found):
            inside = members(segment, record.features[own])
            shift = best_shift(right[inside], offsets[own[inside]], weights[inside], _TERM)
            offsets[own[inside]] += shift
            steps.append(Step(expert, segment))
    return steps


class _Regression:
    """The penalised likelihood of a level for each expert and class, the terms and the slopes."""

    def __init__(self, record: Record, recipe: Recipe, steps: list[Step]) -> None:
        self._record, self._recipe, self._steps = record, recipe, steps
        self._ease_centre = record.ease.mean(0) * recipe.hardness
        columns = list((record.ease * recipe.hardness - self._ease_centre).T)
        for step in steps:
            theirs = True if step.expert is None else record.expert == step.expert
            columns.append(members(step.segment, record.features) & theirs)
        self._terms = np.column_stack(columns)
        sloped = recipe.shared is not None or recipe.own is not None
        features = record.features if sloped else record.features[:, :0]
        self._spans = record.spans if recipe.own is not None else []
        self._centre = features.mean(0)
        if features.size and is_sparse(features):  # Mostly zeros, and about centred as they are.
            self._centre, self._inputs = 0 * self._centre, record.sparse_features
        else:
            self._inputs = features - self._centre
        self._blocks = [self._inputs[rows] for rows in self._spans] or [self._inputs]
        j, d = record.n_experts, features.shape[1]
        sizes = [j, record.n_classes, len(columns), d, len(self._spans) * d]
        self._ends = np.cumsum(sizes)[:-1]
        # Slopes that the recipe leaves out are held at 0 by a prior that nothing moves.
        precisions = [
            max(_LEVEL, skill.alikeness(*record.totals) / 4),
            _LEVEL,
            _TERM,
            recipe.shared or 1e12,
            recipe.own or 1,
        ]
        self._ridge = np.repeat(precisions, sizes)

    def solve(self, levels: np.ndarray) -> Fitted:
        record = self._record
        offsets = levels[record.expert, record.label]
        curvature = record.weights * sigmoid(offsets) * sigmoid(-offsets)
        # In these units every parameter has about the same curvature.
        squares = [each**2 for each in self._blocks]
        scale = (self._backward(curvature, self._terms**2, squares) + self._ridge) ** -0.5

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            params = scale * scaled
            logits = offsets + self._forward(params)
            errors = record.weights * (sigmoid(logits) - record.right)
            gradient = self._backward(errors, self._terms, self._blocks) + self._ridge * params
            return record.losses(logits).sum() + self._ridge @ params**2 / 2, scale * gradient

        # Recipes differ by a standard error that grows with the root of the number of answers.
        options = {"maxiter": 60, "gtol": 0.02 * max(len(record) / 2_000, 1) ** 0.5}
        found = minimize(objective, 0 * scale, jac=True, method="L-BFGS-B", options=options)
        experts, classes, terms, shared, own = np.split(scale * found.x, self._ends)
        slopes = np.zeros((record.n_experts, 1)) + shared
        if self._spans:
            slopes += own.reshape(slopes.shape)
        hardness = terms[:2] * self._recipe.hardness
        pairs = zip(self._steps, terms[2:], strict=True)
        steps = [replace(step, shift=float(shift)) for step, shift in pairs]
        levels = levels + experts[:, None] + classes - self._ease_centre @ hardness
        listed = slopes.tolist() if slopes.size else ()
        shifts = Shifts(record.n_experts, steps, self._centre.tolist(), listed)
        return Fitted(levels, hardness, shifts)

    def _forward(self, params: np.ndarray) -> np.ndarray:
        experts, classes, terms, shared, own = np.split(params, self._ends)
        logits = experts[self._record.expert] + classes[self._record.label] + self._terms @ terms
        if not self._spans:
            return logits + self._inputs @ shared.astype(np.float32)
        slopes = (own.reshape(len(self._spans), -1) + shared).astype(np.float32)
        for rows, block, theirs in zip(self._spans, self._blocks, slopes, strict=True):
            logits[rows] += block @ theirs
        return logits

    def _backward(self, errors: np.ndarray, terms: np.ndarray, blocks: list[Any]) -> np.ndarray:
        record, small = self._record, errors.astype(np.float32)
        own = [small[rows] @ block for rows, block in zip(self._spans, blocks, strict=False)]
        experts = np.bincount(record.expert, errors, record.n_experts)
        classes = np.bincount(record.label, errors, record.n_classes)
        shared = np.sum(own, 0) if own else small @ blocks[0]
        return np.concatenate([experts, classes, errors @ terms, shared, *own])
