"""Cross-validating scikit-learn classifiers, and stacking the best of each family."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from l2d.core import seeding
from l2d.data.cases import take
from l2d.data.splits import folds_of, thinned
from l2d.models.ensemble import flat
from l2d.models.scaling import Stacking
from l2d.training.classifiers import class_probs, fitted, fitted_on_beliefs
from l2d.training.fitter import log_losses
from l2d.training.threads import side_by_side

MOST_SEARCHED = 40_000
# Boosting copies its inputs at twice their size, which a million cases have no room for.
MOST_FITTED = 300_000
_SCORED_AT_ONCE = 4_000  # Each tree reads them all, so they should stay in the cache.
_LEAST_SHARE = 0.1  # Of the ensemble, for a classifier to be worth storing and running.


@dataclass(frozen=True, eq=False)
class Examples:
    """The cases `rows` of `features`. The other arrays have an entry for each of those.

    beliefs: where labels are inferred, the probability of each class, which is then learned.
    likelihoods: that of a case's answers under each class, to score by in place of its label.
    others: further rows, which teach nothing and get probabilities too.
    """

    features: np.ndarray
    rows: np.ndarray
    units: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    n_classes: int
    beliefs: np.ndarray | None = None
    likelihoods: np.ndarray | None = None
    others: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def cells(self) -> int:
        return len(self.rows) * int(np.prod(self.features.shape[1:]))

    def inputs(self, positions: np.ndarray) -> np.ndarray:
        return flat(self.features[self.rows[positions]])

    def fit(
        self, candidate: Any, positions: np.ndarray, weights: np.ndarray | None, seed: int
    ) -> Any:
        """A fitted copy of a classifier."""
        x = self.inputs(positions)
        if self.beliefs is None:
            return fitted(candidate, x, self.labels[positions], weights, seed)
        return fitted_on_beliefs(candidate, x, self.beliefs[positions], weights, seed)


@dataclass(frozen=True, eq=False)
class Tried:
    """A candidate, with its out-of-fold probabilities and their loss once calibrated.

    The probabilities of the examples come first, and then those of the other rows.
    `bagged` are the folds' fits, where they are to be stored.
    """

    name: str
    candidate: Any
    probs: np.ndarray
    loss: float
    bagged: Sequence[Any] = ()


class Search:
    """Cross-validation that shrinks as the table grows: fewer folds, then fewer rows in each."""

    def __init__(self, examples: Examples, seed: int, threads: int = 1) -> None:
        self.examples, self.seed, self._threads = examples, seed, threads
        n = len(examples.rows)
        rng = seeding.generator(seed, "folds")
        n_folds = 2 if n >= 50_000 else 3 if n >= 5_000 else 4 if examples.cells >= 3e6 else 5
        self._fold = folds_of(examples.units, examples.labels, n_folds, rng)
        self.order = rng.permutation(n)
        self._scored = self.order[: 3 * MOST_SEARCHED]
        seen = examples.labels if examples.likelihoods is None else examples.likelihoods
        self._seen, self._weights = seen[self._scored], take(examples.weights, self._scored)

    def best_of(self, name: str, family: Sequence[Any]) -> Tried:
        best = self._tried(name, family[0])
        for candidate in family[1:]:
            if (tried := self._tried(name, candidate)).loss >= best.loss:
                break
            best = tried
        return best

    def bagged(self, name: str, candidate: Any) -> Tried:
        """With folds that learn from all that a final fit would, and so can take its place."""
        return self._tried(name, candidate, bagged=True)

    def final_fits(self, chosen: Tried) -> Sequence[Any]:
        """The fitted classifiers whose geometric mean stands for a candidate."""
        return chosen.bagged or [self.examples.fit(chosen.candidate, *self._taught, self.seed)]

    def ensemble(self, members: list[Tried]) -> tuple[list[Tried], Stacking]:
        """The members that earn a share of the ensemble, and their stacking."""
        stacking = self._stacking([each.probs for each in members])
        weakest = int(np.argmin(stacking.slopes))
        if len(members) == 1 or stacking.slopes[weakest] > _LEAST_SHARE * sum(stacking.slopes):
            return members, stacking
        return self.ensemble(members[:weakest] + members[weakest + 1 :])

    @cached_property
    def _taught(self) -> tuple[np.ndarray, np.ndarray | None]:
        """All the examples, or a draw that spares the rare classes, with their weights."""
        labels, weights = self.examples.labels, self.examples.weights
        if len(labels) <= MOST_FITTED:
            return np.arange(len(labels)), weights
        drawn, stands_for = thinned(labels, self.order, MOST_FITTED)
        return drawn, stands_for if weights is None else stands_for * weights[drawn]

    def _tried(self, name: str, candidate: Any, bagged: bool = False) -> Tried:
        examples, k, folds = self.examples, self.examples.n_classes, np.unique(self._fold)
        rows = np.append(examples.rows, examples.others)
        pool, weights = self._taught if bagged else (self.order, take(examples.weights, self.order))

        def without(fold: int) -> tuple[Any, np.ndarray, np.ndarray]:
            """A fit on the other folds, the rows that it has not seen, and their probabilities."""
            own = self._fold == fold
            rest = np.flatnonzero(~own[pool])[: None if bagged else MOST_SEARCHED]
            wanted = np.append(np.flatnonzero(own), np.arange(len(own), len(rows)))
            counts = np.bincount(examples.labels[pool[rest]], minlength=k)
            if np.count_nonzero(counts) < 2:
                return None, wanted, (counts + 1) / (counts + 1).sum()
            model = examples.fit(candidate, pool[rest], take(weights, rest), self.seed)
            parts = np.array_split(rows[wanted], 1 + len(wanted) // _SCORED_AT_ONCE)
            inputs = (flat(examples.features[part]) for part in parts)
            return model, wanted, np.concatenate([class_probs(model, x, k) for x in inputs])

        probs, fits = np.zeros((len(rows), k)), []
        for model, wanted, found in side_by_side(without, folds, self._threads):
            probs[wanted] += found
            fits.append(model)
        probs[len(self._fold) :] /= len(folds)
        losses = log_losses(self._stacking([probs])([probs[self._scored]]), self._seen)
        loss = float(np.average(losses, weights=self._weights))
        return Tried(name, candidate, probs, loss, fits if bagged and None not in fits else ())

    def _stacking(self, members: list[np.ndarray]) -> Stacking:
        return Stacking.fit([probs[self._scored] for probs in members], self._seen, self._weights)
