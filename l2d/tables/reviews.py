"""Experts' answers in a table: a column for each expert, or a reviewer and an answer column."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.base.progress import log
from l2d.data import names
from l2d.tables.table import Table


class Reviews:
    """Answer i is the class `said[i]`, given by `experts[expert[i]]` in the table's `row[i]`."""

    def __init__(
        self, table: Table, answer: Sequence[str], reviewer: str | None, classes: Sequence[str]
    ) -> None:
        if reviewer is not None and len(answer) != 1:
            raise InputError("With --reviewer, give --answer once: the column with their answers.")
        columns = [table.text(name) for name in answer]
        said = np.concatenate([names.positions(column, classes) for column in columns])
        if reviewer is None:
            self.experts = [table.column(name) for name in answer]
            expert = np.repeat(np.arange(len(answer)), len(table))
        else:
            self.experts = names.distinct(who := table.text(reviewer))
            expert = names.positions(who, self.experts)
        self._source = table.name
        given = np.flatnonzero(said != -1)
        self.row, self.expert, self.said = given % len(table), expert[given], said[given]
        if (strange := self.said == -2).any():
            cells = Counter(np.concatenate([column.values() for column in columns])[said == -2])
            examples = listing((f"{cell!r} ×{n:,}" for cell, n in cells.most_common()), 5)
            if strange.all():
                raise InputError(
                    f"No answer in {table.name} is one of the classes {listing(classes)}: found "
                    f"{examples}. Spell the answers as the labels are, or name another column."
                )
            self.leave_out(strange, f"no known class: {examples}")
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
    if len(said) and (labels == said).all():
        raise InputError(
            f"All {len(said):,} answers equal the label, so the reviewers look perfect and "
            "deferring would always seem to pay. The label must be independent of the answers: "
            "a later outcome, or an audit."
        )
