"""A table's side of the schema: fitting one to a log, and giving one the cells of a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from l2d.core.errors import InputError, listing, unknown
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import Column
from l2d.data.names import key
from l2d.data.rare import FEWEST
from l2d.data.schema import ModelLabel, Schema
from l2d.data.terms import Terms
from l2d.tables.numbers import Numbers
from l2d.tables.numerals import holds_a_value, is_infinite

_MOSTLY = 0.8
_MOST_MISSING_WORDS = 10


class TableCells:
    """These rows of a table, as a `Schema` reads them.

    missing: words for a missing number, beside those that training found.
    is_a_log: no case is to be decided, so any word such as `unknown` may pass for one of those.
    """

    def __init__(
        self,
        numbers: Numbers,
        rows: np.ndarray,
        terms: Terms,
        missing: Sequence[str],
        is_a_log: bool = False,
    ) -> None:
        self._missing, self._is_a_log = missing, is_a_log
        self._numbers, self._table, self._rows = numbers, numbers.table, rows
        self.folder = numbers.table.folder
        for term in terms.on_columns:
            try:
                self._table.column(term.column)
            except InputError as error:
                raise InputError(f"{term.where}: {error}") from error

    def __len__(self) -> int:
        return len(self._rows)

    def numbers(self, names: Sequence[str], schema: Schema, strict: bool) -> list[np.ndarray]:
        self._numbers.parse(names)
        for name in names:
            self._check_text(name, schema, strict)
        all_in_order = np.array_equal(self._rows, np.arange(len(self._table)))
        rows = slice(None) if all_in_order else self._rows  # A slice copies nothing.
        return [self._numbers.read(name)[rows] for name in names]

    def words(self, name: str) -> Column:
        return self._table.words(name).take(self._rows)

    def refuse(self, name: str, wrong: np.ndarray, wanted: str) -> None:
        for row in self._rows[wrong][:1]:
            cell = self._table.words(name).values()[row]
            raise InputError(f"{self._table.where(row)}: {name} is {cell!r}. Give {wanted}.")

    def _check_text(self, name: str, schema: Schema, strict: bool) -> None:
        """Refuse text among numbers, but for the words that mean a missing value."""
        if not len(text := self._numbers.unreadable(name)):
            return
        column = self._table.words(name).take(rows := self._rows[np.isin(self._rows, text)])
        known = set(map(key, [*schema.missing.get(name, ()), *self._missing]))
        is_stray = np.array([key(word) not in known for word in column.names], bool)[column.codes]
        if not len(stray := rows[is_stray]):
            return
        cells = column.values()[is_stray]
        first = f"{self._table.where(stray[0])} has {cells[0]!r:.60}"
        self.refuse(name, np.isin(self._rows, stray) & strict, "a number")
        if len(stray) > max((~self._numbers.empty(name)).sum() / 2, 2):
            raise InputError(f"{name} must hold numbers, as it did in training, but {first}.")
        for row, cell in zip(stray, cells, strict=True):
            if not self._is_a_log or holds_a_value(cell):
                raise InputError(
                    f"{self._table.where(row)}: {name} is {cell!r:.60}. Give a finite number. If "
                    "that means a missing value, empty the cell or name it with --set missing=[…]."
                )
        log.warning(
            f"{len(stray):,} of the cells of {name} are words and count as missing: {first}."
        )


def fit_schema(
    numbers: Numbers, features: Sequence[str], config: Config, classes: Sequence[str]
) -> Schema:
    """Decide once what each column is. `features` are the columns that have no other role."""
    told_numbers = {numbers.table.column(name) for name in config.number}
    told_categories = {numbers.table.column(name) for name in config.category}
    for name in (told_numbers | told_categories) - set(features):
        raise unknown("feature for --number or --category:", name, features)
    for name in told_numbers & told_categories:
        raise InputError(f"The column {name} is given to --number and to --category. Keep one.")
    numbers.parse(features)
    candidates = [name for name in features if name not in told_categories]
    numeric = [name for name in candidates if name in told_numbers or _is_number(numbers, name)]
    marks = {name: numbers.census(name).marks for name in numeric}
    return Schema(
        numbers=numeric,
        categories=sorted(set(features) - set(numeric), key=features.index),
        text=config.text,
        image=config.image,
        model_label=_model_label(numbers, config, classes),
        marks={name: min(shown) for name, shown in marks.items() if shown},
        missing={name: words for name in numeric if (words := _missing_words(numbers, name))},
    )


def _is_number(numbers: Numbers, name: str) -> bool:
    census = numbers.census(name)
    if census.code and census.code + census.whole + census.text + census.empty == sum(census):
        log.info(f"{name} has leading zeros, so it counts as codes. If not, add --number {name!r}.")
        return False
    if not 0 < census.numeric_share < _MOSTLY:
        return census.numeric_share >= _MOSTLY
    words, n_values = _words(numbers, name), len(numbers.table.text(name).names)
    if n_values <= 20:
        return False
    # Many numbers beside one word, such as `unknown`, have missing values, however many.
    finite = sorted(n for word, n in words.items() if not is_infinite(word))
    n_numbers = sum(census) - census.empty - sum(finite)
    if n_values - len(words) > 20 and n_numbers >= _MOSTLY * (n_numbers + sum(finite[:-1])):
        return True
    if census.numeric_share > 0.3:
        log.warning(
            f"The column {name} mixes numbers with text such as {next(iter(words))!r}, so it "
            f"counts as categories. If it is a number, add --number {name!r}."
        )
    return False


def _words(numbers: Numbers, name: str) -> Counter[str]:
    """The cells that are no numbers."""
    rows = numbers.unreadable(name)
    return Counter(numbers.table.words(name).values()[rows] if len(rows) else ())


def _missing_words(numbers: Numbers, name: str) -> list[str]:
    """The text that a column of numbers holds again and again, such as `unknown`."""
    counts = _words(numbers, name).most_common(_MOST_MISSING_WORDS)
    common = {word: n for word, n in counts if n >= FEWEST and not holds_a_value(word)}
    if common:
        shown = listing(f"{word!r} ×{n:,}" for word, n in common.items())
        log.warning(f"In {name}, these are no numbers and count as missing: {shown}.")
    return list(common)


def _model_label(numbers: Numbers, config: Config, classes: Sequence[str]) -> ModelLabel | None:
    if not config.model_label:
        return None
    own = ModelLabel(config.model_label, config.model_confidence, classes)
    values = numbers.read(own.confidence) if own.confidence else np.zeros(0)
    telling = values[abs(values) > 0]  # 0 is on every scale.
    if np.count_nonzero(telling < 0) > len(telling) / 2:
        return replace(own, scales=["logarithm"])
    if np.count_nonzero(telling > 1) > len(telling) / 2:
        return replace(own, scales=["per cent"], least=0.01 * bool(telling.min() >= 1))
    return own
