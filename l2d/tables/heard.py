"""The answers that new cases have got already, laid out as the log's were."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.data import names
from l2d.data.cases import Cases, Column, take
from l2d.data.feedback import Answers
from l2d.settings.config import Config
from l2d.tables.model_probs import columns_like
from l2d.tables.numbers import Numbers
from l2d.tables.reviews import Reviews, confidence_columns, matching_pairs, read_confidences
from l2d.tables.table import Table


@dataclass(frozen=True, eq=False)
class Heard:
    """`answers` numbers its experts as `experts` does, and its cases as they were given."""

    experts: Sequence[str]
    answers: Answers


def read_heard(source: Any, cases: Cases, classes: Sequence[str], config: Config) -> Heard:
    """Matched by id, or else by position. `expert` and `answer` serve for any run."""
    hints = [config.id, config.reviewer, *config.answer, "expert", "answer"]
    table = Table(source, hints=list(filter(None, hints)), may_be_empty=True)
    reviewer, columns = _layout(table, config)
    reviews = Reviews(table, columns, reviewer, classes, config)
    subject, ours = _subjects(table, cases, config)
    lost = ~np.isin(subject, ours)
    examples = listing(map(table.where, np.unique(reviews.row[lost[reviews.row]])[:3]))
    reviews.leave_out(lost[reviews.row], f"they are of no case in hand: {examples}")
    reviews.leave_out_repeats(subject)
    confidence, pattern = None, config.expert_confidence
    if pattern and columns_like(table, pattern):
        stated = confidence_columns(table, pattern, reviews, reviewer is not None)
        confidence = read_confidences(Numbers(table, config.decimal), stated, reviews)
    case, answer = matching_pairs(ours, subject[reviews.row])
    expert, said = reviews.expert[answer], reviews.said[answer]
    answers = Answers(
        case, expert, said, len(cases), len(reviews.experts), confidence=take(confidence, answer)
    )
    return Heard(reviews.experts, answers)


def _layout(table: Table, config: Config) -> tuple[str | None, list[str]]:
    """The reviewer's column, if there is one, and the columns of answers."""
    columns = [name for name in config.answer if name in table]
    if config.reviewer is None and columns:
        return None, columns
    reviewer = next((name for name in (config.reviewer, "expert") if name and name in table), None)
    columns = columns or ["answer"] * ("answer" in table)
    if reviewer is None or not columns:
        wanted = [config.reviewer, *config.answer] if config.answer else ["expert", "answer"]
        raise InputError(
            f"{table.name} holds no answers. Give it the columns "
            f"{listing(filter(None, [config.id, *wanted]))}, as the log had them."
        )
    return reviewer, columns


def _subjects(table: Table, cases: Cases, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row of answers and for each case, equal where they belong together."""
    if config.id and cases.ids is not None:
        ids = [
            names.id_key(name) for name in (*table.words(config.id).values(), *cases.ids.values())
        ]
        subjects = Column.of(np.array(ids, object), sort=False).codes
        return subjects[: len(table)], subjects[len(table) :]
    if "row" in table:
        return np.nan_to_num(Numbers(table).read("row")).astype(np.int64) - 1, cases.rows
    if len(table) != len(cases):
        raise InputError(
            f"The cases have no id, so {table.name} needs a row for each of them, in order, or "
            "the queue's column row."
        )
    return cases.rows, cases.rows
