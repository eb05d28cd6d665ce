"""A table's columns as the typed columns of its cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from l2d.base.errors import InputError
from l2d.base.progress import log
from l2d.data.cases import Cases, Column
from l2d.tables.model_probs import read_probs
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table

_MOSTLY = 0.8


@dataclass(frozen=True)
class Schema:
    """The columns to read as numbers, as text, as paths of images and as probabilities."""

    numbers: Sequence[str] = ()
    texts: Sequence[str] = ()
    image: str | None = None
    probs: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.texts, *filter(None, [self.image]), *self.probs]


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
    some = slice(None) if len(rows) == len(table) else rows  # A slice copies nothing.
    values = {name: _numbers_or_gaps(numbers, name)[some] for name in schema.numbers}
    if schema.probs:
        values |= zip(schema.probs, read_probs(numbers, schema.probs, rows).T, strict=True)
    texts = {name: table.text(name).take(rows) for name in schema.texts}
    if schema.image:
        texts[schema.image] = _image_paths(table, schema.image, rows)
    return Cases(np.arange(len(rows)), numbers=values, texts=texts)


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
