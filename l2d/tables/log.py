"""A review log: which rows are cases, and their labels, answers, splits, times and weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.base.progress import log
from l2d.data import names
from l2d.data.cases import Cases, Column, take
from l2d.data.feedback import Answers, Feedback
from l2d.data.limits import check_size
from l2d.settings.config import Config
from l2d.tables import model_probs, suspects
from l2d.tables.columns import Schema, read_columns
from l2d.tables.numbers import Numbers
from l2d.tables.reviews import (
    Reviews,
    check_independent,
    confidence_columns,
    matching_pairs,
    read_chances,
    read_confidences,
)
from l2d.tables.table import Table
from l2d.tables.times import read_times

MAX_GROUPS = 100

# The roles that a later log may lack.
_OPTIONAL = ("time", "weight", "asked_prob", "audit_prob")
# What `predict` adds to cases. A queue that came back as a log has them, and they are no features.
_QUEUE_MARKS = ("deferred", "prediction", "model_confidence")
_QUEUE = (*_QUEUE_MARKS, "expert", "expert_confidence", "row", "gain", "reason", "audit")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("calibration", "calib", "cal"), "calibration"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Log:
    """Case i is the table's row `rows[i]`, and `feedback` has its label and answers.

    The cases with a truth come first, so that they are numbered alike with or without the others.

    `classes` are those of an earlier run, for a log that it is tested on. `warnings` are those
    that cast doubt on any figure from this log.
    """

    def __init__(
        self, config: Config, classes: Sequence[str] | None = None, expect_commas: bool = False
    ) -> None:
        needed = config if classes is None else _without(config, *_OPTIONAL, "ignore")
        self.table = table = Table(config.dataset, _named_columns(needed), _named_columns(config))
        config = config if classes is None else _as_far_as_present(config, table)
        self.config = config = _with_queues_chances(config, table)
        self.numbers = Numbers(table, config.decimal, expect_commas)
        self.rows = np.arange(len(table))
        self.probs: dict[str, str] = {}
        self.warnings: list[str] = []
        times = weights = None
        if config.time:
            times = read_times(self.numbers, config.time, config.dates)
            self._leave_out(np.isnan(times), f"no {config.time}")
        if config.weight:
            weights = self.numbers.require(config.weight, "a weight of 0 or more", empty=0)
            self._leave_out(weights == 0, f"{config.weight} is empty or 0")
        self.classes, labels = self._labels(classes)
        self._ids = table.ids(config.id).values() if config.id else None
        self.experts, answers = self._answers(labels)
        order = np.argsort(labels[self.rows] < 0, kind="stable")
        self.rows, audited = self.rows[order], None
        if config.audit_prob:
            audited = read_chances(self.numbers, config.audit_prob, labels >= 0)[self.rows]
        self.feedback = Feedback(labels[self.rows], answers.of(order), audited)
        self.splits = self._splits()
        self._weights, self._times = take(weights, self.rows), take(times, self.rows)

    def cases(self, schema: Schema) -> Cases:
        """The cases, with these columns."""
        return replace(
            read_columns(self.numbers, schema, self.rows),
            ids=None if self._ids is None else Column.of(self._ids[self.rows], sort=False),
            groups=self._groups(),
            weights=self._weights,
            times=self._times,
        )

    @property
    def free_columns(self) -> list[str]:
        """The columns with no role, in an order that does not depend on the file's."""
        config = self.config
        taken = [*_named_columns(config), *self.probs, *config.answer, config.reviewer or ""]
        if config.expert_confidence and config.reviews is None:
            taken += model_probs.matching_columns(self.table, config.expert_confidence)
        if _is_a_queue(self.table):
            taken += _QUEUE
        taken = list(map(names.key, taken))
        return sorted((c for c in self.table.columns if names.key(c) not in taken), key=names.key)

    def _leave_out(self, which: np.ndarray, reason: str) -> None:
        if len(dropped := self.rows[which[self.rows]]):
            first = self.table.where(dropped[0])
            if len(dropped) == len(self.rows):
                raise InputError(f"No row is left: {reason}, as in {first}. Check that column.")
            log.warning(f"Left out {len(dropped):,} of the rows ({reason}), first {first}.")
            self.rows = self.rows[~which[self.rows]]

    def _labels(self, known: Sequence[str] | None) -> tuple[list[str], np.ndarray]:
        config, table = self.config, self.table
        column = table.text(config.label or "")
        columns = (
            model_probs.matching_columns(table, config.model_probs) if config.model_probs else []
        )
        self.numbers.parse(columns)
        for name in columns:
            self._leave_out(self.numbers.empty(name), f"no {name}")
        classes = list(known or names.distinct(column, self.rows))
        if len(classes) < 2:
            raise InputError(
                f"{config.label} in {table.name} holds {listing(classes) or 'nothing'}, "
                "and two classes or more are needed. Check that it is the label's column."
            )
        check_size(0, len(classes), 0)
        if config.model_probs and known is None:
            self.probs = model_probs.column_classes(columns, config.model_probs, classes)
            classes += sorted(set(self.probs.values()) - {*classes, ""})
        labels = names.positions(column, classes)
        strange = listing(map(repr, dict.fromkeys(column.values()[labels == names.OTHER])), 5)
        self._leave_out(labels == names.OTHER, f"a label that the run does not know: {strange}")
        return classes, labels

    def _answers(self, labels: np.ndarray) -> tuple[list[str], Answers]:
        config = self.config
        if not config.answer:
            return [], Answers.from_dense(np.empty((len(self.rows), 0)))
        if config.reviews is None:
            reviews = Reviews(
                self.table, config.answer, config.reviewer, self.classes, config.no_decision
            )
            case_of_row = self._merge_rows()
            reviews.leave_out(case_of_row[reviews.row] < 0, "their rows are left out")
            reviews.leave_out_repeats(case_of_row)
            case, answer, numbers = (
                case_of_row[reviews.row],
                np.arange(len(reviews.row)),
                self.numbers,
            )
        else:
            wanted = [config.id, config.reviewer, *config.answer, config.asked_prob]
            numbers = Numbers(Table(config.reviews, list(filter(None, wanted))), config.decimal)
            reviews, case, answer = self._join_reviews(numbers.table)
        expert, said, chance = reviews.expert[answer], reviews.said[answer], None
        if config.asked_prob:
            reviewed = np.isin(np.arange(len(numbers.table)), reviews.row)
            chance = read_chances(numbers, config.asked_prob, reviewed)[reviews.row[answer]]
        confidence = None
        if config.expert_confidence:
            columns = confidence_columns(
                numbers.table, config.expert_confidence, reviews, bool(config.reviewer)
            )
            confidence = read_confidences(numbers, columns, reviews)[answer]
        if not len(case):
            raise InputError(
                f"No case has an answer in {listing(config.answer)}. Check the columns' names, "
                "and that both files spell the ids alike."
            )
        check_size(len(self.rows), len(self.classes), len(reviews.experts))
        check_independent(labels[self.rows][case], said)
        counts = np.bincount(expert, minlength=len(reviews.experts))
        busiest = [
            f"{reviews.experts[j]} {counts[j]:,}" for j in np.argsort(-counts, kind="stable")
        ]
        suspects.warn_of_typos("experts", reviews.experts, counts)
        log.info(f"Experts ({len(counts):,}), with {len(case):,} answers: {listing(busiest, 50)}.")
        answers = Answers(
            case.astype(np.int32),
            expert.astype(np.int32),
            said.astype(np.int32),
            len(self.rows),
            len(reviews.experts),
            chance,
            confidence,
        )
        return reviews.experts, answers.where(np.lexsort((case, expert)))

    def _merge_rows(self) -> np.ndarray:
        """Make one case of rows that differ only in who answered what. Returns each row's case."""
        config, case = self.config, np.full(len(self.table), -1)
        case[self.rows] = np.arange(len(self.rows))
        if not config.reviewer:
            return case
        shared = [config.label, config.text, config.image, *self.probs, *self.free_columns]
        hashes = self.table.row_hashes([name for name in shared if name])[self.rows]
        if self._ids is None and suspects.repeats_cases(hashes):
            self.warnings.append(
                "Many rows differ only in reviewer and answer. If they are reviews of one case, it "
                "is both learned and tested, which flatters the model. Name the cases with --id."
            )
        if self._ids is not None:
            keys = np.fromiter(zip(self._ids[self.rows], hashes.tolist(), strict=True), object)
            case[self.rows] = Column.of(keys, sort=False).codes
            first = np.unique(case[self.rows], return_index=True)[1]
            if len(first) < len(self.rows):
                log.info(f"{len(self.rows):,} rows are the reviews of {len(first):,} cases.")
            self.rows = self.rows[first]
        return case

    def _join_reviews(self, table: Table) -> tuple[Reviews, np.ndarray, np.ndarray]:
        """The separate file's reviews, and the pairs of a case and an answer with one id."""
        config = self.config
        assert config.id is not None and self._ids is not None
        reviews = Reviews(table, config.answer, config.reviewer, self.classes, config.no_decision)
        theirs = table.text(config.id).values()
        both = np.concatenate(
            [self._ids[self.rows], [names.id_key(name) for name in theirs]], dtype=object
        )
        ours, subject = np.split(Column.of(both, sort=False).codes, [len(self.rows)])
        lost = subject[reviews.row] > ours.max()
        examples = listing(map(repr, dict.fromkeys(theirs[reviews.row[lost]])), 3)
        reviews.leave_out(lost, f"no case has their {config.id}: {examples}")
        reviews.leave_out_repeats(subject)
        case, answer = matching_pairs(ours, subject[reviews.row])
        if len(answer) > len(reviews.row):
            log.warning(f"Some rows share their {config.id}. An answer counts for each of them.")
        return reviews, case, answer

    def _splits(self) -> dict[str, np.ndarray]:
        if not (name := self.config.split):
            return {}
        column = self.table.text(name)
        spelling = names.positions(column, list(_SPLITS))[self.rows]
        for row in self.rows[spelling < 0][:1]:
            raise InputError(
                f"{self.table.where(row)}: {name} is {column.values()[row]!r}. "
                "Write train, validation, calibration or test there."
            )
        split = np.array(list(_SPLITS.values()))[spelling]
        if self._ids is not None:
            unit = Column.of(self._ids[self.rows], sort=False).codes
            first = np.unique(unit, return_index=True)[1]
            for row in self.rows[split != split[first][unit]][:1]:
                raise InputError(
                    f"{self.table.where(row)}: {self._ids[row]!r} is in another split than before, "
                    "so a case would be both learned and tested. Give each id one split."
                )
        return {str(each): np.flatnonzero(split == each) for each in np.unique(split)}

    def _groups(self) -> dict[str, Column]:
        """Every column with few values, apart from those with a role, for figures per group."""
        groups = {}
        for name in self.table.with_few_values(
            [*self.free_columns, *self.config.ignore], 3 * MAX_GROUPS
        ):
            column = self.table.text(name)
            values = [*names.distinct(column, self.rows), ""]
            if 1 < len(values) <= MAX_GROUPS + 1:
                order = Column.of(np.array(values, object))
                codes = order.codes[names.positions(column, values)[self.rows]]
                groups[self.table.column(name)] = Column(codes, order.names).take(slice(None))
        return groups


def _without(config: Config, *roles: str) -> Config:
    return config.model_copy(update={role: getattr(Config(), role) for role in roles})


def _is_a_queue(table: Table) -> bool:
    return all(name in table for name in _QUEUE_MARKS)


def _with_queues_chances(config: Config, table: Table) -> Config:
    """A queue's own columns of chances serve without being named."""
    roles = ["audit_prob", "asked_prob"] if config.reviews is None else ["audit_prob"]
    taken = set(map(names.key, _named_columns(config)))
    found = [r for r in roles if r in table and r not in taken and getattr(config, r) is None]
    return config.model_copy(update={role: role for role in found if _is_a_queue(table)})


def _as_far_as_present(config: Config, table: Table) -> Config:
    """A later log may lack the columns that only shaped training."""
    roles = [role for role in _OPTIONAL if role != "asked_prob" or config.reviews is None]
    absent = [role for role in roles if (name := getattr(config, role)) and name not in table]
    if "weight" in absent:
        log.warning(f"{table.name} has no column {config.weight}, so each row counts once.")
    ignore = tuple(name for name in config.ignore if name in table)
    return _without(config, *absent).model_copy(update={"ignore": ignore})


def _named_columns(config: Config) -> list[str]:
    """The columns that the main table must have."""
    if not config.label:
        raise InputError("A table needs --label COL, the column with the true class.")
    if (config.reviews is not None or config.reviewer) and not config.answer:
        raise InputError("Add --answer COL, the column with the reviewers' answers.")
    if config.reviews is not None and not config.id:
        raise InputError("--reviews needs --id COL, the column that names a case in both files.")
    roles = [config.label, config.id, config.split, config.time, config.weight]
    roles += [config.text, config.image, config.audit_prob]
    if config.reviews is None:
        roles += [config.reviewer, *config.answer, config.asked_prob]
    named = [name for name in roles if name]
    for position, name in enumerate(named):
        if names.key(name) in map(names.key, named[:position]) and name != config.image:
            raise InputError(f"The column {name} is given two roles. Give it one.")
    return [*named, *config.ignore]
