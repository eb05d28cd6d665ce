"""A log that is still being written, in which answers and truths may be yet to come."""

from collections.abc import Sequence

import numpy as np

from l2d.data import names
from l2d.data.feedback import Feedback
from l2d.tables.log import Log

_DECIDED_AT = "decided_at"


class GrowingLog(Log):
    """A log to monitor. Unlike one to train on, it may have no answers, or only right ones."""

    young = True

    @property
    def timed(self) -> bool:
        return self._times is not None or _DECIDED_AT in self.table

    def in_order(self) -> np.ndarray:
        """The cases by their time, or else as the file has them. Those of one time are shuffled."""
        if self._times is None:
            return np.argsort(self.rows)
        draws = np.random.default_rng(0).random(len(self.table))
        return np.lexsort((draws[self.rows], self._times))

    def when(self, case: int) -> str | None:
        """A case's time as the file spells it, if it has one."""
        for name in filter(None, [self.config.time, _DECIDED_AT]):
            if name in self.table:
                column = self.table.text(name)
                return f"{name} {column.names[column.codes[self.rows[case]]]}"
        return None

    def sent(self, team: Sequence[str], feedback: Feedback) -> tuple[np.ndarray, np.ndarray]:
        """N, whether each case was deferred, and N×J to whom, answered or not."""
        asked, table = feedback.asked.copy(), self.table
        for name in filter(None, [self.config.reviewer, "expert"]):
            if name in table:
                expert = names.positions(table.words(name), team)[self.rows]
                asked[expert >= 0, expert[expert >= 0]] = True
        deferred = asked.sum(1) > 0
        if "deferred" in table:
            deferred |= names.positions(table.words("deferred"), ["true", "1"])[self.rows] >= 0
        return deferred, asked
