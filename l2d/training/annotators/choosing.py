"""Choosing the terms, their shrinkage and the half-life by cross-validated log loss."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from l2d.core.parts.annotators import logit
from l2d.models.shifts import Step
from l2d.training.annotators.record import Record, fading
from l2d.training.annotators.regression import Fitted, Recipe, find_steps, fit, newton

_FEWEST_ANSWERS = 30
# With fewer answers and fewer cells, the folds would queue for Python's lock.
_ANSWERS_FOR_THREADS, _CELLS_FOR_THREADS = 20_000, 2_000_000
_PERIODS = 24
_AHEAD = 0.1  # Of the time that the record spans.
_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Chosen:
    """A recipe, with the fit of each fold, and the log-odds that those give out of fold."""

    recipe: Recipe
    folds: dict[int, Fitted]
    logits: np.ndarray


def choose_terms(record: Record, threads: int) -> Chosen:
    """Add one kind of term after another. Each stays if it lowers the loss by a standard error."""
    is_large = len(record) >= _ANSWERS_FOR_THREADS or record.features.size >= _CELLS_FOR_THREADS
    search = _Search(record, threads if is_large else 1)
    best = search.tried(Recipe())
    if len(record) < _FEWEST_ANSWERS:
        return best
    best = search.along(best, "pseudo", (25.0, 125.0), caution=0)
    if record.ease.any():
        best = search.along(best, "hardness", [True])
    if not (variance := float(record.features[:: 1 + len(record) // 5000].var(0).sum())):
        return best
    if search.find_steps(best):
        best = search.along(best, "steps", [True])
    # The strongest penalty lets all the inputs together move the log-odds by about a quarter.
    penalties = [16.0 * variance / 4**step for step in range(7)]
    best = search.along(best, "shared", penalties)
    if record.n_experts > 1:
        starts = [best]
        if best.recipe.steps:  # A slanted border is drawn better by slopes alone.
            starts.append(search.tried(replace(best.recipe, steps=False)))
        ends = (search.along(start, "own", penalties) for start in starts)
        best = min(ends, key=lambda each: record.losses(each.logits).sum())
    return best


def fit_all(record: Record, recipe: Recipe) -> Fitted:
    """The chosen recipe, fitted on the whole record."""
    if not recipe.steps:
        return fit(record, recipe, [])
    plain = fit(record, Recipe(recipe.pseudo, recipe.hardness), [])
    return fit(record, recipe, find_steps(record, plain.logits(record)))


def choose_half_life(record: Record, logits: np.ndarray) -> float | None:
    """The half-life that best predicts each period's answers from the earlier ones, if any.

    `logits` are out of fold. They stand for how hard each answer was, so that an expert does not
    seem to change when it is only their cases that do.
    """
    span = float(record.ages.max(initial=0))
    if not span or len(record) < 4 * _FEWEST_ANSWERS:
        return None
    counts = np.maximum(np.bincount(record.expert, minlength=record.n_experts), 1)
    means = np.bincount(record.expert, logits, record.n_experts) / counts
    offsets = logits - means[record.expert] + logit(record.right.mean())
    options = [span / 2**step for step in range(1, 6)]
    plain, *others = (_prequential_losses(record, offsets, each) for each in (None, *options))
    best = min(others, key=np.sum)
    if not _is_lower(best, plain, caution=1.5):
        return None
    # The longest that is not clearly worse, since it leaves the steadier record.
    tried = zip(options, others, strict=True)
    return next(half_life for half_life, losses in tried if not _is_lower(best, losses, 1))


def _prequential_losses(record: Record, offsets: np.ndarray, half_life: float | None) -> np.ndarray:
    """Each answer's loss, under its expert's level as it was known well before its period.

    A model is used for a while after its last answer, so it is tried that far ahead.
    """
    edges = np.unique(np.quantile(record.ages, np.linspace(0, 0.9, _PERIODS), method="lower"))
    period = np.searchsorted(edges, record.ages, side="right") - 1
    logits, levels, later = offsets.copy(), np.zeros(record.n_experts), record.later()
    for now in range(len(edges) - 2, -1, -1):
        known_at = edges[now + 1] + _AHEAD * record.ages.max()
        past = record.ages >= known_at
        expert, right, base = record.expert[past], record.right[past], offsets[past]
        weights = record.weights[past]
        if half_life is not None:
            to_come = np.bincount(record.expert[~past], minlength=len(levels))[expert]
            ages = record.ages[past] - known_at
            weights = weights * fading(ages, later[past] - to_come, half_life)
        levels = newton(base, right, weights, expert, levels, prior=1, steps=4)
        logits[period == now] += levels[record.expert[period == now]]
    # Routing compares the experts, so the busiest must not have all the say.
    cell = period * record.n_experts + record.expert
    return record.losses(logits) / np.sqrt(np.bincount(cell)[cell])


def _is_lower(losses: np.ndarray, others: np.ndarray, caution: float) -> bool:
    """Whether `losses` are below `others` by `caution` standard errors of their difference."""
    saved = others - losses
    return bool(saved.sum() > caution * saved.std() * np.sqrt(len(saved)))


class _Search:
    def __init__(self, record: Record, threads: int) -> None:
        self._record, self._threads = record, threads
        self._folds = {
            fold: (record.where(record.fold != fold), record.where(record.fold == fold))
            for fold in np.unique(record.fold).tolist()
        }
        self._steps: dict[int, list[Step]] = {}

    def find_steps(self, so_far: Chosen) -> bool:
        """Search each fold's training part for segments, and say whether any was found."""

        def steps(fold: int, others: Record) -> list[Step]:
            return find_steps(others, so_far.folds[fold].logits(others)) if len(others) else []

        self._steps = self._without_each_fold(steps)
        return any(self._steps.values())

    def tried(self, recipe: Recipe) -> Chosen:
        steps = self._steps
        fits = self._without_each_fold(lambda fold, rest: fit(rest, recipe, steps.get(fold, [])))
        logits = np.empty(len(self._record))
        for fold, (_, own) in self._folds.items():
            logits[self._record.fold == fold] = fits[fold].logits(own)
        return Chosen(recipe, fits, logits)

    def along(self, start: Chosen, term: str, values: Iterable[Any], caution: float = 1) -> Chosen:
        """Try a term's values while the loss falls. The best replaces `start` if clearly lower."""
        best, losses = start, self._record.losses
        for value in values:
            tried = self.tried(replace(start.recipe, **{term: value}))
            if losses(tried.logits).sum() >= losses(best.logits).sum():
                break
            best = tried
        return best if _is_lower(losses(best.logits), losses(start.logits), caution) else start

    def _without_each_fold(self, work: Callable[[int, Record], _T]) -> dict[int, _T]:
        with ThreadPoolExecutor(self._threads) as pool:
            found = pool.map(lambda fold: work(fold, self._folds[fold][0]), self._folds)
            return dict(zip(self._folds, found, strict=True))
