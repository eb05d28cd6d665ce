"""The learner that cross-validates a plugin's classifiers, and stacks the best of each family."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from l2d.core import progress
from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.data.cases import take
from l2d.models.encoder import TableEncoder
from l2d.models.ensemble import Ensemble
from l2d.models.scaling import Stacking
from l2d.training.classifiers import as_member
from l2d.training.fitter import Fit, log_losses, on_the_cpu, one_pass
from l2d.training.plan import Plan
from l2d.training.problem import Problem
from l2d.training.search import Examples, Search, Tried
from l2d.training.threads import fitting
from l2d.training.watching import Watchers

# From here on, the mean of two fits on half the cases each does as well as one fit on all.
BAGGED_FROM = 100_000
_CASES_CHECKED, _CASES_FOR_TRAINING_LOSS = 2_000, 10_000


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
        start, rows = time.monotonic(), problem.learnable
        labels, weights = problem.labels[rows], problem.weights(rows)
        known = problem.cases.units[rows], labels, weights, problem.task.n_classes
        examples = Examples(problem.inputs.features, rows, *known, problem.beliefs(rows))
        with (
            fitting(examples.cells, self._config.threads) as threads,
            progress.meter("Fitting", len(self._families) + 1) as meter,
        ):
            search = Search(examples, self._config.seed, threads)
            best = []
            for name, family in self._families.items():
                meter.show(f"cross-validating {name}")
                if len(family) == 1 and len(rows) >= BAGGED_FROM:
                    best.append(search.bagged(name, family[0]))
                else:
                    best.append(search.best_of(name, family))
                meter.advance()
            meter.show("fitting what was chosen")
            chosen, stacking, model = _stored(search, best)
            self._families = {each.name: [each.candidate] for each in chosen}
        out_of_fold = stacking([each.probs for each in chosen])
        some = problem.splits["train"][:_CASES_FOR_TRAINING_LOSS]
        seen = log_losses(model.estimates(problem.inputs.take(some)).values, problem.labels[some])
        validation = np.isin(problem.learnable, problem.splits["validation"])
        unseen = log_losses(out_of_fold, labels)[validation]
        train_loss = float(np.average(seen, weights=problem.weights(some)))
        validation_loss = float(np.average(unseen, weights=take(weights, validation)))
        row = one_pass(train_loss, validation_loss, time.monotonic() - start)
        choice = _in_words(best, chosen, stacking)
        return Fit(model, [row], row, problem.learnable, out_of_fold, choice)


def _stored(search: Search, tried: list[Tried]) -> tuple[list[Tried], Stacking, Ensemble]:
    """The chosen ones of those candidates that can be stored, their stacking, and the model."""
    (chosen, stacking), members, slopes = search.ensemble(tried), [], []
    x, k = search.examples.inputs(search.order[:_CASES_CHECKED]), search.examples.n_classes
    for each, slope in zip(chosen, stacking.slopes, strict=True):
        fits = search.final_fits(each)
        slopes += [slope / len(fits)] * len(fits)
        try:
            members += [as_member(each.name, fit, x, k) for fit in fits]
        except InputError as error:
            if len(tried) == 1:
                raise
            progress.log.warning(f"Going on without {each.name}. {error}")
            return _stored(search, [other for other in tried if other is not each])
    return chosen, stacking, Ensemble(members, replace(stacking, slopes=slopes))


def _after_scaling(candidate: Any) -> Pipeline:
    steps = candidate.steps if isinstance(candidate, Pipeline) else [("classifier", candidate)]
    return Pipeline([("standardise", StandardScaler()), *steps])


def _in_words(best: Sequence[Tried], chosen: Sequence[Tried], stacking: Stacking) -> str:
    choice = chosen[0].name
    if len(chosen) > 1:
        shares = np.divide(stacking.slopes, sum(stacking.slopes))
        parts = (f"{each.name} ({share:.0%})" for each, share in zip(chosen, shares, strict=True))
        choice = f"an ensemble of {' and '.join(parts)}"
    losses = ", ".join(f"{each.name} {each.loss:.3f}" for each in best)
    return f"The model is {choice}. Cross-validated log loss: {losses}."
