"""From a problem and its fitted classifier to the annotator model of its experts."""

from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from l2d.core import seeding
from l2d.core.parts import skill
from l2d.core.parts.annotators import AnnotatorModel, ease, sigmoid
from l2d.data.feedback import Answers
from l2d.data.splits import folds_of
from l2d.evaluation.specialities import specialities
from l2d.models.ensemble import flat
from l2d.models.shifts import Shifts
from l2d.training.annotators.choosing import Chosen, choose_half_life, choose_terms, fit_all
from l2d.training.annotators.record import Record
from l2d.training.annotators.regression import Fitted, is_sparse
from l2d.training.annotators.replies import best_softening, with_confidence, with_hints
from l2d.training.fitter import Fit
from l2d.training.problem import Problem

_FOLDS = 4
_MOST_ANSWERS, _MOST_CELLS = 60_000, 8_000_000


@dataclass(frozen=True, eq=False)
class Learned:
    """A fitted annotator model. `account` says what it depends on, and each expert's strengths."""

    annotators: AnnotatorModel
    shifts: Shifts
    account: dict[str, Any]


class AnnotatorFitter:
    """Fits the annotator model to the answers on the classifier's own training cases."""

    def __init__(self, problem: Problem, fit: Fit, seed: int) -> None:
        self._problem, self._rows, self._eta = problem, fit.rows, fit.out_of_fold
        (self._answers, weights), self._labels = problem.record(fit.rows), problem.labels[fit.rows]
        self._rng = seeding.generator(seed, "behaviour")
        self._fold = folds_of(problem.cases.units[fit.rows], self._labels, _FOLDS, self._rng)
        self._weights = np.ones(len(fit.rows))
        if weights is not None and weights.any():
            self._weights = weights / weights[weights > 0].mean()
        self._ages = np.zeros(len(fit.rows))
        if (times := problem.cases.times) is not None:
            ages = times[fit.rows].max() - times[fit.rows]
            self._ages = ages / np.timedelta64(1, "D") if times.dtype.kind == "M" else ages

    def fit(self, threads: int | None) -> Learned:
        threads = threads or joblib.cpu_count()
        with threadpool_limits(1):  # The products are small, and many.
            record = self._record()
            chosen = choose_terms(record, threads)
            if (half_life := choose_half_life(record, chosen.logits)) is not None:
                record = record.decayed(half_life)
                chosen = choose_terms(record, threads)
            fitted = fit_all(record, chosen.recipe)
            cautious = replace(fitted, levels=fitted.levels - skill.luck(*record.totals)[:, None])
            annotators = self._annotators(cautious, self._answers, half_life)
            softening = self._softening(chosen, half_life)
        annotators = with_hints(annotators, self._answers, record, chosen.logits)
        annotators = replace(annotators, softening=np.array(softening))
        account = self._account(record, chosen, half_life, softening)
        return Learned(annotators, fitted.shifts, account)

    def _record(self) -> Record:
        answers, task = self._answers.decided(), self._problem.task
        features = self._problem.inputs.features
        features = features if features.ndim == 2 else np.empty((len(features), 0))  # No pixels.
        width = features.shape[1] // (4 if is_sparse(features) else 1)
        most = min(_MOST_ANSWERS, _MOST_CELLS // max(width, 1))
        # Where answers are too many, each expert keeps a like number, so a rare one loses none.
        turn = replace(answers, case=answers.expert).ranks(self._rng.random(len(answers)))
        kept = np.argsort(turn, kind="stable")[:most]
        answers = answers.where(kept[np.lexsort((answers.case[kept], answers.expert[kept]))])
        case = answers.case
        labels, weights = self._labels[case], self._weights[case]
        return Record(
            features=flat(features[self._rows[case]]),
            case=case,
            expert=answers.expert.astype(np.int64),
            label=labels,
            right=answers.right(self._labels),
            ease=np.zeros((len(case), 2)) if self._eta is None else ease(self._eta[case, labels]),
            weights=weights * weights.sum() / max(weights @ weights, 1e-300),
            ages=self._ages[case],
            fold=self._fold[case],
            n_experts=task.n_experts,
            n_classes=task.n_answers,
        )

    def _annotators(
        self, fitted: Fitted, answers: Answers, half_life: float | None
    ) -> AnnotatorModel:
        weights = self._weights * 0.5 ** (self._ages / (half_life or np.inf))
        counts = answers.counts(self._labels, self._problem.task.n_answers, weights[answers.case])
        annotators = AnnotatorModel.from_counts(counts)
        annotators = with_confidence(annotators, answers.decided(), self._labels)
        return replace(annotators, accuracy=sigmoid(fitted.levels), hardness=fitted.hardness)

    def _softening(self, chosen: Chosen, half_life: float | None) -> list[float]:
        """The tempering power for 1, 2, 3 and all of a case's answers; 1 with no out-of-fold η."""
        if self._eta is None or not chosen.folds:
            return [1.0]
        answers, rows = self._answers, np.arange(len(self._rows))[:: 1 + len(self._rows) // 20_000]
        features = self._problem.inputs.features[self._rows[rows]]
        models = {}
        for fold, fitted in chosen.folds.items():
            others = answers.where(self._fold[answers.case] != fold)
            models[fold] = self._annotators(fitted, others, half_life), fitted.shifts(features)
        answers, folds, labels = answers.of(rows).decided(), self._fold[rows], self._labels[rows]
        most = int(np.bincount(answers.case).max(initial=1))
        counts = [*range(1, min(most, 4)), most]
        some = (answers.at_most(count, self._rng) for count in counts)
        eta, weights = self._eta[rows], self._weights[rows]
        return [best_softening(models, folds, eta, each, labels, weights) for each in some]

    def _account(
        self, record: Record, chosen: Chosen, half_life: float | None, softening: list[float]
    ) -> dict[str, Any]:
        recipe, problem = chosen.recipe, self._problem
        by_inputs = recipe.steps or recipe.shared is not None or recipe.own is not None
        terms = {"class": True, "hardness": recipe.hardness, "inputs": by_inputs, "time": half_life}
        task, cases = problem.task, problem.source.described.take(self._rows[record.case])
        found = specialities(task, cases, record.expert, record.label, record.right, record.weights)
        return {
            "depends_on": [name for name, used in terms.items() if used],
            "half_life": half_life,
            "softening": softening,
            "experts": found,
        }
