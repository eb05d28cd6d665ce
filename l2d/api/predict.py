"""`l2d.predict`: who gets each new case."""

from pathlib import Path
from typing import Any

from l2d.core.files import StrPath, check_output
from l2d.core.progress import log
from l2d.evaluation.promise import check_promise
from l2d.evaluation.summary import stored_policy
from l2d.inference.columns import Columns
from l2d.inference.predictor import Predictor
from l2d.policy.policy import Policy
from l2d.runs.folder import RunFolder
from l2d.tables import spreadsheet
from l2d.tables.filled_in import check_not_filled_in
from l2d.tables.roles import QUEUE

_INFERRED = "Note: the run learned from inferred labels, and the confidences rest on those."
_AGREEMENT = (
    "Note: the run learned with no truth, so a confidence is one of agreeing with the team."
)


def predict(
    run: StrPath,
    cases: Any,
    *,
    out: StrPath | None = None,
    rule: Any = None,
    roster: Any = None,
    costs: Any = None,
    reviews: Any = None,
    explore: float | None = None,
    audit: float | None = None,
    answers: Any = None,
    explain: bool = False,
    with_inputs: bool = False,
    **settings: Any,
) -> Columns:
    """Decide who gets each new case.

    run: a finished run, or its folder.
    cases: a table's path or a data frame, or an array for a run that was trained on arrays.
    out: a file to write the queue to. One that somebody has filled in is not replaced.
    rule, roster, costs: stand in for the run's own.
    reviews: labelled answers, from which new reviewers join.
    explore, audit: the shares of cases that go to random experts, and that are marked for an audit.
    answers: those that are in. `prediction` is then the label so far, and `expert` who is next.
    explain: add each case's gain and a reason.
    with_inputs: copy the table's own columns into the queue, which makes it next week's log.
    settings: as in `evaluate`. With `period`, each period of the cases' times has the capacities.

    Returns the queue as NumPy columns, with a row for each case.

    >>> len(l2d.predict(run, example / "tomorrow.csv", rule="budget:0.2")["expert"].nonzero()[0])
    20
    """
    folder = RunFolder.open(run)
    if out is not None:
        inputs = [cases, roster, costs, reviews, answers, *folder.files]
        check_output(Path(out), inputs, spreadsheet.FORMATS)
    for warning in folder.metrics["test"]["warnings"]:
        log.warning(f"From training: {warning}")
    if folder.model_evidence().validation.feedback.source != "given":
        log.info(_AGREEMENT if folder.header.task.by_agreement else _INFERRED)
    terms = {"rule": rule, "roster": roster, "costs": costs, "reviews": reviews}
    predictor = Predictor.load(folder, settings, **terms, explore=explore, audit=audit)
    if rule is not None and predictor.policy.rule.promise is not None:
        _warn_if_refuted(predictor.policy, folder)
    queue = predictor.predict(
        cases, answers, explain, with_inputs, settings.get("period") is not None
    )
    if out is not None:
        check_not_filled_in(Path(out), queue, _own_columns(predictor))
        spreadsheet.write_columns(Path(out), queue)
    return queue


def _own_columns(predictor: Predictor) -> list[str]:
    """Those that a queue has from some flag or from its cases, and nobody fills in."""
    schema, terms, config = predictor.schema, predictor.policy.terms, predictor.policy.config
    read = [*schema.number_columns(terms), *schema.word_columns(terms)]
    roles = filter(None, [config.id, config.time, config.weight])
    return [*QUEUE, "asked_prob", "audit_prob", *read, *roles]


def _warn_if_refuted(policy: Policy, run: RunFolder) -> None:
    """Warn if the test cases refute this rule's promise. Training tested only the run's own."""
    promise = check_promise(stored_policy(run, policy.rule), run.test())
    if promise is not None and promise.refuted:
        log.warning(promise.sentence)
