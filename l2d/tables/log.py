"""A review log: which rows are cases, and their labels, answers, splits, times and weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Cases, Column, take
from l2d.data.feedback import RIGHT, Answers, Feedback
from l2d.data.limits import check_size
from l2d.data.names import MISSING_WORDS
from l2d.data.schema import Marks, Schema
from l2d.data.terms import Terms
from l2d.data.truths import Audit
from l2d.tables import model_probs, roles, suspects, words
from l2d.tables.audits import read_audits
from l2d.tables.classes import with_answered
from l2d.tables.columns import TableCells
from l2d.tables.grouping import group_rows
from l2d.tables.ids import id_keys, read_ids, typed_ids
from l2d.tables.numbers import Numbers
from l2d.tables.overlap import merge_overlap
from l2d.tables.patterns import expert_columns, plain_names
from l2d.tables.reviews import Reviews, matching_pairs, read_propensities, reviewers, stand_ins
from l2d.tables.table import Table
from l2d.tables.times import read_times
from l2d.tables.truths import read_truths, row_checks

MAX_GROUPS = 100

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("calibration", "calib", "cal"), "calibration"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Log:
    """Case i is the table's row `rows[i]`, and `feedback` has its label and answers.

    The cases with a truth come first, so that they are numbered alike with or without the others.

    `classes` and decimal `marks` are an earlier run's, for a log that it is tested on. `warnings`
    cast doubt on any metric from this log. `free_columns` are those that may be features.
    `audit` has the truths of the setting `truths`, which are no part of `feedback`.
    """

    young = False  # Whether it may have no answer yet, or only right ones.

    def __init__(
        self, config: Config, classes: Sequence[str] | None = None, marks: Marks | None = None
    ) -> None:
        self.table, self.config = table, config = roles.open_log(config, classes is not None)
        merge_overlap(table, config)
        self.numbers = Numbers(table, config.decimal, marks)
        self.rows, self.free_columns = np.arange(len(table)), roles.free_columns(table, config)
        self.probs: dict[str, str] = {}
        self.warnings: list[str] = []
        self._review_numbers = self.numbers
        if config.reviews is not None:
            wanted = [config.id, config.reviewer, *plain_names(config.replies), config.asked_prob]
            reviews = Table(config.reviews, list(filter(None, wanted)))
            self._review_numbers = Numbers(reviews, config.decimal)
        times = weights = None
        if config.time:
            times = read_times(self.numbers, config.time, config.dates, config.timezone)
            self._leave_out(np.isnan(times), f"no {config.time}")
        if config.weight:
            weights = self.numbers.require(config.weight, "a weight of 0 or more", empty=0)
            self._leave_out(weights == 0, f"{config.weight} is empty or zero")
        self._ids = read_ids(table, config) if config.id else None
        self.classes, self._labels = self._read_labels(classes)
        self.experts, answers = self._read_answers()
        audits = read_audits(self.numbers, config, self.rows, self._labels >= 0)
        if audits is not None:
            self._labels[audits.unasked] = names.EMPTY
            self.warnings += audits.doubts
        order = np.argsort(self._labels[self.rows] < 0, kind="stable")
        self.rows = self.rows[order]
        audited = None if audits is None else audits.propensities[self.rows]
        self.feedback = Feedback(self._labels[self.rows], answers.of(order), audited)
        self.splits = self._splits()
        self._weights, self._times = take(weights, self.rows), take(times, self.rows)
        if not config.outcome:
            self.warnings += suspects.doubts_of(
                self.feedback, self.classes, self.experts, self._times, self.young
            )
        self.audit: Audit | None = None
        if config.truths is not None:
            checks = row_checks(table, config)[self.rows] if self.is_named_by_row else None
            read = read_truths(config, self.names, checks, self.classes, may_add=not classes)
            self.classes, self.audit = read

    @property
    def is_named_by_row(self) -> bool:
        return self._ids is None or len(set(self._ids[self.rows])) < len(self.rows)

    @property
    def names(self) -> np.ndarray:
        """What tells the cases apart: their ids, or else the numbers of their rows."""
        if self._ids is None or self.is_named_by_row:
            return (self.rows + 1).astype(str).astype(object)
        return self._ids[self.rows]

    def cases(self, schema: Schema, terms: Terms, kept: Sequence[str] = ()) -> Cases:
        """The cases, with the columns of the schema and the terms, and the numbers `kept`."""
        roles.refuse_terms_on_feedback(terms, self.table, self.config)
        cells = TableCells(self.numbers, self.rows, terms, self.config.missing, is_a_log=True)
        return replace(
            schema.read(cells, terms, kept),
            ids=None if self._ids is None else Column.of(self._ids[self.rows], sort=False),
            groups=self._groups(),
            weights=self._weights,
            times=self._times,
        )

    def _leave_out(self, which: np.ndarray, reason: str) -> None:
        if len(dropped := self.rows[which[self.rows]]):
            first = self.table.where(dropped[0])
            if len(dropped) == len(self.rows):
                raise InputError(f"No row is left: {reason}, as in {first}. Check that column.")
            log.warning(f"Left out {len(dropped):,} of the rows ({reason}), first {first}.")
            self.rows = self.rows[~which[self.rows]]

    def _read_labels(self, known: Sequence[str] | None) -> tuple[list[str], np.ndarray]:
        """The classes, and each row's label."""
        config, table = self.config, self.table
        if not config.has_classes:
            return [], np.full(len(table), RIGHT)
        columns = model_probs.probability_columns(table, config.model_probs)
        self.numbers.parse(list(columns))
        for name in (*columns, *filter(None, [config.model_confidence])):
            self._leave_out(self.numbers.empty(name), f"no {name}")
        literal, apart = (known, []) if known else self._words_that_are_classes()
        missing = words.missing_words(config, literal)
        column = Column(np.zeros(len(table), np.int32), [""])
        if config.label:
            column = words.without_missing(table.words(config.label), missing, config)
        classes = list(known or names.distinct(column, self.rows, merge_truths=True, apart=apart))
        if not known:
            classes = self._with_answered(classes, names.positions(column, classes)[self.rows])
        check_size(0, len(classes), 0)
        if columns and known is None:
            self.probs = model_probs.column_classes(columns, classes)
            classes += sorted(set(self.probs.values()) - {*classes, ""})
        if config.model_label:
            own = table.words(config.model_label).without(missing)
            position = names.positions(own, classes)
            self._leave_out(position == names.EMPTY, f"no {config.model_label}")
            if known is None and not columns and (position[self.rows] >= 0).any():
                classes += names.distinct(own, self.rows[position[self.rows] == names.OTHER])
        labels = names.positions(column, classes)
        strange = listing(map(repr, dict.fromkeys(column.values()[labels == names.OTHER])), 5)
        self._leave_out(labels == names.OTHER, f"a label that the run does not know: {strange}")
        return classes, labels

    def _with_answered(self, classes: list[str], labels: np.ndarray) -> list[str]:
        config, reviews, truths = self.config, self._review_numbers.table, int((labels >= 0).sum())
        classes = with_answered(classes, truths, len(labels), reviews, config)
        if len(classes) < 2:
            name, kind = (config.label, "label") if config.label else (config.answer[0], "answer")
            raise InputError(
                f"{name} in {self.table.name} holds {'only one class, ' * len(classes)}"
                f"{listing(classes) or 'nothing'}, and two classes or more are needed. "
                f"Check that it is the {kind}'s column."
            )
        if config.label and not truths:
            log.warning(f"{config.label} holds nothing, so the answers are all there is to go by.")
        return classes

    def _words_that_are_classes(self) -> tuple[Sequence[str], list[str]]:
        """Words such as NA that are classes here, and spellings such as c and C that are two."""
        config, table = self.config, self._review_numbers.table
        apart = [word for twins in words.twin_spellings(config.literal) for word in twins]
        if not config.label:
            return config.literal, apart
        labels = self.table.words(config.label)
        doubtful = set(labels.names) & set(MISSING_WORDS) or words.twin_spellings(labels.names)
        if not (config.answer and doubtful):
            return config.literal, apart
        case = row = np.arange(len(table))
        answer = list(expert_columns(table, config.answer))
        if config.reviews is not None:
            case, row = matching_pairs(*self._subjects(table, np.arange(len(self.table))))
        if config.reviewer:
            named = reviewers(table, config.reviewer, answer[0], config).values()[row] != ""
            case, row = case[named], row[named]
        said = np.concatenate([table.words(name).values()[row] for name in answer])
        truth = np.tile(labels.values()[case], len(answer))
        truth, said = truth[said != ""], said[said != ""]
        literal = words.words_that_are_classes(truth, said, bool(config.reviewer), config)
        return literal, apart or words.spellings_that_are_classes(truth, said)

    def _read_answers(self) -> tuple[list[str], Answers]:
        config, numbers = self.config, self._review_numbers
        table = numbers.table
        columns = (table.text(name).names for name in expert_columns(table, config.replies))
        if not config.replies or (self.young and not any(map(any, columns))):
            return [], Answers.from_dense(np.empty((len(self.rows), 0)))
        holds: Literal["outcomes", "classes"] = "outcomes" if config.outcome else "classes"
        reviews = Reviews(numbers, config.replies, config.reviewer, self.classes, config, holds)
        match = self._in_own_rows if config.reviews is None else self._by_id
        case, answer = match(reviews)
        if not len(case):
            raise InputError(
                f"No case has an answer in {listing(config.replies)}. Check the columns' names, "
                "and that both files spell the ids alike."
            )
        check_size(len(self.rows), len(self.classes), len(reviews.experts))
        propensity = confidence = price = score = minutes = None
        if config.asked_prob:
            reviewed = np.isin(np.arange(len(numbers.table)), reviews.row)
            recorded = read_propensities(numbers, config.asked_prob, reviewed)
            propensity = recorded[reviews.row[answer]]
        if config.expert_confidence:
            confidence = reviews.confidences(config.expert_confidence)[answer]
        if config.price:
            price = reviews.prices(config.price)[answer]
        if config.minutes:
            minutes = reviews.minutes(config.minutes)[answer]
        case, expert = case.astype(np.int32), reviews.expert[answer].astype(np.int32)
        said = reviews.said[answer].astype(np.int32)
        if not np.isnan(reviews.score).all():
            score = reviews.score[answer]
            said = stand_ins(said, score, self._labels[self.rows][case], len(self.classes) or 2)
        counts = np.bincount(expert, minlength=len(reviews.experts))
        by_count = np.argsort(-counts, kind="stable")
        busiest = [f"{reviews.experts[j]} ({counts[j]:,})" for j in by_count]
        suspects.warn_of_typos("experts", reviews.experts, counts)
        log.info(f"Experts ({len(counts):,}), with {len(case):,} answers: {listing(busiest, 50)}.")
        details = propensity, confidence, score, price, minutes
        answers = Answers(case, expert, said, len(self.rows), len(counts), *details)
        return reviews.experts, answers.where(np.lexsort((case, expert)))

    def _in_own_rows(self, reviews: Reviews) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a case and an answer, once the reviews of one case are made one case."""
        case = np.full(len(self.table), -1)
        case[self.rows] = self._cases_of_rows()
        self.rows = self.rows[np.unique(case[self.rows], return_index=True)[1]]
        reviews.leave_out(case[reviews.row] < 0, "their rows are left out")
        reviews.leave_out_repeats(case)
        return case[reviews.row], np.arange(len(reviews.row))

    def _cases_of_rows(self) -> np.ndarray:
        config, table, rows = self.config, self.table, self.rows
        if not config.reviewer:
            return np.arange(len(rows))
        of_the_case = roles.model_inputs(table, config)
        if self._ids is None:
            hashes = table.row_hashes(
                [*filter(None, [config.label]), *of_the_case, *self.free_columns]
            )
            if suspects.repeats_cases(hashes[rows]):
                self._keep_together(hashes)
            return np.arange(len(rows))
        unit = Column.of(self._ids[rows], sort=False).codes
        answer = next(iter(expert_columns(table, config.replies)))
        who = reviewers(table, config.reviewer, answer, config)
        reviewer = names.positions(who, names.distinct(who))[rows]
        labels, free = self._labels[rows], self.free_columns
        grouping = group_rows(table, config, rows, unit, labels, reviewer, free, of_the_case)
        self._labels[rows] = grouping.labels
        self.free_columns = [name for name in free if name not in grouping.of_the_review]
        return grouping.case

    def _keep_together(self, hashes: np.ndarray) -> None:
        """Give rows that may be one case one id, so that none is both learned and tested."""
        found = "Many rows differ only in reviewer and answer."
        fix = "If they are reviews of one case, name it with --id."
        if self.config.split:
            self.warnings.append(f"{found} In two splits, they flatter the model. {fix}")
            return
        log.info(f"{found} Such rows stay in one split. {fix}")
        _, first, twin = np.unique(hashes, return_index=True, return_inverse=True)
        self._ids = np.array([f"(row {row + 1})" for row in first.tolist()], object)[twin]

    def _by_id(self, reviews: Reviews) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a case and an answer of the separate file that have one id."""
        config, table = self.config, self._review_numbers.table
        ours, subject = self._subjects(table, self.rows)
        lost = subject[reviews.row] > ours.max()
        examples = dict.fromkeys(table.words(config.id or "").values()[reviews.row[lost]])
        reviews.leave_out(lost, f"no case has their {config.id}: {listing(map(repr, examples), 3)}")
        reviews.leave_out_repeats(subject)
        case, answer = matching_pairs(ours, subject[reviews.row])
        if len(answer) > len(reviews.row):
            log.warning(f"Some rows share their {config.id}. An answer counts for each of them.")
        return case, answer

    def _subjects(self, reviews: Table, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids of these rows and of the separate file's, as numbers."""
        assert self._ids is not None
        theirs = id_keys(typed_ids(reviews, self.config.id or ""))
        codes = Column.of(np.concatenate([self._ids[rows], theirs], dtype=object), sort=False).codes
        return codes[: len(rows)], codes[len(rows) :]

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
        kinds, kind = np.unique(list(_SPLITS.values()), return_inverse=True)
        split = kind[spelling]
        if self._ids is not None:
            unit = Column.of(self._ids[self.rows], sort=False).codes
            first = np.unique(unit, return_index=True)[1]
            for row in self.rows[split != split[first][unit]][:1]:
                raise InputError(
                    f"{self.table.where(row)}: {self._ids[row]!r} is in another split than before, "
                    "so a case would be both learned and tested. Give each id one split."
                )
        return {str(kinds[each]): np.flatnonzero(split == each) for each in np.unique(split)}

    def _groups(self) -> dict[str, Column]:
        """Every column with few values, apart from those with a role, for metrics by group."""
        groups, candidates = {}, [*self.free_columns, *self.config.ignore]
        for name in self.numbers.with_few_values(candidates, 3 * MAX_GROUPS):
            column = self.table.text(name)
            values = [*names.distinct(column, self.rows), ""]
            if 1 < len(values) <= MAX_GROUPS + 1:
                order = Column.of(np.array(values, object))
                codes = order.codes[names.positions(column, values)[self.rows]]
                groups[self.table.column(name)] = Column(codes, order.names).take(slice(None))
        return groups
