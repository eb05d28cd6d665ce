"""A later log, read as a run's own was, for `evaluate` and `monitor`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from l2d.core import progress
from l2d.core.errors import InputError
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates, Inputs
from l2d.data.feedback import Feedback, Propensities
from l2d.data.propensities import fit_propensities, guess_of, traits_of
from l2d.inference.predictor import Predictor
from l2d.models import drift
from l2d.models.encoder import TableEncoder
from l2d.runs.folder import RunFolder
from l2d.tables.corrected import marked_checks
from l2d.tables.log import Log

_COMPARED = 3  # Columns, and at least so many cases.


@dataclass(frozen=True, eq=False)
class NewLog:
    """`predictor` knows the log's new reviewers too, and `feedback` numbers experts as it does."""

    log: Log
    cases: Cases
    feedback: Feedback
    predictor: Predictor
    encoder: TableEncoder

    @classmethod
    def read(
        cls,
        predictor: Predictor,
        dataset: Any,
        reviews: Any,
        kind: type[Log] = Log,
        truths: Any = None,
    ) -> Self:
        policy, encoder = predictor.policy, predictor.scorer.reader
        if not (policy.config.replies and isinstance(encoder, TableEncoder)):
            raise InputError(
                "This run was not trained on a review log, and reads none. Give one that was "
                "trained with --answer or --outcome."
            )
        if policy.config.reviews is not None and reviews is None:
            raise InputError("This run's answers came in a separate file. Add --reviews FILE.")
        changes = {"dataset": dataset, "reviews": reviews, "truths": truths, "split": None}
        config = policy.config.model_copy(update=changes)
        log = kind(config, policy.task.classes, encoder.schema.marks)
        cases, predictor = log.cases(encoder.schema, policy.terms), predictor.joined_by(log.experts)
        log.warnings += marked_checks(log)
        for warning in drift.new_values(encoder.features, encoder.profiles, cases).values():
            progress.log.warning(warning)
        team = predictor.policy.evidence
        answers = log.feedback.answers.within(team.positions(log.experts), team.task.n_experts)
        return cls(log, cases, replace(log.feedback, answers=answers), predictor, encoder)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, cases=self.cases.take(rows), feedback=self.feedback.take(rows))

    def scored(self) -> tuple[Estimates, Inputs]:
        """The estimates, and the encoded inputs that they came from."""
        scorer = self.predictor.scorer
        inputs = scorer.inputs(self.cases, self.predictor.policy.evidence)
        return scorer.model.estimates(inputs), inputs

    def propensities(
        self, feedback: Feedback, estimates: Estimates, inputs: Inputs
    ) -> Propensities:
        guess = guess_of(estimates, self.predictor.policy.task.n_answers)
        traits = traits_of(self.cases, inputs.features, estimates)
        return fit_propensities(traits, feedback, self.cases.units, guess)


def seen_by(run: RunFolder, cases: Cases, tested: bool = False) -> np.ndarray:
    """Which cases a run was fitted or tuned on, or with `tested` had in its log at all.

    It goes by ids. One that comes again after that log's end is a customer's next case.
    """
    if cases.ids is None:
        return np.zeros(len(cases), bool)
    if _names_other_cases(own := run.test().cases, cases):
        return np.zeros(len(cases), bool)
    used, evidence = set(run.training_ids()), run.model_evidence()
    for held in (evidence.validation, evidence.calibration):
        used.update(held.cases.ids.names if held and held.cases.ids else ())
    used.update(own.ids.names if tested and own.ids else ())
    seen = np.array([name in used and not name.startswith("(row ") for name in cases.ids.names])
    ours, theirs = cases.times, own.log_times
    if ours is None or theirs is None or not len(theirs) or ours.dtype.kind != theirs.dtype.kind:
        return seen[cases.ids.codes]
    return seen[cases.ids.codes] & (ours <= theirs.max())


def _names_other_cases(own: Cases, new: Cases) -> bool:
    """Whether the ids of a run's test cases come with other numbers, as when each export counts
    from 1."""
    names = [name for name in own.numbers if name in new.numbers][:_COMPARED]
    if own.ids is None or new.ids is None or not names:
        return False

    def rows(cases: Cases, ids: np.ndarray) -> list[tuple[Any, ...]]:
        columns = (np.nan_to_num(cases.numbers[name]).astype(np.float32).tolist() for name in names)
        return list(zip(ids.tolist(), *columns, strict=True))

    known, ids = set(rows(own, own.ids.values())), set(own.ids.names)
    again = [row in known for row in rows(new, new.ids.values()) if row[0] in ids]
    return len(again) >= _COMPARED and sum(again) < 0.1 * len(again)
