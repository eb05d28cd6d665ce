"""The store as a review log, laid out as the run's own was, so that the same flags read it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from l2d.core.settings.config import Config
from l2d.data.names import key
from l2d.inference.columns import Columns
from l2d.serving.ledger import Ask, Record
from l2d.tables.frames import among_text

# The key None holds a cell for which the log has no column.
Row = dict[str | None, Any]

_OF_THE_DECISION = ("deferred", "prediction", "model_confidence", "expert_confidence", "audit")


@dataclass(frozen=True)
class Layout:
    """The names of a log's columns. With no `reviewer`, each expert has columns of their own.

    `replies` are the names or patterns of the answers or, `by_outcome`, of the outcomes.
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

    @classmethod
    def of(cls, config: Config, experts: Sequence[str]) -> Self:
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
        )

    def rows(self, record: Record) -> Iterator[Row]:
        """One for each of a case's reviews, or one for them all where experts have columns."""
        first, asks = record.decision, record.asks or [Ask("")]
        inputs: Row = {n: cell for n, cell in record.inputs.items() if key(n) != key(self.id)}
        case: Row = {self.id: record.id, self.time: record.decided_at, self.weight: 1}
        case |= dict.fromkeys(self.ignored)
        case |= inputs
        after: Row = {name: first[name] for name in _OF_THE_DECISION if name in first}
        after |= {self.audit_prob: first.get("audit_prob"), self.label: record.label}
        after |= {"run": record.run, "decided_at": record.decided_at}
        if self.reviewer is not None:
            for ask in asks:
                review: Row = {self.reviewer: ask.expert, self.asked_prob: ask.asked_prob}
                yield case | review | self._cells(ask) | after
            return
        review = {"expert": first["expert"], self.asked_prob: asks[0].asked_prob}
        for ask in (*map(Ask, self.experts), *record.asks):
            review |= self._cells(ask)
        yield case | review | after

    def _cells(self, ask: Ask) -> Row:
        def column(pattern: str | None) -> str | None:
            return pattern and pattern.replace("*", "" if self.reviewer else ask.expert)

        own = [name for name in self.replies if self.reviewer or key(name) == key(ask.expert)]
        name = next(iter([*own, *(name for name in self.replies if "*" in name)]), ask.expert)
        reply = ask.outcome if self.by_outcome else ask.answer
        cells = (name, reply), (self.confidence, ask.confidence), (self.price, ask.price)
        return {column(pattern): cell for pattern, cell in cells}


def log_columns(records: Iterable[Record], layout: Layout) -> Columns:
    """Names that differ only in letter case are one column."""
    cells: dict[str, dict[int, object]] = {}
    spelled: dict[str, str] = {}
    known: dict[str, str] = {}
    count = 0
    for count, row in enumerate((row for record in records for row in layout.rows(record)), 1):
        for name, cell in row.items():
            if name:
                if name not in known:
                    known[name] = spelled.setdefault(key(name), name)
                cells.setdefault(known[name], {})[count - 1] = cell
    return {name: _column([own.get(row) for row in range(count)]) for name, own in cells.items()}


def _column(cells: list[object]) -> np.ndarray:
    kinds = set(map(type, cells))
    if kinds == {bool}:
        return np.array(cells, bool)
    if float in kinds and kinds <= {float, int, type(None)}:
        return np.array(cells, float)
    return np.array(list(map(among_text, cells)), object)
