"""`l2d.predict`: who gets each new case."""

from pathlib import Path
from typing import Any

from l2d.api.trained import Trained, changed_config
from l2d.base.files import StrPath
from l2d.base.progress import log
from l2d.routing.columns import Columns
from l2d.runs.folder import RunFolder, source_files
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
    **settings: Any,
) -> Columns:
    """Decide new cases: a table's path, a data frame, or an array for a run that is not a table's.

    Returns the queue as NumPy columns with a row for each case, and writes it to `out` if given.
    `reviews` holds labelled answers from which new reviewers join. `settings` are as in `evaluate`.
    """
    folder = RunFolder.open(run)
    if out is not None:
        own = source_files(folder.path, folder.header).values()
        spreadsheet.check_output(Path(out), [cases, roster, costs, reviews, *own])
    config = changed_config(folder, settings)
    for warning in folder.metrics["test"]["warnings"]:
        log.warning(f"From training: {warning}")
    trained = Trained.load(folder, config).with_reviews(reviews)
    queue = trained.decide(trained.policy(rule, roster, costs), trained.read(cases))
    if out is not None:
        spreadsheet.write_columns(Path(out), queue)
    return queue
