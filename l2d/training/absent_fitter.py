"""The learner of a run with no model of its own, where only the experts' side is learned."""

from pathlib import Path

from l2d.core.errors import InputError
from l2d.models.absent import NoModel
from l2d.training.fitter import Fit, on_the_cpu, one_pass
from l2d.training.plan import Plan
from l2d.training.problem import Problem
from l2d.training.watching import Watchers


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
