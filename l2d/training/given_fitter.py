"""The learners that fit no classifier: it is a user's own, a frozen first stage, or absent."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from l2d.core.errors import InputError
from l2d.models.given import GivenModel, NoModel, head_inputs
from l2d.models.scaling import ClassScaling
from l2d.training.fitter import Fit, Fitter, log_losses, on_the_cpu, one_pass
from l2d.training.plan import Plan
from l2d.training.problem import Problem
from l2d.training.watching import Watchers


class GivenFitter:
    """Calibrates the classifier. A network learner also trains the experts' heads on it."""

    def __init__(self, plan: Plan, problem: Problem) -> None:
        if not problem.task.n_experts:
            raise InputError("With a given classifier and no expert there is nothing to learn.")
        self._problem, self._with_heads = problem, plan.learner.trains_network
        self._scaling = self._calibrated(problem)
        self._heads: Fitter | None = None
        self.gives, self.hardware = (True, False), on_the_cpu(plan.config.threads)
        self.title = "the experts' side of a given model"
        if self._with_heads:
            from l2d.training.network_fitter import NetworkFitter

            self._heads = heads = NetworkFitter(plan, _for_heads(problem, self._scaling))
            self.gives, self.hardware, self.title = heads.gives, heads.hardware, heads.title

    def fit(self, checkpoint: Path, watchers: Watchers | None = None) -> Fit:
        heads = self._heads.fit(checkpoint, watchers) if self._heads else None
        return self._finished(self._problem, self._scaling, heads)

    def refit(self, problem: Problem, fit: Fit) -> Fit:
        scaling = self._calibrated(problem)
        heads = self._heads.refit(_for_heads(problem, scaling), fit) if self._heads else None
        return self._finished(problem, scaling, heads)

    def _rows(self, problem: Problem) -> np.ndarray:
        return problem.splits["train"] if self._with_heads else problem.learnable

    def _calibrated(self, problem: Problem) -> ClassScaling:
        rows, probs = self._rows(problem), problem.inputs.probs
        assert probs is not None
        return ClassScaling.fit(probs[rows], problem.labels[rows], problem.weights(rows))

    def _finished(self, problem: Problem, scaling: ClassScaling, heads: Fit | None) -> Fit:
        rows, probs = self._rows(problem), problem.inputs.probs
        assert probs is not None
        eta = scaling(probs[rows])
        if heads is not None:
            return replace(heads, model=GivenModel(scaling, heads.model), out_of_fold=eta)

        def mean_loss(split: str) -> float:
            some = problem.splits[split]
            losses = log_losses(scaling(probs[some]), problem.labels[some])
            return float(np.average(losses, weights=problem.weights(some)))

        row = one_pass(mean_loss("train"), mean_loss("validation"), 0.0)
        return Fit(GivenModel(scaling, None), [row], row, rows, eta)


def _for_heads(problem: Problem, scaling: ClassScaling) -> Problem:
    return problem.with_inputs(head_inputs(problem.inputs, scaling))


class AbsentFitter:
    def __init__(self, plan: Plan, problem: Problem) -> None:
        if plan.learner.trains_network or plan.experts:
            raise InputError(
                "With no --label there is no model to train and no truth to simulate an expert "
                "from. Leave out the network's settings and --expert, or add --label COL."
            )
        self._problem = problem
        self.gives, self.hardware = (True, False), on_the_cpu(plan.config.threads)
        self.title = "which expert suits which case"

    def fit(self, checkpoint: Path, watchers: Watchers | None = None) -> Fit:
        row = one_pass(0.0, 0.0, 0.0)
        return Fit(NoModel(), [row], row, self._problem.learnable)

    def refit(self, problem: Problem, fit: Fit) -> Fit:
        return Fit(NoModel(), fit.history, fit.kept, problem.learnable)
