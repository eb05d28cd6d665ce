"""The learner that cross-validates a plugin's classifiers, and stacks the best of each family."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from l2d.core import progress, seeding
from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.data.cases import take
from l2d.data.splits import folds_of, thinned
from l2d.models.encoder import TableEncoder
from l2d.models.ensemble import Ensemble, Graph, flat
from l2d.models.scaling import Stacking
from l2d.training.classifiers import as_graph, class_probs, fitted
from l2d.training.fitter import Fit, log_losses, on_the_cpu, one_pass
from l2d.training.plan import Plan
from l2d.training.problem import Problem
from l2d.training.watching import Watchers

_MOST_SEARCHED = 40_000
# Boosting copies its inputs at twice their size, which a million cases have no room for.
MOST_FITTED = 300_000
_LEAST_SHARE = 0.1  # Of the ensemble, for a classifier to be worth storing and running.
# Below this many cells, threads spend longer waiting for each other than working.
_FEW_CELLS = 3_000_000


@dataclass(frozen=True, eq=False)
class _Tried:
    """A candidate, with its out-of-fold probabilities and their loss once calibrated."""

    name: str
    candidate: Any
    probs: np.ndarray
    loss: float


class EnsembleFitter:
    """Fits an ensemble to the training and validation cases, with out-of-fold estimates."""

    gives = (True, False)

    def __init__(self, plan: Plan, problem: Problem) -> None:
        self._problem, self._config = problem, plan.config
        self.title, self.hardware = factory.describe(plan.learner), on_the_cpu(plan.config.threads)
        task = replace(problem.task, input_shape=(int(np.prod(problem.task.input_shape)),))
        plan.learner.validate(task)
        families = plan.learner.candidates(task, len(problem.learnable))
        if not families or not all(families.values()):
            raise InputError(f"The learner {self.title} must propose a classifier in each family.")
        if len(np.unique(problem.labels[problem.learnable])) < 2:
            raise InputError("The training cases are all of one class. Add cases of another.")
        standardised = isinstance(problem.source.encoder, TableEncoder)
        self._families = {
            name: [each if standardised else _after_scaling(each) for each in family]
            for name, family in families.items()
        }

    def fit(self, checkpoint: Path, watchers: Watchers | None = None) -> Fit:
        return self._fit(self._problem)

    def refit(self, problem: Problem, fit: Fit) -> Fit:
        return self._fit(problem)

    def _fit(self, problem: Problem) -> Fit:
        """Fit the ensemble. The families then hold only what was chosen, for a refit to try."""
        start, search = time.monotonic(), _Search(problem, self._config.seed)
        threads = self._config.threads or (1 if search.cells < _FEW_CELLS else None)
        steps = len(self._families) + 1
        with threadpool_limits(threads), progress.meter("Fitting", steps) as meter:
            best = []
            for name, family in self._families.items():
                meter.show(f"cross-validating {name}")
                best.append(search.best_of(name, family))
                meter.advance()
            meter.show("fitting what was chosen")
            chosen, stacking, graphs = search.stored(best)
            self._families = {each.name: [each.candidate] for each in chosen}
        out_of_fold, model = stacking([each.probs for each in chosen]), Ensemble(graphs, stacking)
        some = problem.splits["train"][:_MOST_SEARCHED]
        seen = log_losses(model.estimates(problem.inputs.take(some)).values, problem.labels[some])
        validation = np.isin(problem.learnable, problem.splits["validation"])
        unseen = log_losses(out_of_fold, search.y)[validation]
        train_loss = float(np.average(seen, weights=problem.weights(some)))
        validation_loss = float(np.average(unseen, weights=take(search.weights, validation)))
        row = one_pass(train_loss, validation_loss, time.monotonic() - start)
        choice = _in_words(best, chosen, stacking)
        return Fit(model, [row], row, problem.learnable, out_of_fold, choice)


class _Search:
    """Cross-validation that shrinks as the table grows: fewer folds, then fewer rows in each."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self._rows = rows = problem.learnable
        self._features, self.y = problem.inputs.features, problem.labels[rows]
        self.cells = len(rows) * int(np.prod(problem.task.input_shape))
        self.weights, self._k, self._seed = problem.weights(rows), problem.task.n_classes, seed
        rng = seeding.generator(seed, "folds")
        n_folds = 5 if len(rows) < 5_000 else 3 if len(rows) < 50_000 else 2
        self._fold = folds_of(problem.cases.units[rows], self.y, n_folds, rng)
        self._order = rng.permutation(len(rows))
        self._scored = self._order[: 3 * _MOST_SEARCHED]

    def stored(self, members: list[_Tried]) -> tuple[list[_Tried], Stacking, list[Graph]]:
        """The ensemble of those members that can be stored, with the graph of each."""
        (chosen, stacking), graphs = self._ensemble(members), []
        for each in chosen:
            try:
                graphs.append(self._graph(each))
            except InputError as error:
                if len(members) == 1:
                    raise
                progress.log.warning(f"Going on without {each.name}. {error}")
                return self.stored([other for other in members if other is not each])
        return chosen, stacking, graphs

    def _graph(self, member: _Tried) -> Graph:
        """A member as ONNX, fitted on all cases or on a draw that spares the rare classes."""
        rows, weights = np.arange(len(self.y)), self.weights
        if len(rows) > MOST_FITTED:
            rows, stands_for = thinned(self.y, self._order, MOST_FITTED)
            weights = stands_for if weights is None else stands_for * weights[rows]
        x, y = self._x(rows), self.y[rows]
        model = fitted(member.candidate, x, y, weights, self._seed)
        return as_graph(member.name, model, x, self._k)

    def best_of(self, name: str, family: Sequence[Any]) -> _Tried:
        best = self._tried(name, family[0])
        for candidate in family[1:]:
            if (tried := self._tried(name, candidate)).loss >= best.loss:
                break
            best = tried
        return best

    def _ensemble(self, members: list[_Tried]) -> tuple[list[_Tried], Stacking]:
        """The members that earn a share of the ensemble, and their stacking."""
        stacking = self._stacking([each.probs for each in members])
        weakest = int(np.argmin(stacking.slopes))
        if len(members) == 1 or stacking.slopes[weakest] > _LEAST_SHARE * sum(stacking.slopes):
            return members, stacking
        return self._ensemble(members[:weakest] + members[weakest + 1 :])

    def _tried(self, name: str, candidate: Any) -> _Tried:
        probs = np.empty((len(self.y), self._k))
        for fold in np.unique(self._fold):
            own = self._fold == fold
            others = self._order[~own[self._order]][:_MOST_SEARCHED]
            counts = np.bincount(self.y[others], minlength=self._k)
            if np.count_nonzero(counts) < 2:
                probs[own] = (counts + 1) / (counts + 1).sum()
                continue
            weights = take(self.weights, others)
            model = fitted(candidate, self._x(others), self.y[others], weights, self._seed)
            for part in np.array_split(np.flatnonzero(own), 1 + own.sum() // _MOST_SEARCHED):
                probs[part] = class_probs(model, self._x(part), self._k)
        scored = self._scored
        losses = log_losses(self._stacking([probs])([probs[scored]]), self.y[scored])
        loss = float(np.average(losses, weights=take(self.weights, scored)))
        return _Tried(name, candidate, probs, loss)

    def _x(self, positions: np.ndarray) -> np.ndarray:
        return flat(self._features[self._rows[positions]])

    def _stacking(self, members: list[np.ndarray]) -> Stacking:
        rows, weights = self._scored, take(self.weights, self._scored)
        return Stacking.fit([probs[rows] for probs in members], self.y[rows], weights)


def _after_scaling(candidate: Any) -> Pipeline:
    steps = candidate.steps if isinstance(candidate, Pipeline) else [("classifier", candidate)]
    return Pipeline([("standardise", StandardScaler()), *steps])


def _in_words(best: Sequence[_Tried], chosen: Sequence[_Tried], stacking: Stacking) -> str:
    choice = chosen[0].name
    if len(chosen) > 1:
        shares = np.divide(stacking.slopes, sum(stacking.slopes))
        parts = (f"{each.name} ({share:.0%})" for each, share in zip(chosen, shares, strict=True))
        choice = f"an ensemble of {' and '.join(parts)}"
    losses = ", ".join(f"{each.name} {each.loss:.3f}" for each in best)
    return f"The model is {choice}. Cross-validated log loss: {losses}."
