"""Experts' answers in a table: a column for each expert, or a reviewer and an answer column."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Column
from l2d.data.feedback import NO_DECISION
from l2d.data.names import MISSING_WORDS
from l2d.data.terms import LARGEST
from l2d.tables import words
from l2d.tables.numbers import Numbers
from l2d.tables.patterns import columns_beside, columns_like, expert_columns
from l2d.tables.roles import is_a_stores_log
from l2d.tables.table import Table

_FEW = 10  # So few paid answers may well all be invalid.
SCORES = {
    **dict.fromkeys(("wrong", "incorrect", "false", "f", "no", "n", "fail"), 0.0),
    **dict.fromkeys(("right", "correct", "true", "t", "yes", "y", "pass"), 1.0),
}


class Reviews:
    """Answer i is the class `said[i]`, given by `experts[expert[i]]` in the table's `row[i]`.

    Where `score[i]` is no NaN, the answer names no class, and is known only to be so right.
    `holds` says what the columns `answer` have: classes, outcomes, or anything that shows a call.
    """

    def __init__(
        self,
        numbers: Numbers,
        answer: Sequence[str],
        reviewer: str | None,
        classes: Sequence[str],
        config: Config,
        holds: Literal["classes", "outcomes", "calls"] = "classes",
    ) -> None:
        self._numbers, self._by_reviewer, table = numbers, reviewer is not None, numbers.table
        groups = [[each] for each in answer] if holds == "calls" else [answer]
        columns = {c: name for each in groups for c, name in expert_columns(table, each).items()}
        if reviewer is None:
            team = Column.of(np.array(list(columns.values()), object), sort=False)
            self.experts = team.names
            expert = np.repeat(np.arange(len(team.names))[team.codes], len(table))
        elif len(columns) != 1:
            raise InputError("With --reviewer, give --answer once: the column with their answers.")
        else:
            who = reviewers(table, reviewer, next(iter(columns)), config)
            self.experts = names.distinct(who)
            expert = names.positions(who, self.experts)
            for name in set(self.experts) & set(MISSING_WORDS):
                log.info(
                    f"{name} gives answers, and is taken for a reviewer's name. "
                    f"If it is a missing value, add --set missing={name}."
                )
        self.row, self.expert = np.tile(np.arange(len(table)), len(columns)), expert
        self.said, self.score = np.full(len(expert), NO_DECISION), np.full(len(expert), np.nan)
        if holds == "calls":
            self._keep(np.concatenate([table.text(name).values() != "" for name in columns]))
            self._keep(np.unique(self.expert * len(table) + self.row, return_index=True)[1])
        elif holds == "outcomes":
            self.score = np.concatenate([_scores(numbers, name, config) for name in columns])
            self._count_failures(config)
            self._keep(~np.isnan(self.score))
        else:
            self._read_classes(list(columns), classes, config)
        self.leave_out(self.expert < 0, "no reviewer")

    def confidences(self, pattern: str) -> np.ndarray:
        """One for each answer, or NaN."""
        columns = columns_beside(self._numbers.table, pattern, self.experts, self._by_reviewer)
        return self._beside(columns, -np.inf, "a number that rises with confidence")

    def prices(self, pattern: str) -> np.ndarray:
        """One for each answer, or NaN."""
        table = self._numbers.table
        columns = columns_beside(table, pattern, self.experts, self._by_reviewer)
        if unpriced := [name for name, own in zip(self.experts, columns, strict=True) if not own]:
            raise InputError(
                f"In {table.name}, {pattern!r} matches no column for {listing(unpriced)}. Give "
                "each expert a column of prices, with 0 for one who is free."
            )
        return self._beside(columns, 0, f"a price from 0 to {LARGEST:g}")

    def minutes(self, pattern: str) -> np.ndarray:
        """One for each answer, or NaN. A clock that shows 0 did not run."""
        columns = columns_beside(self._numbers.table, pattern, self.experts, self._by_reviewer)
        minutes = self._beside(columns, 0, "the minutes that the review took, as a number,")
        return np.where(minutes > 0, minutes, np.nan)

    def leave_out(self, which: np.ndarray, reason: str) -> None:
        """Drop some answers, and say how many and why."""
        if which.any():
            source = self._numbers.table.name
            log.warning(f"Left out {which.sum():,} of the answers in {source} ({reason}).")
        self._keep(~which)

    def leave_out_repeats(self, subject: np.ndarray) -> None:
        """Keep each expert's first answer on each subject. `subject` numbers the table's rows."""
        pairs = subject[self.row].astype(np.int64) * len(self.experts) + self.expert
        _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
        reply = np.where(np.isnan(self.score), self.said, self.score)
        differ = int((reply != reply[first][pair]).sum())
        repeats = first[pair] != np.arange(len(pairs))
        self.leave_out(repeats, f"repeated; the first counts, and {differ:,} differ from it")

    def _keep(self, which: np.ndarray) -> None:
        self.row, self.expert = self.row[which], self.expert[which]
        self.said, self.score = self.said[which], self.score[which]

    def _read_classes(self, answer: list[str], classes: Sequence[str], config: Config) -> None:
        table, missing = self._numbers.table, words.missing_words(config, classes)
        columns = [words.without_missing(table.words(name), missing, config) for name in answer]
        said = np.concatenate([names.positions(column, classes) for column in columns])
        passed = np.concatenate([names.positions(c, config.no_decision) >= 0 for c in columns])
        if self._by_reviewer:
            said[(self.expert < 0) & (table.text(answer[0]).values() == "")] = names.EMPTY
        passed &= said == names.OTHER
        if count := passed.sum():
            log.info(f"{count:,} answers are no decision, and leave the case with the model.")
        strange, given, examples = (said == names.OTHER) & ~passed, said != names.EMPTY, ""
        if strange.any():
            cells = Counter(np.concatenate([column.values() for column in columns])[strange])
            examples = listing((f"{cell!r} ×{n:,}" for cell, n in cells.most_common()), 5)
        if strange.any() and strange[given].all() and not (config.price and given.sum() < _FEW):
            raise InputError(
                f"No answer in {table.name} is one of the classes {listing(classes)}: found "
                f"{examples}. Spell the answers as the labels are, or name another column."
            )
        self.said = np.where(said >= 0, said, NO_DECISION)
        if config.price:
            invalid = strange | self._paid_for(~given, config.price)
            if invalid.any():
                log.info(f"{invalid.sum():,} answers are no class: they are wrong, and paid for.")
            self.score[invalid] = 0
            self._keep(given | invalid)
        else:
            self._keep(given)
            self.leave_out(
                strange[given],
                f"no known class: {examples}; if they mean that the reviewer gave no "
                "decision, name them with --set no_decision=[WORD,WORD]",
            )

    def _count_failures(self, config: Config) -> None:
        """Count as wrong the paid calls that have no outcome, unless one may yet come."""
        table, empty = self._numbers.table, np.isnan(self.score)
        if not config.price or is_a_stores_log(table) or empty.all():
            return
        by_id = self._by_reviewer and config.id and config.id in table
        case = (table.words(config.id or "").codes if by_id else np.arange(len(table)))[self.row]
        ungraded = (np.bincount(case, ~empty) == 0) & (np.bincount(case) > 1)
        graded = self.row[~empty]
        to_come = ungraded[case] | (self.row < graded.min()) | (self.row > graded.max())
        if (failed := self._paid_for(empty, config.price, ~to_come)).any():
            log.warning(
                f"{failed.sum():,} calls were paid for and have no outcome, and count as wrong. "
                "If their outcomes are still to come, empty their prices too."
            )
            self.score[failed] = 0

    def _paid_for(
        self, empty: np.ndarray, pattern: str, among: np.ndarray | bool = True
    ) -> np.ndarray:
        """Those of the `empty` answers whose price shows a call that gave nothing back."""
        table = self._numbers.table
        if not columns_like(table, pattern):
            return np.zeros(len(empty), bool)
        columns = columns_beside(table, pattern, self.experts, self._by_reviewer)
        paid = (self._beside(columns, 0, f"a price from 0 to {LARGEST:g}") > 0) & among
        # Prices that fill a column whoever was asked are quotes, and show no call. Nor did calls
        # fail if every expert lacks so many replies: only a sample of them was graded.
        whose = self.expert[paid] + 1 if self._by_reviewer else np.zeros(paid.sum(), int)
        return empty & paid & (3 * np.bincount(whose, empty[paid]) < np.bincount(whose)).any()

    def _beside(self, columns: Sequence[str | None], least: float, wanted: str) -> np.ndarray:
        numbers, found = self._numbers, np.full(len(self.row), np.nan)
        for column in dict.fromkeys(filter(None, columns)):
            values = numbers.read(column)
            in_range = (values >= least) & (values <= LARGEST)
            numbers.refuse(column, ~in_range & ~numbers.empty(column), wanted)
            theirs = np.array([*(each == column for each in columns), False])[self.expert]
            found[theirs] = values[self.row[theirs]]
        return found


def _scores(numbers: Numbers, name: str, config: Config) -> np.ndarray:
    """A column of outcomes as numbers from 0 to 1, with NaN where there is none."""
    column = words.without_missing(numbers.table.words(name), MISSING_WORDS, config)
    spelled = np.array([SCORES.get(names.key(word), np.nan) for word in column.names])
    scores = np.where(np.isnan(spelled[column.codes]), numbers.read(name), spelled[column.codes])
    empty = column.values() == ""
    wanted = "right or wrong, or a score from 0 to 1,"
    numbers.refuse(name, ~((scores >= 0) & (scores <= 1)) & ~empty, wanted)
    return np.where(empty, np.nan, scores)


def reviewers(table: Table, reviewer: str, answer: str, config: Config) -> Column:
    """The reviewers' names. NA is one, unless the answer is missing too, as R writes no review."""
    who = words.without_missing(table.words(reviewer), (), config)
    missing = [word for word in MISSING_WORDS if word not in config.literal]
    both = np.isin(who.names, missing)[who.codes] & (table.text(answer).values() == "")
    return Column.of(np.where(both, "", who.values()), sort=False) if both.any() else who


def read_propensities(numbers: Numbers, name: str, happened: np.ndarray) -> np.ndarray:
    """A column of propensities, with NaN for an empty cell. What `happened` cannot have had 0."""
    propensities = numbers.read(name)
    in_range = (propensities > 1e-9) & (propensities <= 1)
    valid = in_range | ((propensities == 0) & ~happened) | numbers.empty(name)
    numbers.refuse(name, ~valid, "a propensity above 0 and up to 1")
    return propensities


def matching_pairs(cases: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of every case and answer that have the same number."""
    order = np.argsort(cases, kind="stable")
    first, last = (np.searchsorted(cases[order], answers, side) for side in ("left", "right"))
    answer = np.repeat(np.arange(len(answers)), last - first)
    offset = np.arange(len(answer)) - np.searchsorted(answer, answer)
    return order[first[answer] + offset], answer


def stand_ins(said: np.ndarray, score: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Where there is a score: the label with that probability, and else any other class.

    So whatever counts right answers is right on average. The draws are the same for any seed.
    """
    rng, labels = np.random.default_rng(0), labels.clip(0)
    wrong = (labels + rng.integers(1, k, len(said))) % k
    drawn = np.where(rng.random(len(said)) < score, labels, wrong)
    return np.where(np.isnan(score), said, drawn).astype(said.dtype)
