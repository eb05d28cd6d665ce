"""Columns that were filled in after a case arrived, and so must not be features."""

import numpy as np

from l2d.core.errors import listing
from l2d.core.progress import log
from l2d.data import names
from l2d.data.truths import one_answer
from l2d.tables.classes import holds_classes
from l2d.tables.grouping import filled_only_where, restates
from l2d.tables.log import MAX_GROUPS, Log


def leave_out_afterthoughts(read: Log) -> None:
    """Take off a log's `free_columns` those that a review or an audit fills in."""
    table, rows, feedback = read.table, read.rows, read.feedback
    if read.config.answer and not read.config.label:
        _leave_out_labels(read)
    events = {"someone reviewed": feedback.reviewed, "the truth is known": feedback.labels >= 0}
    for event, happened in events.items():
        late = filled_only_where(table, rows, read.free_columns, happened)
        if late:
            log.warning(
                f"Left out of the features: {listing(late)} (filled in only where {event}, "
                "so new cases will lack it)."
            )
        read.free_columns = [name for name in read.free_columns if name not in late]
    _leave_out_restatements(read)


def _leave_out_labels(read: Log) -> None:
    """With no --label, the column that should have been named must not pass for a feature."""
    told = set(map(names.key, (*read.config.category, *read.config.number)))
    said = np.full(len(read.table), -1)
    said[read.rows] = one_answer(read.feedback)
    for name in read.numbers.with_few_values(read.free_columns, 3 * len(read.classes) + MAX_GROUPS):
        if names.key(name) not in told and holds_classes(read.table, name, read.classes, said):
            log.warning(
                f"Left out of the features: {name} (it holds the classes). If it is the truth, add "
                f"--label {name!r}; if a model's opinion, --model-label; if a feature, --category."
            )
            read.free_columns.remove(name)


def _leave_out_restatements(read: Log) -> None:
    answers, labels = read.feedback.answers.decided(), read.feedback.labels
    answers = answers.where(np.bincount(answers.case)[answers.case] == 1)
    checked = labels[answers.case] >= 0
    right = (answers.said == labels[answers.case])[checked]
    few = read.numbers.with_few_values(read.free_columns, MAX_GROUPS)
    for name, hashes in zip(few, read.table.column_hashes(few), strict=True):
        codes = hashes[read.rows]
        answered = codes[answers.case]
        events = {
            "the answer": restates(answered, answers.said),
            "whether the answer was right": restates(answered[checked], right),
        }
        if found := [what for what, is_restated in events.items() if is_restated]:
            log.warning(f"Left out of the features: {name} (it restates {found[0]}).")
            read.free_columns.remove(name)
        elif restates(codes, read.feedback.reviewed) or restates(answered, answers.expert):
            read.warnings.append(
                f"The column {name} tells whether, or by whom, a case was reviewed. If it is "
                f"not known when a case arrives, train again with --ignore {name!r}."
            )
