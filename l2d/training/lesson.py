"""From a learner's fit to all that deciding needs: the scorer, and the evidence for a policy."""

from dataclasses import dataclass, replace

import numpy as np

from l2d.core.files import Json
from l2d.core.settings.config import Config
from l2d.data.estimates import Estimates
from l2d.data.heldout import Evidence, HeldOut
from l2d.models.model import Model
from l2d.models.scorer import Scorer
from l2d.models.shifts import ShiftedModel, Shifts
from l2d.training.durations import fit_durations
from l2d.training.fitter import Fit
from l2d.training.prices import fit_prices
from l2d.training.problem import Problem


@dataclass(frozen=True, eq=False)
class Lesson:
    """What a run keeps of a fit: the scorer of new cases, and the evidence for a policy."""

    scorer: Scorer
    evidence: Evidence


def lesson_of(
    problem: Problem,
    fit: Fit,
    with_annotators: bool,
    config: Config,
    validation: HeldOut | None = None,
) -> Lesson:
    """A fit's scorer and evidence. `validation` has estimates from before a refit saw them."""
    model, annotators, shifts = fit.model, None, Shifts(problem.task.n_experts)
    account: Json = {"learner": fit.chosen, "behaviour": None}
    if with_annotators:
        # It brings SciPy, which the reading of a log should not wait for.
        from l2d.training.annotators.fitting import AnnotatorFitter

        learned = AnnotatorFitter(problem, fit, config.seed).fit(config.threads)
        annotators, account["behaviour"] = learned.annotators, learned.account
        shifts = learned.shifts
    prices = fit_prices(problem, fit.rows)
    timed = np.flatnonzero(np.bincount(np.append(fit.rows, problem.source.splits["train"])))
    durations = fit_durations(problem, timed)
    if shifts.steps or shifts.slopes or prices or durations:
        model = ShiftedModel(model, shifts, prices, durations)
    validation = validation or _validation(problem, fit, model)
    calibrates = "calibration" in problem.splits
    evidence = Evidence(
        task=problem.task,
        counts=problem.counts(fit.rows),
        validation=validation,
        calibration=problem.held_out("calibration", model) if calibrates else None,
        annotators=annotators,
        account=account,
    )
    return Lesson(Scorer(problem.source.encoder, model), evidence)


def _validation(problem: Problem, fit: Fit, model: Model) -> HeldOut:
    """The validation cases, with out-of-fold estimates for those that the model learned from."""
    held = problem.held_out("validation", model)
    seen = np.isin(held.cases.rows, fit.rows)
    if fit.out_of_fold is None or held.estimates.expert_probs is not None or not seen.any():
        return held
    eta = held.estimates.values.copy()
    eta[seen] = fit.out_of_fold[np.searchsorted(fit.rows, held.cases.rows[seen])]
    out_of_fold = Estimates.of_classes(eta)
    estimates = replace(held.estimates, scores=out_of_fold.scores, values=eta, class_probs=eta)
    return replace(held, estimates=estimates)
