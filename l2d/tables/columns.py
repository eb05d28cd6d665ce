"""A table's columns as the typed columns of its cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from l2d.core.errors import InputError, listing, suggestion
from l2d.core.progress import log
from l2d.data.cases import Cases, Column
from l2d.data.names import key
from l2d.data.terms import Amount, Limit, Terms
from l2d.tables.model_probs import read_confidence, read_labels, read_probs
from l2d.tables.numbers import LARGEST, Numbers
from l2d.tables.table import Table

_MOSTLY = 0.8


@dataclass(frozen=True)
class ModelLabel:
    """The columns with the label of a user's own model, and with its confidence in that."""

    label: str
    confidence: str | None
    classes: Sequence[str]

    @property
    def names(self) -> list[str]:
        return list(filter(None, [self.label, self.confidence]))


@dataclass(frozen=True)
class Schema:
    """The columns to read as numbers, as text, as paths of images and as probabilities.

    `terms` read columns too, and `kept` are numbers that later terms may want.
    """

    numbers: Sequence[str] = ()
    texts: Sequence[str] = ()
    image: str | None = None
    probs: Sequence[str] = ()
    model_label: ModelLabel | None = None
    terms: Terms = field(default_factory=Terms)
    kept: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [
            *self.numbers,
            *self.texts,
            *filter(None, [self.image]),
            *self.probs,
            *(self.model_label.names if self.model_label else ()),
        ]


def infer_types(numbers: Numbers, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those of these columns that hold mostly numbers, and the others."""
    numbers.parse(names)
    shares = {name: numbers.census(name).numeric_share for name in names}
    for name, share in shares.items():
        if 0.3 < share < _MOSTLY and len(numbers.table.text(name).names) > 20:
            example = numbers.table.text(name).values()[numbers.unreadable(name)[0]]
            log.warning(
                f"The column {name} mixes numbers with text such as {example!r}, so it counts as "
                "categories. Empty those cells if it is a number."
            )
    numeric = [name for name, share in shares.items() if share >= _MOSTLY]
    return numeric, [name for name, share in shares.items() if share < _MOSTLY]


def read_columns(numbers: Numbers, schema: Schema, rows: np.ndarray) -> Cases:
    """These rows as cases. Their columns have the schema's names, however the table spells them."""
    table = numbers.table
    numbers.parse([*schema.numbers, *schema.probs])
    all_in_order = np.array_equal(rows, np.arange(len(table)))
    some = slice(None) if all_in_order else rows  # A slice copies nothing.
    values = {name: _numbers_or_gaps(numbers, name)[some] for name in schema.numbers}
    if schema.probs:
        values |= zip(schema.probs, read_probs(numbers, schema.probs, rows).T, strict=True)
    texts = {name: table.text(name).take(rows) for name in schema.texts}
    if own := schema.model_label:
        texts[own.label] = read_labels(table, own.label, own.classes, rows)
        if own.confidence:
            values[own.confidence] = read_confidence(numbers, own.confidence, rows)
    if schema.image:
        texts[schema.image] = _image_paths(table, schema.image, rows)
    for name in [*schema.kept, *_numbers_of_terms(numbers, schema.terms, rows)]:
        if key(name) not in map(key, values):
            values[name] = numbers.read(name)[some]
    for limit in schema.terms.limits:
        if limit.only:  # As typed, since a roster may name the value NA.
            texts[limit.heading] = table.words(limit.column).take(rows)
    return Cases(np.arange(len(rows)), numbers=values, texts=texts)


def _numbers_of_terms(numbers: Numbers, terms: Terms, rows: np.ndarray) -> list[str]:
    """The columns that the terms read as numbers, once all their columns are known to serve."""
    table, read = numbers.table, np.isin(np.arange(len(numbers.table)), rows)
    written: list[Amount | Limit] = [*terms.amounts, *terms.limits]
    for term in written:
        if (name := term.column or "") not in table:
            advice = suggestion(name, table.columns) or f"It has {listing(table.columns, 30)}."
            raise InputError(
                f"{term.where}: {table.name} has no column {name!r}. {advice} "
                "Mend the name, or add the column."
            )
    bounded = [limit.column for limit in terms.limits if not limit.only]
    for name in bounded:
        unreadable = np.isnan(numbers.read(name)) & ~numbers.empty(name)
        numbers.refuse(name, read & unreadable, "a number, which the roster's limits need,")
    for amount in terms.amounts:
        value = amount.slope * numbers.read(amount.column or "") + amount.base
        wanted = f"a number that makes {amount.spelled()} 0 or more"
        numbers.refuse(amount.column or "", read & ~((value >= 0) & (value <= LARGEST)), wanted)
    return [*bounded, *(amount.column or "" for amount in terms.amounts)]


def _image_paths(table: Table, name: str, rows: np.ndarray) -> Column:
    cells = table.text(name).take(rows)
    paths = [table.folder / cell for cell in cells.names]
    lost = np.flatnonzero(np.array([not path.is_file() for path in paths], bool)[cells.codes])
    if len(lost):
        raise InputError(
            f"{table.where(rows[lost[0]])}: there is no image {paths[cells.codes[lost[0]]]} "
            f"({len(lost):,} missing in all). Give paths relative to the table's folder, or "
            "absolute ones."
        )
    return Column(cells.codes, list(map(str, paths)))


def _numbers_or_gaps(numbers: Numbers, name: str) -> np.ndarray:
    if len(bad := numbers.unreadable(name)):
        table = numbers.table
        example = f"{table.where(bad[0])} has {table.text(name).values()[bad[0]]!r}"
        if numbers.census(name).numeric_share < 0.5 and len(bad) > 2:
            raise InputError(f"{name} must hold numbers, as it did in training, but {example}.")
        log.warning(
            f"{len(bad):,} of the cells of {name} are no numbers and count as gaps: {example}."
        )
    return numbers.read(name)
