"""Reviewers who join a finished run from a few answered, labelled cases."""

from dataclasses import replace
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Column
from l2d.data.feedback import NO_DECISION
from l2d.data.heldout import Evidence
from l2d.tables.ids import read_ids
from l2d.tables.numbers import Numbers
from l2d.tables.reviews import Reviews
from l2d.tables.table import Table


def with_reviews(evidence: Evidence, source: Any, config: Config) -> Evidence:
    """Add a table's answers to the confusion counts, of new experts and of known ones.

    Its columns are named as in training, or `expert`, `answer` and `label`.
    """
    if evidence.task.by_outcome or config.price:
        raise InputError(
            "This run learned from outcomes or prices, which a few answers do not show. Add the "
            "new expert's columns to the log, and train again."
        )
    spellings: dict[str, list[str | None]] = {
        "reviewer": [config.reviewer, "expert", "reviewer"],
        "answer": [*config.answer[: bool(config.reviewer)], "answer"],
        "label": [config.label, "label"],
    }
    table = Table(source, hints=[name for each in spellings.values() for name in each if name])
    found = {role: [n for n in each if n and n in table] for role, each in spellings.items()}
    if missing := [role for role in found if not found[role]]:
        wanted = ", ".join(next(filter(None, each)) for each in spellings.values())
        raise InputError(
            f"{table.name} has no {missing[0]} column. Give it a row for each answer, with the "
            f"columns {wanted}: who answered, what they said, and the true class."
        )
    classes = evidence.task.classes
    reviews = Reviews(Numbers(table), found["answer"][:1], found["reviewer"][0], classes, config)
    labels = names.positions(table.words(found["label"][0]), classes)
    reviews.leave_out(labels[reviews.row] < 0, "no label, or one that the run does not know")
    if config.id and config.id in table:
        reviews.leave_out_repeats(Column.of(read_ids(table, config), False).codes)
    evidence = evidence.joined_by(reviews.experts)
    position = evidence.positions(reviews.experts)
    counts = evidence.counts.copy()
    said = np.where(reviews.said == NO_DECISION, len(classes), reviews.said)
    np.add.at(counts, (position[reviews.expert], labels[reviews.row], said), 1)
    right = reviews.said == labels[reviews.row]
    for j, name in enumerate(reviews.experts):
        theirs = reviews.expert == j
        log.info(f"{name}: {right[theirs].sum():,} of {theirs.sum():,} new answers are right.")
    return replace(evidence, counts=counts, recounted=position.tolist())
