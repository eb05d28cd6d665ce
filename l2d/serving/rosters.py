"""Whether live cases can follow a roster or costs, which is asked before those are in force."""

import difflib
from collections.abc import Sequence
from typing import Any

from l2d.core.errors import InputError, listing, suggestion
from l2d.core.files import Json
from l2d.data.names import key
from l2d.data.terms import Amount, Terms
from l2d.inference.predictor import Predictor
from l2d.tables.records import number_of

# For each column's key, some of its values. With none, it may hold anything.
Samples = dict[str, list[Any]]


def check_roster(terms: Terms, now: Predictor, latest: Sequence[Json], starts: bool) -> None:
    """Refuse terms that would fail cases like the `latest`, or like training's if there are none.

    A server that `starts` may be about to get a new column, so there only a slip is refused: a
    near miss, or a bare word for an amount, such as the price `cheap`.
    """
    samples = _samples(now, latest, starts)
    for term in terms.on_columns:
        name = key(term.column)
        is_bare = isinstance(term, Amount) and (term.slope, term.base) == (1, 0)
        is_slip = is_bare or difflib.get_close_matches(name, samples, 1, 0.8)
        if name in samples or (starts and not is_slip):
            continue
        advice = suggestion(name, samples) or f"They have {listing(samples) or 'none'}."
        fix = "Give a number or a column" if isinstance(term, Amount) else "Mend the name"
        raise InputError(
            f"{term.where}: the cases have no column {term.column!r}. {advice} {fix}. A new "
            "column can be named once a case has come with it."
        )
    for term in terms.on_numbers:
        cells = [cell for cell in samples.get(key(term.column), ()) if cell not in (None, "")]
        if cells and sum(_fits(term, cell) for cell in cells) <= len(cells) / 2:
            wanted = f"make {term.spelled()} 0 or more" if isinstance(term, Amount) else "compare"
            raise InputError(
                f"{term.where}: most cases have no number in {term.column} by which to {wanted}. "
                f"Name another column, or list values under only_{term.column}."
            )


def _samples(now: Predictor, latest: Sequence[Json], starts: bool) -> Samples:
    schema, policy = now.schema, now.policy
    held, terms = policy.evidence.validation.cases, Terms() if starts else policy.terms
    trained: Samples = {key(name): [] for name in policy.config.ignore}
    # A column of many words has no values on record, so its name stands for them.
    trained |= {key(name): [name] for name in schema.word_columns(Terms())}
    trained |= {key(name): list(column.names) for name, column in held.groups.items()}
    trained |= {key(name): values[-100:].tolist() for name, values in held.numbers.items()}
    sent: Samples = {}
    for fields in latest:
        for name, cell in fields.items():
            sent.setdefault(key(name), []).append(cell)
    read = map(key, [*schema.number_columns(terms), *schema.word_columns(terms)])
    required = {name: trained.get(name, []) for name in read}
    return required | (trained if starts or not latest else {}) | sent


def _fits(term: Any, cell: Any) -> bool:
    try:
        number = number_of(cell)
    except ValueError:
        return False
    return number is None or not isinstance(term, Amount) or term.slope * number + term.base >= 0
