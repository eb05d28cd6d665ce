"""`l2d.labels`: each case's label, and how sure it is."""

from pathlib import Path
from typing import Any

import numpy as np

from l2d.api.own_log import own_log
from l2d.core.files import StrPath
from l2d.core.parts import factory
from l2d.core.parts.task import Task
from l2d.core.progress import log
from l2d.data.truths import Truths, is_agreement, one_answer
from l2d.inference.columns import Columns
from l2d.runs.folder import RunFolder
from l2d.tables import spreadsheet
from l2d.tables.filled_in import check_not_filled_in
from l2d.tables.truths import ID, INFERRED, LABEL, SOURCE
from l2d.training.truths.inference import Crowd


def labels(
    run: StrPath,
    *,
    out: StrPath | None = None,
    dataset: Any = None,
    reviews: Any = None,
    truths: Any = None,
) -> Columns:
    """Label each case of a run's log, from all of its answers, inputs and truths.

    run: a finished run, or its folder.
    out: a file to write the labels to.
    dataset, reviews, truths: stand in for the files that the run read.

    Returns NumPy columns in the log's order: `id`, `label`, its `confidence`, and its `source`,
    which is given or inferred.

    >>> set(l2d.labels(run)["source"])
    {'given'}
    """
    folder = RunFolder.open(run)
    read, loaded, scorer = own_log(folder, out, dataset=dataset, reviews=reviews, truths=truths)
    feedback, rows = Truths(loaded.feedback, loaded.audit).given, np.arange(len(loaded.cases))
    label, known = feedback.labels, feedback.labels >= 0
    confidence = np.ones(len(rows))
    if not known.all():
        inputs = scorer.inputs(loaded.cases, folder.model_evidence())
        learner = factory.recreate("learner", folder.config["learner"] or "network")
        task = Task(classes=loaded.classes, experts=loaded.recorded)
        crowd = Crowd(loaded.cases, inputs, feedback, rows, task, learner, read.config)
        if is_agreement(feedback):
            log.info(
                "Nothing in this log says who is right. So a label is the case's answer, and its "
                "confidence is how likely the team is to say that of such a case."
            )
            beliefs, label = crowd.opinion(), np.where(known, label, one_answer(feedback))
        else:
            beliefs = np.asarray(crowd.infer().beliefs)
        label = np.where(label >= 0, label, beliefs.argmax(1))
        confidence = np.where(known, 1, beliefs[rows, label].astype(float).round(6))
    columns = {
        ID: read.names,
        LABEL: np.array(loaded.classes, object)[label],
        "confidence": confidence,
        SOURCE: np.array([INFERRED, "given"], object)[known * 1],
    }
    columns = {name: values[np.argsort(read.rows)] for name, values in columns.items()}
    if out is not None:
        check_not_filled_in(Path(out), columns)
        spreadsheet.write_columns(Path(out), columns)
    return columns
