"""Experts' answers in a table: a column for each expert, or a reviewer and an answer column."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.base.progress import log
from l2d.data import names
from l2d.data.cases import Column
from l2d.data.feedback import NO_DECISION
from l2d.settings.config import Config
from l2d.tables import words
from l2d.tables.model_probs import matching_columns, starred
from l2d.tables.numbers import Numbers
from l2d.tables.table import GAPS, Table


class Reviews:
    """Answer i is the class `said[i]`, given by `experts[expert[i]]` in the table's `row[i]`."""

    def __init__(
        self,
        table: Table,
        answer: Sequence[str],
        reviewer: str | None,
        classes: Sequence[str],
        config: Config,
    ) -> None:
        if reviewer is not None and len(answer) != 1:
            raise InputError("With --reviewer, give --answer once: the column with their answers.")
        gaps = words.gap_words(config, classes)
        columns = [words.without_missing(table.words(name), gaps, config) for name in answer]
        said = np.concatenate([names.positions(column, classes) for column in columns])
        passed = np.concatenate(
            [names.positions(column, config.no_decision) >= 0 for column in columns]
        )
        if reviewer is None:
            self.experts = [table.column(name) for name in answer]
            expert = np.repeat(np.arange(len(answer)), len(table))
        else:
            who = reviewers(table, reviewer, answer[0], config)
            self.experts = names.distinct(who)
            expert = names.positions(who, self.experts)
            said[(expert < 0) & (table.text(answer[0]).values() == "")] = names.EMPTY
            for name in set(self.experts) & set(GAPS):
                log.info(
                    f"{name} gives answers, and is taken for a reviewer's name. "
                    f"If it is a gap, add --set missing={name}."
                )
        self._source = table.name
        given = np.flatnonzero(said != names.EMPTY)
        self.row, self.expert, self.said = given % max(len(table), 1), expert[given], said[given]
        passed &= said == names.OTHER
        self.said = np.where(passed[given], NO_DECISION, self.said)
        if passed.any():
            log.info(
                f"{passed.sum():,} answers are no decision, and leave the case with the model."
            )
        if (strange := ((said == names.OTHER) & ~passed)[given]).any():
            values = np.concatenate([column.values() for column in columns])
            cells = Counter(values[given[strange]])
            examples = listing((f"{cell!r} ×{n:,}" for cell, n in cells.most_common()), 5)
            if strange.all():
                raise InputError(
                    f"No answer in {table.name} is one of the classes {listing(classes)}: found "
                    f"{examples}. Spell the answers as the labels are, or name another column."
                )
            self.leave_out(
                strange,
                f"no known class: {examples}; if they mean that the reviewer gave no "
                "decision, name them with --set no_decision=[WORD,WORD]",
            )
        self.leave_out(self.expert < 0, "no reviewer")

    def leave_out(self, which: np.ndarray, reason: str) -> None:
        """Drop some answers, and say how many and why."""
        if which.any():
            log.warning(f"Left out {which.sum():,} of the answers in {self._source} ({reason}).")
        self.row, self.expert, self.said = self.row[~which], self.expert[~which], self.said[~which]

    def leave_out_repeats(self, subject: np.ndarray) -> None:
        """Keep each expert's first answer on each subject. `subject` numbers the table's rows."""
        pairs = subject[self.row].astype(np.int64) * len(self.experts) + self.expert
        _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
        differ = int((self.said != self.said[first][pair]).sum())
        repeats = first[pair] != np.arange(len(pairs))
        self.leave_out(repeats, f"repeated; the first counts, and {differ:,} differ from it")


def reviewers(table: Table, reviewer: str, answer: str, config: Config) -> Column:
    """A reviewer who answers is a name whatever it spells. NA beside NA is how R writes a gap."""
    who = words.without_missing(table.words(reviewer), (), config)
    gaps = [word for word in GAPS if word not in config.literal]
    both = np.isin(who.names, gaps)[who.codes] & (table.text(answer).values() == "")
    return Column.of(np.where(both, "", who.values()), sort=False) if both.any() else who


def confidence_columns(
    table: Table, pattern: str, reviews: Reviews, by_reviewer: bool
) -> list[str | None]:
    """The column with each expert's confidence: one beside a reviewer's, or one for each."""
    columns = matching_columns(table, pattern)
    if len(columns) == 1 and (by_reviewer or len(reviews.experts) == 1):
        return [columns[0]] * len(reviews.experts)
    found: list[str | None] = [None] * len(reviews.experts)
    for column in columns:
        name = names.key(starred(pattern, column))
        # A column of answers may carry its own prefix or suffix, as in answer_ann.
        words = re.compile(rf"(^|[\W_]){re.escape(name)}($|[\W_])")
        keys = list(map(names.key, reviews.experts))
        matches = [j for j, key in enumerate(keys) if key == name]
        matches = matches or [j for j, key in enumerate(keys) if words.search(key)]
        if len(matches) != 1:
            raise InputError(
                f"In {table.name}, {column} matches {pattern!r}, and {name!r} is not one expert's "
                f"name: they are {listing(reviews.experts)}. Let * stand for the expert's name."
            )
        found[matches[0]] = column
    return found


def read_confidences(
    numbers: Numbers, columns: Sequence[str | None], reviews: Reviews
) -> np.ndarray:
    """One for each answer, or NaN."""
    confidences = np.full(len(reviews.row), np.nan)
    for column in dict.fromkeys(filter(None, columns)):
        values = numbers.read(column)
        numbers.refuse(
            column, np.isnan(values) & ~numbers.empty(column), "a number that rises with confidence"
        )
        theirs = np.array([each == column for each in columns])[reviews.expert]
        confidences[theirs] = values[reviews.row[theirs]]
    return confidences


def read_chances(numbers: Numbers, name: str, happened: np.ndarray) -> np.ndarray:
    """A column of chances, with NaN for an empty cell. What `happened` cannot have had none."""
    chances = numbers.read(name)
    valid = ((chances > 1e-9) & (chances <= 1)) | ((chances == 0) & ~happened) | numbers.empty(name)
    numbers.refuse(name, ~valid, "a chance above 0 and up to 1")
    return chances


def matching_pairs(cases: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of every case and answer that have the same number."""
    order = np.argsort(cases, kind="stable")
    first, last = (np.searchsorted(cases[order], answers, side) for side in ("left", "right"))
    answer = np.repeat(np.arange(len(answers)), last - first)
    offset = np.arange(len(answer)) - np.searchsorted(answer, answer)
    return order[first[answer] + offset], answer
