"""One run, from a checked plan to a finished folder."""

import json
import os
import platform
import re
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from l2d.base import seeding
from l2d.base.errors import InputError
from l2d.base.progress import log
from l2d.evaluation.cases import Cases, Evidence
from l2d.evaluation.summary import doubts, summarise
from l2d.models.hardware import Hardware, find_device
from l2d.models.network import Network, as_tensor
from l2d.parts import factory
from l2d.routing.policy import check_rule
from l2d.runs import heldout, layout, writing
from l2d.runs.policy import headline, policy_of
from l2d.runs.run import Run, load_run
from l2d.settings import specs
from l2d.settings.config import HARDWARE, Config
from l2d.tables.costs import read_costs
from l2d.training.batches import resident_inputs
from l2d.training.checkpoint import serialised
from l2d.training.loop import History, Trainer, best_epoch
from l2d.training.plan import Plan, recorded, source_hashes
from l2d.training.problem import Problem, digest
from l2d.training.sources import load_source


class Job:
    """Making one loads the data and refuses whatever cannot work. It writes nothing."""

    def __init__(self, plan: Plan) -> None:
        find_device(plan.config.device)
        self.first_stage = load_run(plan.config.frozen) if plan.config.frozen else None
        source = load_source(plan, self.first_stage)
        experts = plan.experts
        if experts is None:
            simulate = plan.dataset is not None and not source.data.experts
            experts = [factory.create("expert", "topk", k=len(source.data.classes) // 2)] * simulate
        self.problem = problem = Problem(source, experts, plan.config)
        self.plan = plan = replace(plan, experts=experts, config=_filled_in(plan, problem))
        self.config = recorded(plan)
        self._validate()
        self.hardware = Hardware.choose(plan.config, images=len(problem.task.input_shape) == 3)
        with self.hardware.in_use():
            self.hardware.seed(seeding.torch_seed(plan.config.seed, "weights"))
            given = source.own_labels is not None
            # A loss may have parameters, which the seed must draw and this run alone must train.
            loss = factory.afresh(plan.surrogate, plan.surrogate is plan.config.surrogate)
            self.network = Network(plan.backbone, loss, problem.task, given)
            self.network.cpu().check(as_tensor(problem.data.inputs[problem.splits["train"][:2]]))
        test, answers = problem.splits["test"], problem.answers
        self.hashes: dict[str, Any] = {
            "data": source.fingerprint,
            "answers": digest(answers.case, answers.expert, answers.said),
            "test_cases": digest(source.fingerprint, test),
            "test_answers": digest(answers.of(test).dense()),
            "first_stage": source.recipe.get("first_stage"),
            "source": source_hashes(plan),
        }
        # Settings at their default are left out, so that a new setting outdates no finished run.
        unset = Config().model_dump(mode="json") | {
            k: self.config[k] for k in (*HARDWARE, "preset")
        }
        settings = {name: value for name, value in self.config.items() if value != unset[name]}
        self.key = digest(json.dumps([settings, self.hashes], sort_keys=True))

    def folder(self, runs: Path, number: int) -> Path:
        """The folder of this run, or of its `number`th repeat."""
        dataset, surrogate = self.config["dataset"], specs.parse(self.config["surrogate"]).name
        dataset = specs.parse(dataset).name if self.plan.dataset else Path(dataset).stem
        words = [
            re.sub(r"\W+", "_", w.split(":")[-1]).strip("_")[:40] for w in (dataset, surrogate)
        ]
        name = "-".join([*words, f"s{self.config['seed']}", self.key[:8]])
        return runs / (name if number == 1 else f"{name}-{number}")

    def start(self, path: Path) -> None:
        """Make the folder, which the caller has claimed."""
        problem = self.problem
        header = {
            "key": self.key,
            "config": self.config,
            "started_in": os.path.relpath(Path.cwd(), path.resolve()),
            "description": problem.data.description,
            "splits": {name: len(rows) for name, rows in problem.splits.items()},
            "task": asdict(problem.task),
            "recipe": problem.source.recipe,
            "hashes": self.hashes,
            "hardware": self.hardware.summary(),
            "versions": {
                "l2d": version("l2d"),
                "python": platform.python_version(),
                "torch": torch.__version__,
                "numpy": np.__version__,
            },
        }
        writing.start(path, header, self.first_stage)

    def run(self, path: Path) -> Run:
        """Train in a started folder, from its checkpoint if it has one, and finish it."""
        self._announce(path)
        with self.hardware.in_use():
            trainer = Trainer(self.network, self.problem, self.plan.config, self.hardware)
            try:
                history = trainer.fit(path / layout.CHECKPOINT)
            except KeyboardInterrupt:
                log.info(f"Stopped. Continue with: l2d train --resume {path}")
                raise
            evidence = self._evidence()
        ids, train = self.problem.data.ids, self.problem.splits["train"]
        files = {
            layout.WEIGHTS: serialised(self.network.state_dict()),
            **heldout.pack(evidence, [] if ids is None else list(map(str, ids[train]))),
            layout.HISTORY: writing.as_json(history),
            layout.METRICS: writing.as_json(self._metrics(evidence, history)),
        }
        return writing.finish(path, files)

    def _validate(self) -> None:
        plan, task = self.plan, self.problem.task
        for part in (plan.surrogate, plan.backbone, plan.rule):
            part.validate(task)
        if task.missing_answers and not plan.surrogate.takes_missing_answers:
            raise InputError(
                f"Not every expert answered every case, and the surrogate "
                f"{self.config['surrogate']} takes no missing answers. "
                "Use one that does, such as lova or separate."
            )
        given = self.problem.source.own_labels is not None
        if given and not task.n_experts:
            raise InputError("With a given classifier and no expert there is nothing to learn.")
        gives = (given or plan.surrogate.gives_class_probs, plan.surrogate.gives_expert_probs)
        check_rule(plan.rule, plan.config.skill, gives, "calibration" in self.problem.splits)
        if plan.config.augment != "none" and len(task.input_shape) != 3:
            raise InputError("Only images can be augmented. Add --set augment=none.")

    def _announce(self, path: Path) -> None:
        problem, where = self.problem, self.hardware.summary()
        sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in problem.splits.items())
        log.info(f"Data: {problem.data.description or self.config['dataset']}.")
        log.info(f"Cases: {sizes}.")
        if simulated := self.config["experts"]:
            log.info(f"Simulated experts: {'; '.join(simulated).replace(',name=none', '')}.")
        log.info(
            f"Training {self.config['backbone']} with {self.config['surrogate']} "
            f"on {where['device']} ({where['precision']}), in {path}"
        )

    def _evidence(self) -> Evidence:
        """Score the held-out cases in fp32, as `predict` will on any machine."""
        problem, splits = self.problem, {}
        inputs = resident_inputs(problem.data, self.hardware.device)
        for name, rows in problem.splits.items():
            if name != "train":
                own = problem.source.own_labels
                estimates = self.network.estimate(inputs[rows], None if own is None else own[rows])
                answers = problem.answers.of(rows).dense()
                splits[name] = Cases.of(problem.data, rows, answers, estimates)
        return Evidence(problem.task, problem.confusion, splits)

    def _metrics(self, evidence: Evidence, history: History) -> dict[str, Any]:
        """The summary under the run's rule, and the figures that `compare` most often asks for."""
        policy = policy_of(self.config, evidence, self.plan.rule)
        kept = best_epoch(history) if self.config["keep"] == "best" else history[-1]
        validation = policy.outcome(evidence.splits["validation"]).figures()
        usual = ["argmax"] + ["bayes"] * (evidence.splits["test"].estimates.class_probs is not None)
        if self.config["skill"] == "learned" and not self.plan.surrogate.gives_expert_probs:
            usual = ["argmax"]
        rules = {factory.describe(rule := factory.create("rule", name)): rule for name in usual}
        return {
            "epoch": kept["epoch"],
            "validation_loss": kept["validation_loss"],
            "seconds": sum(epoch["seconds"] for epoch in history),
            "test": summarise(policy, evidence.splits["test"], doubts(self.problem.source.recipe)),
            "validation": validation,
            "rules": {
                spec: headline(policy_of(self.config, evidence, rule))
                for spec, rule in rules.items()
                if spec != self.config["rule"]
            },
        }


def _filled_in(plan: Plan, problem: Problem) -> Config:
    """The config with its costs read, and with batches and epochs that suit the data's size."""
    config, cases = plan.config, len(problem.splits["train"])
    batch_size = config.batch_size or int(np.clip(2 ** round(np.log2(cases / 64)), 32, 1024))
    epochs = config.epochs or int(np.clip(2_000 * batch_size // cases, 20, 100))
    costs = (
        None if config.costs is None else read_costs(config.costs, problem.task.classes).tolist()
    )
    return config.model_copy(update={"batch_size": batch_size, "epochs": epochs, "costs": costs})
