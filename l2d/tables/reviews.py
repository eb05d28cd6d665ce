"""Experts' answers in a table: a column for each expert, or a reviewer and an answer column."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.base.progress import log
from l2d.data import names
from l2d.data.feedback import NO_DECISION
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table


class Reviews:
    """Answer i is the class `said[i]`, given by `experts[expert[i]]` in the table's `row[i]`."""

    def __init__(
        self,
        table: Table,
        answer: Sequence[str],
        reviewer: str | None,
        classes: Sequence[str],
        no_decision: Sequence[str],
    ) -> None:
        if reviewer is not None and len(answer) != 1:
            raise InputError("With --reviewer, give --answer once: the column with their answers.")
        columns = [table.text(name) for name in answer]
        said = np.concatenate([names.positions(column, classes) for column in columns])
        passed = np.concatenate([names.positions(column, no_decision) >= 0 for column in columns])
        if reviewer is None:
            self.experts = [table.column(name) for name in answer]
            expert = np.repeat(np.arange(len(answer)), len(table))
        else:
            self.experts = names.distinct(who := table.text(reviewer))
            expert = names.positions(who, self.experts)
        self._source = table.name
        given = np.flatnonzero(said != -1)
        self.row, self.expert, self.said = given % len(table), expert[given], said[given]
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


def check_independent(labels: np.ndarray, said: np.ndarray) -> None:
    """Refuse a log whose labels are just the answers."""
    compared = (labels >= 0) & (said >= 0)
    labels, said = labels[compared], said[compared]
    if len(said) and (labels == said).all():
        raise InputError(
            f"All {len(said):,} answers equal the label, so the reviewers look perfect and "
            "deferring would always seem to pay. The label must be independent of the answers: "
            "a later outcome, or an audit."
        )


def read_chances(numbers: Numbers, name: str, happened: np.ndarray) -> np.ndarray:
    """A column of chances, with NaN for an empty cell. What `happened` cannot have had none."""
    chances = numbers.read(name)
    valid = ((chances > 0) & (chances <= 1)) | ((chances == 0) & ~happened) | numbers.empty(name)
    numbers.refuse(name, ~valid, "a chance above 0 and up to 1")
    return chances
