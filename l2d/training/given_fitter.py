"""The learner for a classifier that is given: a user's own, or a frozen first stage."""

from dataclasses import replace
from pathlib import Path

from l2d.base.errors import InputError
from l2d.models.given import GivenModel, head_inputs
from l2d.routing.scaling import ClassScaling
from l2d.training.fitter import Fit
from l2d.training.network_fitter import NetworkFitter
from l2d.training.plan import Plan
from l2d.training.problem import Problem


class GivenFitter:
    """Calibrates the classifier on the training cases, and trains the experts' heads on it."""

    def __init__(self, plan: Plan, problem: Problem) -> None:
        if not problem.task.n_experts:
            raise InputError("With a given classifier and no expert there is nothing to learn.")
        train, probs = problem.splits["train"], problem.inputs.probs
        assert probs is not None
        weights = problem.weights(train)
        self._scaling = ClassScaling.fit(probs[train], problem.labels[train], weights)
        heads = NetworkFitter(plan, problem.with_inputs(head_inputs(problem.inputs, self._scaling)))
        self._heads = heads
        self.gives, self.hardware, self.title = heads.gives, heads.hardware, heads.title

    def fit(self, checkpoint: Path) -> Fit:
        fit = self._heads.fit(checkpoint)
        return replace(fit, model=GivenModel(self._scaling, fit.model))
