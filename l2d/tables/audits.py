"""A log's audits, and the truths that turned up without one.

A chargeback comes only for a fraud. Weighted as if an audit had drawn it, it would inflate frauds.
"""

from dataclasses import dataclass

import numpy as np

from l2d.core.errors import InputError
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.tables.numbers import Numbers
from l2d.tables.reviews import SCORES, read_propensities
from l2d.tables.roles import AUDIT
from l2d.tables.suspects import SURPLUS

_NEARLY_ALL = 0.98
_NO = [word for word, score in SCORES.items() if not score] + ["0", "0.0"]


@dataclass(frozen=True, eq=False)
class Audits:
    """For each of the table's rows: an audit's propensity or NaN, and whether to drop its truth."""

    propensities: np.ndarray
    unasked: np.ndarray
    doubts: list[str]


def read_audits(
    numbers: Numbers, config: Config, rows: np.ndarray, known: np.ndarray
) -> Audits | None:
    """`rows` are the cases' rows, and `known` says of every row whether it has a truth."""
    if not config.audit_prob:
        return None
    table, unasked = numbers.table, np.zeros(len(known), bool)
    if not (AUDIT in table and names.key(config.audit_prob) != AUDIT):
        propensities = read_propensities(numbers, config.audit_prob, known)
        return Audits(propensities, unasked, _surplus(propensities[rows], known[rows]))
    passed_over = names.positions(table.words(AUDIT), _NO) >= 0
    propensities = read_propensities(numbers, config.audit_prob, known & ~passed_over)
    passed_over &= ~np.isnan(propensities)
    if (others := rows[passed_over[rows]]).size and known[others].mean() >= _NEARLY_ALL:
        # Every truth comes in anyway, so each stands for itself.
        return Audits(np.where(np.isnan(propensities), np.nan, 1), unasked, [])
    if count := int(known[others].sum()):
        if count == known[rows].sum():
            raise InputError(
                f"No case that {AUDIT} marks has its truth yet. Fill in {config.label} for those."
            )
        log.warning(
            f"Left out {count:,} truths of cases that no audit drew: they are no random sample."
        )
    return Audits(propensities, passed_over & known, [])


def _surplus(propensities: np.ndarray, known: np.ndarray) -> list[str]:
    """A log of audited rows alone has more truths than its propensities too, and is fine."""
    known, propensities = known[propensities > 0], propensities[propensities > 0]
    expected, spread = propensities.sum(), np.sqrt(propensities @ (1 - propensities))
    if known.sum() <= max(expected + 3.5 * spread, 1.02 * expected) or known.mean() >= _NEARLY_ALL:
        return []
    return [
        f"{SURPLUS}: {known.sum():,}, against about {expected:,.0f}. One that turned up unasked, "
        f"such as a chargeback, is no random sample. Add a column {AUDIT} that says whether an "
        "audit drew the case, or empty the other labels."
    ]
