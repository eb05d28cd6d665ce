"""A later log, read as a run's own was, for `evaluate` and `monitor`."""

from dataclasses import dataclass, replace
from typing import Any, Self

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import Cases
from l2d.data.feedback import Feedback
from l2d.data.heldout import Evidence
from l2d.data.terms import Terms
from l2d.models.encoder import TableEncoder
from l2d.models.scorer import Scorer
from l2d.runs.folder import RunFolder
from l2d.tables.log import Log


@dataclass(frozen=True, eq=False)
class NewLog:
    """`evidence` is the run's with any new reviewers, and `feedback` numbers experts as it does."""

    log: Log
    cases: Cases
    feedback: Feedback
    evidence: Evidence
    scorer: Scorer
    reader: TableEncoder

    @classmethod
    def read(
        cls,
        run: RunFolder,
        config: Config,
        terms: Terms,
        dataset: Any,
        reviews: Any,
        kind: type[Log] = Log,
    ) -> Self:
        if config.reviews is not None and reviews is None:
            raise InputError("This run's answers came in a separate file. Add --reviews FILE.")
        scorer, task = Scorer.load(run, config), run.header.task
        reader = scorer.reader
        assert isinstance(reader, TableEncoder)
        changes = {"dataset": dataset, "reviews": reviews, "split": None}
        read = kind(config.model_copy(update=changes), task.classes, reader.commas)
        cases = read.cases(replace(reader.schema, terms=terms))
        evidence = run.model_evidence().joined_by(read.experts)
        if new := evidence.task.experts[task.n_experts :]:
            log.warning(
                f"The run does not know {listing(new)}, and takes them for average reviewers."
            )
        answers = read.feedback.answers.within(
            evidence.positions(read.experts), evidence.task.n_experts
        )
        return cls(read, cases, replace(read.feedback, answers=answers), evidence, scorer, reader)


def learned_ids(run: RunFolder, evidence: Evidence) -> set[str]:
    """Those of the cases that the run was fitted or tuned on."""
    used = set(run.training_ids())
    for held in (evidence.validation, evidence.calibration):
        used.update(held.cases.ids.names if held and held.cases.ids else ())
    return {name for name in used if not name.startswith("(row ")}
