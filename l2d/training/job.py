"""One run, from a checked plan to a finished folder."""

import os
import platform
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from l2d.core.clock import zone_of
from l2d.core.errors import InputError
from l2d.core.files import Json, StrPath
from l2d.core.parts import factory
from l2d.core.parts.metric import Metric
from l2d.core.parts.periods import check_period
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.terms import Terms
from l2d.evaluation.forecast import Forecast
from l2d.evaluation.metrics import check_names, custom_values, measured
from l2d.evaluation.outcome import Outcome, replay
from l2d.evaluation.summary import summarise
from l2d.models.scorer import Scorer
from l2d.policy.checks import Gives, check_minutes, check_promise_source, check_rule
from l2d.policy.policy import Policy
from l2d.runs import writing
from l2d.runs.folder import RunFolder, working_folder
from l2d.runs.stored import Header, Results
from l2d.training.fitter import Fit, Fitter
from l2d.training.given_fitter import AbsentFitter, GivenFitter
from l2d.training.identity import Identity
from l2d.training.lesson import Lesson, lesson_of
from l2d.training.plan import Plan
from l2d.training.problem import Problem
from l2d.training.source import Source
from l2d.training.sources import load_source
from l2d.training.terms_check import check_terms
from l2d.training.truths.account import truth_account
from l2d.training.truths.agreement import planned_for_agreement
from l2d.training.truths.labelling import labelled
from l2d.training.watching import Watchers


class Job:
    """One training run, to be run once. Making it loads and checks the data, and writes nothing."""

    scorer: Scorer  # Once it has run.

    def __init__(self, plan: Plan, settings_file: StrPath | None = None) -> None:
        _check_device(plan)
        zone_of(plan.config.timezone)
        self._first_stage = RunFolder.open(plan.config.frozen) if plan.config.frozen else None
        source = load_source(plan, self._first_stage)
        if source.inferred is not None and source.inferred.source == "agreement":
            plan = planned_for_agreement(plan)
        experts = plan.experts
        if experts is None and plan.dataset is not None and not source.loaded.experts:
            experts = [factory.create("expert", "topk", k=len(source.loaded.classes) // 2)]
        self.problem = problem = _problem(source, replace(plan, experts=experts))
        files = (plan.config.costs, plan.config.roster, settings_file)
        self._files = [str(Path(f).resolve()) for f in files if isinstance(f, str | os.PathLike)]
        self.plan = plan = replace(plan, experts=experts or [], config=_filled_in(plan, problem))
        self.identity = Identity(plan, problem, self._first_stage)
        self.fitter = _fitter(plan, problem)
        has_eta, has_q = self.fitter.gives
        # A data set's network is studied with its own q, or with the simplest baseline for it.
        wanted = plan.dataset is None or plan.config.skill == "behaviour" or plan.surrogate is None
        wanted &= problem.task.n_experts > 0 and not problem.task.by_agreement
        self._gives = Gives(has_eta, has_q, has_eta and wanted)
        for part in (plan.rule, *(plan.metrics or ()), *(plan.callbacks or ())):
            part.validate(problem.task)
        check_names(plan.metrics or ())
        check_terms(problem, plan.rule)
        check_minutes(problem.source.terms, bool(plan.config.minutes))
        check_period(plan.config.period, problem.cases.times)
        calibrates = "calibration" in problem.splits
        check_promise_source(plan.rule, problem.source_of("calibration" if calibrates else "train"))
        check_rule(plan.rule, plan.config.skill, self._gives, calibrates)

    def start(self, path: Path) -> None:
        """Make the folder, which the caller has claimed."""
        problem = self.problem
        versions = {name: version(name) for name in ("l2d", "torch", "numpy")}
        header = Header(
            key=self.identity.key,
            config=self.identity.config,
            started_in=working_folder(path),
            description=problem.source.loaded.description,
            splits={name: len(rows) for name, rows in problem.source.splits.items()},
            task=problem.task,
            hashes=self.identity.hashes,
            hardware=self.fitter.hardware,
            versions=versions | {"python": platform.python_version()},
            terms_files=self._files,
            doubts=list(problem.source.doubts),
        )
        writing.start(path, header, self._first_stage)

    def run(self, path: Path) -> None:
        """Train in a started folder, from its checkpoint if it has one, and finish it."""
        self._announce(path)
        watchers = Watchers(self.plan.callbacks or ())
        try:
            watchers.start(path, self.identity.config)
            results = self._results(self.fitter.fit(writing.checkpoint_of(path), watchers))
            writing.finish(path, results)
        except BaseException as error:
            watchers.stop()
            if isinstance(error, KeyboardInterrupt):
                log.info(f"Stopped. Continue with: l2d train --resume {path}")
            raise
        if not self.plan.learner.trains_network:
            watchers.epoch(results.history[-1], None)
        watchers.finish(results.metrics)

    def _results(self, fit: Fit) -> Results:
        problem = self.problem
        lesson = lesson_of(problem, fit, self._gives.annotators, self.plan.config)
        test = problem.held_out("test", lesson.scorer.model).within(problem.cases)
        account = {**lesson.evidence.account, "refit": self.plan.config.refit}
        account["truth"] = truth_account(problem.truths, problem.learnable, problem.checked)
        lesson = replace(lesson, evidence=replace(lesson.evidence, account=account))
        refit, learned = None, problem.splits["train"]
        if self.plan.config.refit:
            refit, learned = self._refit(fit, lesson), np.append(learned, problem.splits["test"])
        self.scorer, ids = (refit or lesson).scorer, problem.cases.ids
        terms, doubts = problem.source.loaded.terms, problem.source.doubts
        del problem, self.problem, self.fitter  # The summary of a long log needs their memory.
        metrics = self._metrics(fit, lesson.evidence, test, terms, doubts)
        # A learner with no epochs has not tried a rule on the validation cases yet.
        rates = ("system_accuracy", "classifier_accuracy", "coverage")
        validated = {f"validation_{name}": metrics["validation"][name] for name in rates}
        return Results(
            model=self.scorer.stored(),
            evidence=lesson.evidence,
            test=test,
            training_ids=[] if ids is None else ids.take(learned).names,
            history=[row | validated | row for row in fit.history],
            metrics=metrics,
            refit=refit.evidence if refit else None,
        )

    def _refit(self, fit: Fit, lesson: Lesson) -> Lesson:
        """Fit again, on the test cases too. The run's metrics come from the earlier estimates."""
        log.info("Fitting the stored model again, on the test cases too.")
        config = self.plan.config
        source = labelled(self.problem.source.for_refit(), self.plan)
        problem = _problem(source, self.plan)
        validation = lesson.evidence.validation if self.plan.learner.trains_network else None
        again = self.fitter.refit(problem, fit)
        return lesson_of(problem, again, self._gives.annotators, config, validation)

    def _announce(self, path: Path) -> None:
        problem, config, where = self.problem, self.identity.config, self.fitter.hardware
        sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in problem.source.splits.items())
        log.info(f"Data: {problem.source.loaded.description or config['dataset']}.")
        log.info(f"Cases: {sizes}.")
        if simulated := config["experts"]:
            log.info(f"Simulated experts: {'; '.join(simulated).replace(',name=none', '')}.")
        hardware = f"{where['device']} ({where['precision']})"
        log.info(f"Training {self.fitter.title} on {hardware}, in {path}")

    def _metrics(
        self, fit: Fit, evidence: Evidence, test: HeldOut, terms: Terms, doubts: Sequence[str]
    ) -> Json:
        """The summary under the run's rule, and the metrics that `compare` most often asks for."""
        config = self.plan.config
        policy = Policy(config, evidence, terms, self.plan.rule)
        gives = self._gives
        has_q = gives.expert_probs or gives.annotators or config.skill != "learned"
        usual = ["argmax", "bayes"] if gives.class_probs and has_q else ["argmax"]
        rules, metrics = {}, self._working_metrics(replay(policy, evidence.validation))
        for rule in (factory.create("rule", name) for name in usual):
            if (spec := factory.describe(rule)) != self.identity.config["rule"]:
                other = Policy(config, evidence, terms, rule)
                tested = replay(other, test)
                validation = replay(other, evidence.validation).metrics()
                results = tested.metrics() | custom_values(metrics, tested)
                results["forecast"] = Forecast(other, test).headline()
                rules[spec] = {"validation": validation, "test": results}
        return {
            "epoch": fit.kept["epoch"],
            "validation_loss": fit.kept["validation_loss"],
            "seconds": sum(epoch["seconds"] for epoch in fit.history),
            "test": summarise(policy, test, doubts, metrics=metrics),
            "validation": replay(policy, evidence.validation).metrics(),
            "rules": rules,
        }

    def _working_metrics(self, outcome: Outcome) -> list[Metric]:
        """The run's metrics that can be measured. A failing one is warned of and left out."""
        working = []
        for metric in self.plan.metrics or ():
            try:
                measured(metric, outcome)
                working.append(metric)
            except InputError as error:
                log.warning(f"{error} Then: l2d evaluate RUN --metric {factory.describe(metric)}")
        return working


def _problem(source: Source, plan: Plan) -> Problem:
    ranks_experts = plan.surrogate is None or plan.surrogate.ranks_experts
    return Problem(source, plan.experts or [], plan.config, plan.rule.price, ranks_experts)


def _filled_in(plan: Plan, problem: Problem) -> Config:
    """The config with its terms read, and with batches and epochs that suit the data's size."""
    config, cases = plan.config, len(problem.splits["train"])
    filled = problem.source.loaded.terms.spelled()
    if plan.learner.trains_network:
        batch_size = config.batch_size or int(np.clip(2 ** round(np.log2(cases / 64)), 32, 1024))
        epochs = config.epochs or int(np.clip(2_000 * batch_size // cases, 20, 100))
        filled |= {"batch_size": batch_size, "epochs": epochs}
    return config.model_copy(update=filled)


def _fitter(plan: Plan, problem: Problem) -> Fitter:
    """The plan's fitter, imported on demand, since torch and scikit-learn take seconds."""
    if not problem.task.has_model:
        return AbsentFitter(plan, problem)
    if problem.inputs.probs is not None:
        return GivenFitter(plan, problem)
    if plan.learner.trains_network:
        from l2d.training.network_fitter import NetworkFitter

        return NetworkFitter(plan, problem)
    from l2d.training.ensemble_fitter import EnsembleFitter

    return EnsembleFitter(plan, problem)


def _check_device(plan: Plan) -> None:
    if plan.config.device not in ("auto", "cpu"):
        from l2d.models.hardware import find_device

        find_device(plan.config.device)
