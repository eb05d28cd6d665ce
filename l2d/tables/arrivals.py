"""New cases, from a table or an array."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import existing_file
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import Cases, numbered
from l2d.data.names import MISSING_WORDS, key
from l2d.data.schema import Schema
from l2d.data.terms import Terms
from l2d.tables.columns import TableCells
from l2d.tables.frames import among_text
from l2d.tables.ids import typed_ids
from l2d.tables.numbers import Numbers
from l2d.tables.numerals import in_ascii
from l2d.tables.table import Table
from l2d.tables.times import read_times


@dataclass(frozen=True, eq=False)
class Arrivals:
    """New cases, and for each row of their table its case. Identical rows of one id share one."""

    cases: Cases
    case_of_row: np.ndarray
    numbers: Numbers | None = None

    def columns(self, schema: Schema, terms: Terms) -> dict[str, np.ndarray]:
        """All of the table's columns as they were typed, but numbers with one decimal mark."""
        if (numbers := self.numbers) is None:
            raise InputError(
                "This run takes arrays, which have no columns. Leave out --with-inputs."
            )
        table, columns = numbers.table, {}
        numeric = set(map(key, schema.number_columns(terms)))
        textual = set(map(key, schema.word_columns(terms)))
        for name in (name for name in table.columns if name not in table.unnamed):
            census, columns[name] = numbers.census(name), table.words(name).values()
            is_open = census.open_comma or census.open_point
            has_marks = table.kind(name) == "float" or census.comma or is_open
            is_number = key(name) in numeric or (census.comma and not census.text)
            if has_marks and is_number and key(name) not in textual:
                columns[name] = _with_points(numbers.read(name), columns[name])
        return columns


def _with_points(values: np.ndarray, typed: np.ndarray) -> np.ndarray:
    """A per cent sign stays, since it tells a confidence's scale. So does text."""
    stays = np.isnan(values) & ~np.isin(typed, ["", *MISSING_WORDS])
    signed = np.array(["%" in in_ascii(cell) for cell in typed], bool) & ~stays
    if not (stays | signed).any():
        return values
    cells = np.where(np.isnan(values), typed, list(map(among_text, values.tolist())))
    cells[signed] = [f"{among_text(round(100 * value, 10))}%" for value in values[signed].tolist()]
    return cells


def read_new_cases(
    source: Any, schema: Schema, terms: Terms, config: Config, by_period: bool = False
) -> Arrivals:
    """Their ids are as they were typed. A table with no rows is a quiet day.

    With `by_period` they have their times, so that each period gets its own capacities.
    """
    wanted = [*schema.number_columns(Terms()), *schema.word_columns(Terms())]
    table = Table(source, wanted, hints=[config.id or ""], may_be_empty=True)
    needed = set(map(key, [*schema.number_columns(terms), *schema.word_columns(terms)]))
    for file, lacking in table.lacking.items():
        for name in (name for name in lacking if key(name) in needed):
            raise InputError(f"{file} has no column {name!r}. Add it, empty if it is not known.")
    numbers, ids = Numbers(table, config.decimal, schema.marks), None
    rows = case = np.arange(len(table))
    if config.id and config.id in table:
        ids = typed_ids(table, config.id)
    elif config.id:
        log.warning(f"{table.name} has no column {config.id}, so its rows are numbered.")
    if ids and len(ids.names) < len(table):
        # A row with no id is nobody's twin.
        unit = np.where(ids.without(MISSING_WORDS).values() == "", len(table) + rows, ids.codes)
        named = [name for name in table.columns if name not in table.unnamed]
        case = numbered(unit, table.row_hashes(named))
        rows = np.unique(case, return_index=True)[1]
    if len(rows) < len(table):
        log.warning(
            f"{len(table) - len(rows):,} rows of {table.name} repeat an earlier one. Each gets "
            "that row's decision, and uses no further capacity."
        )
    cases = schema.read(TableCells(numbers, rows, terms, config.missing), terms)
    if by_period and config.time and len(table):
        times = read_times(numbers, config.time, config.dates, config.timezone)
        numbers.refuse(config.time, np.isnan(times), "the case's time, which --period goes by,")
        cases = replace(cases, times=times[rows], log_times=times[:0])
    return Arrivals(replace(cases, ids=ids and ids.take(rows)), case, numbers)


def read_array(cases: Any, shape: tuple[int, ...]) -> Arrivals:
    """Inputs like those of a registered data set."""
    wanted = f"an array of finite numbers with the shape {('N', *shape)}".replace("'", "")
    try:
        stored = isinstance(cases, str | os.PathLike)
        array = np.load(existing_file(cases)) if stored else np.asarray(cases)
        usable = array.shape[1:] == shape and np.isfinite(array).all()
    except InputError:
        raise
    except (ValueError, TypeError, EOFError, AttributeError):
        usable = False
    if not usable:
        raise InputError(
            f"This run was not trained on a table. Give it {wanted}, saved with numpy.save."
        )
    rows = np.arange(len(array))
    return Arrivals(Cases(rows, inputs=array), rows)
