"""The learner that trains a backbone with a surrogate."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from l2d.core import seeding
from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.models.hardware import Hardware, memory_advice
from l2d.models.network import Network, as_tensor
from l2d.models.network_model import NetworkModel
from l2d.training.fitter import Fit
from l2d.training.loop import Trainer, best_epoch
from l2d.training.optimizers import Optimizer
from l2d.training.plan import Plan
from l2d.training.problem import Problem
from l2d.training.watching import Watchers

# Below so many products in a step, threads wait for each other longer than they work.
# On images they are counted as if each weight met each pixel, and are spread over more layers.
_SMALL_STEP, _SMALL_STEP_ON_IMAGES = 20_000_000, 500_000_000
# From so many numbers in a batch, threads pay in gathering and standardising it.
_LARGE_BATCH = 150_000


class NetworkFitter:
    """Trains a backbone with a surrogate. Beside a given classifier, only the experts' scores."""

    def __init__(self, plan: Plan, problem: Problem) -> None:
        assert plan.surrogate is not None and plan.backbone is not None
        self.problem, self._plan, self._config = problem, plan, plan.config
        task, surrogate = problem.task, plan.surrogate
        self.title = f"{factory.describe(plan.backbone)} with {factory.describe(surrogate)}"
        given, images = problem.inputs.probs is not None, len(task.input_shape) == 3
        self.gives = (given or surrogate.gives_class_probs, surrogate.gives_expert_probs)
        surrogate.validate(task)
        plan.backbone.validate(task)
        if task.missing_answers and not surrogate.takes_missing_answers:
            raise InputError(
                f"Not every expert answered every case, and the surrogate "
                f"{factory.describe(surrogate)} takes no missing answers. "
                "Use one that does, such as lova or separate."
            )
        if plan.config.augment != "none" and not images:
            raise InputError("Only images can be augmented. Add --set augment=none.")
        self._machine = Hardware.choose(plan.config, images)
        with self._machine.in_use():
            self._machine.seed(seeding.torch_seed(plan.config.seed, "weights"))
            # A loss may have parameters, which the seed must draw and this run alone must train.
            loss = factory.afresh(surrogate, surrogate is plan.config.surrogate)
            self._network = Network(
                plan.backbone, loss, task, given, batch_size=plan.config.batch_size
            )
            features, train = problem.inputs.features, problem.splits["train"]
            if plan.backbone.takes_pixels:
                self._network.fit_pixels(as_tensor(features[train[:: 1 + len(train) // 32]]))
            self._network.cpu().check(as_tensor(features[train[:2]]))
        Optimizer(self._network, plan.config, torch.device("meta"))  # Refuses a bad spec now.
        if plan.config.threads is None and self._is_small(task.input_shape):
            self._machine = replace(self._machine, threads=1)
        self.hardware = self._machine.summary()

    def _is_small(self, shape: Sequence[int]) -> bool:
        cases = self._config.batch_size or 1
        work = cases * sum(p.numel() for p in self._network.parameters())
        if len(shape) == 3:
            return work * shape[1] * shape[2] < _SMALL_STEP_ON_IMAGES
        return len(shape) == 1 and work < _SMALL_STEP and cases * shape[0] < _LARGE_BATCH

    def trainer(self, **hardware: Any) -> Trainer:
        """The training loop of this run. `hardware` changes what was chosen for it."""
        machine = replace(self._machine, **hardware)
        return Trainer(self._network, self.problem, self._config, machine)

    def fit(self, checkpoint: Path, watchers: Watchers | None = None) -> Fit:
        size = self._config.batch_size
        fix = f"Train with a --batch-size below {size}, smaller inputs or a smaller backbone."
        with self._machine.in_use(), memory_advice(fix):
            history = self.trainer().fit(checkpoint, watchers)
        kept = best_epoch(history) if self._config.keep == "best" else history[-1]
        return Fit(NetworkModel(self._network), history, kept, self.problem.splits["train"])

    def refit(self, problem: Problem, fit: Fit) -> Fit:
        """Train again on all cases, for as many epochs as were best. None is left to stop by."""
        fixed = {"epochs": fit.kept["epoch"], "keep": "last", "patience": None}
        plan = replace(self._plan, config=self._config.model_copy(update=fixed))
        with tempfile.TemporaryDirectory() as scratch:
            return NetworkFitter(plan, problem).fit(Path(scratch, "checkpoint"))
