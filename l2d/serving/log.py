"""The store as a review log, laid out as the run's own was, so that the same flags read it."""

import itertools
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np

from l2d.core.settings.config import Config
from l2d.data.names import key
from l2d.inference.columns import Columns
from l2d.serving import ledger
from l2d.serving.calendar import spelled
from l2d.serving.ledger import Ask, Record
from l2d.serving.replies import has_say
from l2d.tables.frames import among_text

# The key None holds a cell for which the log has no column.
Row = dict[str | None, Any]

_CASES_AT_ONCE = 2000
_OF_THE_DECISION = ("deferred", "prediction", "model_confidence", "expert_confidence", "audit")


@dataclass(frozen=True)
class Layout:
    """The names of a log's columns. With no `reviewer`, each expert has columns of their own.

    `replies` are the names or patterns of the answers or, `by_outcome`, of the outcomes.
    `due` is the cases' field that `due_at` stands for.
    """

    id: str
    label: str | None
    reviewer: str | None
    replies: Sequence[str]
    by_outcome: bool
    confidence: str | None
    price: str | None
    asked_prob: str
    audit_prob: str
    time: str | None
    weight: str | None
    ignored: Sequence[str]
    experts: Sequence[str]
    minutes: str | None = None
    due: str | None = None

    @classmethod
    def of(cls, config: Config, experts: Sequence[str], due: str | None) -> Self:
        return cls(
            id=config.id or "id",
            label=config.label or (None if config.outcome else "label"),
            reviewer=config.reviewer if config.replies else "expert",
            replies=config.replies or ["answer"],
            by_outcome=bool(config.outcome),
            confidence=config.expert_confidence,
            price=config.price,
            asked_prob=config.asked_prob or "asked_prob",
            audit_prob=config.audit_prob or "audit_prob",
            time=config.time,
            weight=config.weight,
            ignored=config.ignore,
            experts=experts,
            minutes=config.minutes,
            due=due,
        )

    def rows(self, record: Record) -> Iterator[Row]:
        """One for each of a case's reviews, or one for them all where experts have columns."""
        first, asks = record.decision, record.asks or [Ask("")]
        left_out = key(self.id), key(self.due or "")
        inputs: Row = {n: cell for n, cell in record.inputs.items() if key(n) not in left_out}
        case: Row = {self.id: record.id, self.time: record.decided_at, self.weight: 1}
        if group := record.inputs.get(self.id):
            case |= {"id": record.id, self.id: group}
        case |= dict.fromkeys(self.ignored)
        case |= inputs
        after: Row = {name: first[name] for name in _OF_THE_DECISION if name in first}
        after |= {self.audit_prob: first.get("audit_prob"), self.label: record.label}
        after |= {"run": record.run, "decided_at": record.decided_at, **_ending(record)}
        if self.reviewer is not None:
            for ask in asks:
                review: Row = {self.reviewer: ask.expert, self.asked_prob: ask.asked_prob}
                yield case | review | self._cells(ask) | after | self._steps(ask)
            return
        review = {"expert": first["expert"], self.asked_prob: asks[0].asked_prob}
        for ask in (*map(Ask, self.experts), *record.asks):
            review |= self._cells(ask)
        yield case | review | after | self._steps(next(reversed(has_say(record)), asks[-1]))

    def _steps(self, ask: Ask) -> Row:
        steps: Row = {"assigned_at": spelled(ask.assigned), "answered_at": spelled(ask.replied)}
        steps[None if self.minutes else "review_minutes"] = ask.minutes
        return steps | {"only_logged": ask.only_logged, "corrected": ask.corrected}

    def _cells(self, ask: Ask) -> Row:
        def column(pattern: str | None) -> str | None:
            return pattern and pattern.replace("*", "" if self.reviewer else ask.expert)

        own = [name for name in self.replies if self.reviewer or key(name) == key(ask.expert)]
        name = next(iter([*own, *(name for name in self.replies if "*" in name)]), ask.expert)
        reply = ask.outcome if self.by_outcome else ask.answer
        cells = (name, reply), (self.confidence, ask.confidence), (self.price, ask.price)
        return {column(pattern): cell for pattern, cell in (*cells, (self.minutes, ask.minutes))}


def _ending(record: Record) -> Row:
    """How a case ended. One whose due time has passed has, though no server may have seen to it."""
    now, ticket, settled_at = record.now, record.ticket, record.settled_at
    is_final, unreviewed = not now["deferred"], now.get("unreviewed", False)
    if ticket and not is_final and ticket.due < ledger.now().timestamp():
        is_final, unreviewed, settled_at = True, ticket.is_wanted, spelled(ticket.due)
    ending: Row = {"final_label": now["prediction"] if is_final else None, "unreviewed": unreviewed}
    ending |= {"settled_at": settled_at}
    return ending | (
        {"due_at": spelled(ticket.due), "explored": bool(ticket.explorer)} if ticket else {}
    )


class SpooledLog:
    """A log of any length. Its cells wait in a scratch file until each column's type is known.

    Names that differ only in letter case are one column.
    """

    def __init__(self, records: Iterable[Record], layout: Layout, scratch: IO[bytes]) -> None:
        self.rows = self.cases = self._n_parts = 0
        self._scratch, records = scratch, iter(records)
        self._spelled: dict[str, str] = {}
        self._kinds: dict[str, set[type]] = {}
        while some := list(itertools.islice(records, _CASES_AT_ONCE)):
            self._add([row for record in some for row in layout.rows(record)])
            self.cases += len(some)

    def parts(self) -> Iterator[Columns]:
        """The rows in order, a few thousand at a time."""
        self._scratch.seek(0)
        for _ in range(self._n_parts):
            count, cells = pickle.load(self._scratch)
            yield {
                self._spelled[name]: _column(cells.get(name, [None] * count), kinds)
                for name, kinds in self._kinds.items()
            }

    def _add(self, rows: list[Row]) -> None:
        cells: dict[str, list[object]] = {}
        for position, row in enumerate(rows):
            for name, cell in row.items():
                if name:
                    if (own := key(name)) not in cells:
                        cells[own] = [None] * len(rows)
                        self._spelled.setdefault(own, name)
                    cells[own][position] = cell
        for name in cells:
            self._kinds.setdefault(name, {type(None)} if self.rows else set())
        for name, kinds in self._kinds.items():
            kinds.update(map(type, cells.get(name, [None])))
        pickle.dump((len(rows), cells), self._scratch)
        self.rows, self._n_parts = self.rows + len(rows), self._n_parts + 1


def _column(cells: list[object], kinds: set[type]) -> np.ndarray:
    if kinds == {bool}:
        return np.array(cells, bool)
    if float in kinds and kinds <= {float, int, type(None)}:
        return np.array(cells, float)
    return np.array(list(map(among_text, cells)), object)
