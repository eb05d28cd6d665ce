"""`l2d.audit`: the cases whose truth would best settle the verdict."""

from pathlib import Path
from typing import Any

import numpy as np

from l2d.api.own_log import own_log
from l2d.core import seeding
from l2d.core.errors import InputError
from l2d.core.files import StrPath
from l2d.core.progress import log
from l2d.data.splits import too_recent
from l2d.data.truths import Truths, guiding_labels
from l2d.evaluation.auditing import priority_sample, worth_of_truths
from l2d.evaluation.summary import stored_policy
from l2d.inference.columns import Columns
from l2d.runs.folder import RunFolder
from l2d.tables import spreadsheet
from l2d.tables.filled_in import check_not_filled_in
from l2d.tables.truths import CHECK, ID, LABEL, PROPENSITY, ROUND, row_checks


def audit(
    run: StrPath,
    *,
    count: int,
    out: StrPath | None = None,
    dataset: Any = None,
    reviews: Any = None,
    truths: Any = None,
) -> Columns:
    """Draw the cases whose truth would best settle a run's verdict.

    run: a finished run, or its folder.
    count: how many cases to draw.
    out: a file to write them to. With its labels filled in, `train` takes it as `truths`.
    dataset, reviews, truths: the run's own files, if they are no longer where it read them.

    Returns NumPy columns: `id`, `audit_prob` and an empty `label`, and after the first audit
    its `round`. Where a case's id is its row, a `check` tells if the log is sorted anew.

    >>> log = {"dataset": example / "double.csv", "id": "payment", "answer": "decision"}
    >>> len(l2d.audit(l2d.train(**log, reviewer="desk", learner="linear"), count=50)["id"])
    50
    """
    if count < 1:
        raise InputError(f"--count is {count}. Give the number of cases to check, such as 100.")
    folder = RunFolder.open(run)
    read, loaded, _ = own_log(folder, out, dataset=dataset, reviews=reviews, truths=truths)
    if loaded.fingerprint != folder.header.hashes.data:
        raise InputError(
            f"{read.table.name} is not the log that {folder.path} was trained on, so its test "
            "cases are others. Give that log, or train again on this one."
        )
    unknown = Truths(loaded.feedback, loaded.audit).given.labels < 0
    unknown[too_recent(loaded.cases, guiding_labels(loaded.feedback, loaded.cases.times))] = False
    if not unknown.any():
        raise InputError("Every case that the run used has its truth, so there is none to audit.")
    number = 1 if loaded.audit is None else int(loaded.audit.rounds.max()) + 1
    cases, propensities = _drawn(folder, unknown, count, number)
    if len(cases) < count:
        log.warning(f"Only {len(cases):,} cases have no truth, and all of them are drawn.")
    columns = {ID: read.names[cases], PROPENSITY: propensities.round(9)}
    columns[LABEL] = np.full(len(cases), "", object)
    if read.is_named_by_row:
        columns[CHECK] = row_checks(read.table, read.config)[read.rows[cases]]
    if number > 1:
        columns[ROUND] = np.full(len(cases), number)
    if out is not None:
        check_not_filled_in(Path(out), columns, [ROUND, CHECK])
        spreadsheet.write_columns(Path(out), columns)
    return columns


def _drawn(
    run: RunFolder, unknown: np.ndarray, count: int, number: int
) -> tuple[np.ndarray, np.ndarray]:
    """Test cases first, since the verdict rests on them. Any further truths teach.

    A run on agreement has no verdict to settle until truths have taught it, so all are alike.
    """
    rng, rest = seeding.generator(run.config["seed"], "audit", number), np.flatnonzero(unknown)
    cases, propensities = np.empty(0, np.int64), np.empty(0)
    if not run.header.task.by_agreement:
        test = run.test()
        rows, worth = test.cases.rows, worth_of_truths(stored_policy(run), test)
        if not unknown[rows].any():
            log.warning("Every test case has its truth, so these will teach and settle nothing.")
        chosen, propensities = priority_sample(worth[unknown[rows]], count, rng)
        cases, rest = rows[unknown[rows]][chosen], np.setdiff1d(rest, rows)
    more = rng.permutation(rest)[: count - len(cases)]
    shares = np.full(len(more), len(more) / max(len(rest), 1))
    return np.append(cases, more), np.append(propensities, shares)
