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
    """Decide new cases: a table's path, a data frame, or an array for a run that is not a table's.

    Returns the queue as NumPy columns with a row for each case, and writes it to `out` if given.
    `reviews` holds labelled answers from which new reviewers join. `settings` are as in `evaluate`.
    The share `explore` goes to random experts, and the share `audit` is marked for an audit.
    `answers` are those that the cases have got already: `prediction` then combines them with the
    model, and `expert` is whom to ask next. `explain` adds each case's gain and a reason.
    `with_inputs` copies the table's own columns into the queue, which makes it next week's log.
    """
    folder = RunFolder.open(run)
    if out is not None:
        check_output(
            Path(out), [cases, roster, costs, reviews, answers, *folder.files], spreadsheet.FORMATS
        )
    for warning in folder.metrics["test"]["warnings"]:
        log.warning(f"From training: {warning}")
    terms = {"rule": rule, "roster": roster, "costs": costs, "reviews": reviews}
    predictor = Predictor.load(folder, settings, **terms, explore=explore, audit=audit)
    if rule is not None and predictor.policy.rule.promise is not None:
        _warn_if_refuted(predictor.policy, folder)
    queue = predictor.predict(cases, answers, explain, with_inputs)
    if out is not None:
        spreadsheet.write_columns(Path(out), queue)
    return queue


def _warn_if_refuted(policy: Policy, run: RunFolder) -> None:
    """Training tested only the promise of the run's own rule."""
    promise = check_promise(stored_policy(run, policy.rule), run.test())
    if promise is not None and promise.refuted:
        log.warning(promise.sentence)
