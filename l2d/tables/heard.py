"""The answers that new cases have got already, laid out as the log's were."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.settings.config import Config
from l2d.data.cases import Cases, Column, take
from l2d.data.feedback import Answers
from l2d.tables.ids import id_keys, typed_ids
from l2d.tables.numbers import Numbers
from l2d.tables.patterns import columns_like, plain_names
from l2d.tables.reviews import Reviews, matching_pairs
from l2d.tables.table import Table


def read_heard(
    source: Any, cases: Cases, classes: Sequence[str], config: Config
) -> tuple[list[str], Answers]:
    """Who answered, and their answers, which are matched to the cases by id or else by position."""
    hints = [config.id, config.reviewer, *plain_names(config.replies), "expert", "answer"]
    table = Table(source, hints=list(filter(None, hints)), may_be_empty=True)
    numbers, pattern = Numbers(table, config.decimal), config.expert_confidence
    reviews = _outcomes(numbers, config) if config.outcome else _answers(numbers, classes, config)
    subject, ours = _subjects(table, cases, config)
    lost = ~np.isin(subject, ours)
    examples = listing(map(table.where, np.unique(reviews.row[lost[reviews.row]])[:3]))
    reviews.leave_out(lost[reviews.row], f"they are of no case in hand: {examples}")
    reviews.leave_out_repeats(subject)
    stated = [name for name in (pattern, "confidence") if name and columns_like(table, name)]
    confidence = reviews.confidences(stated[0]) if pattern and stated else None
    case, answer = matching_pairs(ours, subject[reviews.row])
    expert, said = reviews.expert[answer], reviews.said[answer]
    stated_with = take(confidence, answer)
    answers = Answers(case, expert, said, len(cases), len(reviews.experts), confidence=stated_with)
    return reviews.experts, answers


def _answers(numbers: Numbers, classes: Sequence[str], config: Config) -> Reviews:
    table = numbers.table
    columns = [name for name in config.answer if columns_like(table, name)]
    if config.reviewer is None and columns:
        return Reviews(numbers, columns, None, classes, config)
    reviewer, columns = _reviewer(table, config), columns or ["answer"] * ("answer" in table)
    if reviewer is None or not columns:
        raise _no_answers(table, config)
    return Reviews(numbers, columns, reviewer, classes, config)


def _outcomes(numbers: Numbers, config: Config) -> Reviews:
    """Nobody knows yet how right these answers are, so any cell of an expert's shows a call."""
    table, reviewer = numbers.table, _reviewer(numbers.table, config)
    patterns = [config.expert_confidence or "", *config.outcome, config.price or ""]
    found = [name for name in patterns if name and columns_like(table, name)]
    if config.reviewer is None and found:
        return Reviews(numbers, found, None, (), config, "calls")
    if reviewer is None:
        raise _no_answers(table, config)
    return Reviews(numbers, [reviewer], reviewer, (), config, "calls")


def _reviewer(table: Table, config: Config) -> str | None:
    return next((name for name in (config.reviewer, "expert") if name and name in table), None)


def _no_answers(table: Table, config: Config) -> InputError:
    wanted = [config.reviewer, *config.replies] if config.replies else ["expert", "answer"]
    if config.outcome and config.expert_confidence:
        wanted = [config.reviewer, config.expert_confidence]
    return InputError(
        f"{table.name} holds no answers. Give it the columns "
        f"{listing(filter(None, [config.id, *wanted]))}, as the log had them."
    )


def _subjects(table: Table, cases: Cases, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row of answers and for each case, equal where they belong together."""
    if config.id and cases.ids is not None:
        ids = np.append(id_keys(typed_ids(table, config.id)), id_keys(cases.ids))
        subjects = Column.of(ids, sort=False).codes
        return subjects[: len(table)], subjects[len(table) :]
    if "row" in table:
        return np.nan_to_num(Numbers(table).read("row")).astype(np.int64) - 1, cases.rows
    if len(table) != len(cases):
        raise InputError(
            f"The cases have no id, so {table.name} needs a row for each of them, in order, or "
            "the queue's column row."
        )
    return cases.rows, cases.rows
