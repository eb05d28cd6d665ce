"""New cases, from a table or an array."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import existing_file
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import Cases, first_seen
from l2d.data.names import key
from l2d.tables.columns import Schema, read_columns
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table


@dataclass(frozen=True, eq=False)
class Arrivals:
    """New cases, and for each row of their table its case. Identical rows of one id share one."""

    cases: Cases
    case_of_row: np.ndarray


def read_new_cases(source: Any, schema: Schema, config: Config, expect_commas: bool) -> Arrivals:
    """Their ids are as they were typed. A table with no rows is a quiet day."""
    table = Table(source, schema.names, hints=[config.id or ""], may_be_empty=True)
    numbers, rows = Numbers(table, config.decimal, expect_commas), np.arange(len(table))
    if not (config.id and config.id in table):
        if config.id:
            log.warning(f"{table.name} has no column {config.id}, so its rows are numbered.")
        return Arrivals(read_columns(numbers, schema, rows), rows)
    ids, case = table.words(config.id), rows
    if len(ids.names) < len(table):
        # A row with no id is nobody's twin.
        unit = np.where(table.text(config.id).values() == "", len(table) + rows, ids.codes)
        same = [c for c in table.columns if c not in table.unnamed]
        keys = np.column_stack([unit, table.row_hashes(same).view(np.int64)])
        case = first_seen(np.unique(keys, axis=0, return_inverse=True)[1].reshape(-1))
        rows = np.unique(case, return_index=True)[1]
    if len(rows) < len(table):
        log.warning(
            f"{len(table) - len(rows):,} rows of {table.name} repeat an earlier one. Each gets "
            "that row's decision, and uses no further place."
        )
    return Arrivals(replace(read_columns(numbers, schema, rows), ids=ids.take(rows)), case)


def copied_columns(source: Any, wanted: Sequence[str], config: Config) -> dict[str, np.ndarray]:
    """All of a table's columns, to be written again: features as numbers, and else as typed."""
    table = Table(source, wanted, hints=[config.id or ""], may_be_empty=True)
    numbers, columns = Numbers(table, config.decimal), {}
    for name in table.columns:
        numeric = key(name) in map(key, wanted) or table.kind(name) in ("float", "whole")
        # Decimal commas would be ambiguous in the queue's dialect.
        if numeric and numbers.saw_commas([name]) and not numbers.census(name).text:
            columns[name] = numbers.read(name)
        elif name not in table.unnamed:
            columns[name] = table.words(name).values()
    return columns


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
