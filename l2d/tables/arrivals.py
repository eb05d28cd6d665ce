"""New cases, from a table or an array."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from l2d.base.errors import InputError
from l2d.base.files import existing_file
from l2d.base.progress import log
from l2d.data.cases import Cases
from l2d.data.names import key
from l2d.settings.config import Config
from l2d.tables.columns import Schema, read_columns
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table


def read_new_cases(source: Any, schema: Schema, config: Config, expect_commas: bool) -> Cases:
    """A case for each row, with its id as it was typed."""
    table = Table(source, schema.names, hints=[config.id or ""])
    cases = read_columns(
        Numbers(table, config.decimal, expect_commas), schema, np.arange(len(table))
    )
    if config.id and config.id in table:
        return replace(cases, ids=table.text(config.id))
    if config.id:
        log.warning(f"{table.name} has no column {config.id}, so its rows are numbered.")
    return cases


def copied_columns(source: Any, wanted: Sequence[str], config: Config) -> dict[str, np.ndarray]:
    """All of a table's columns, to be written again: features as numbers, and else as typed."""
    table = Table(source, wanted, hints=[config.id or ""])
    numbers, columns = Numbers(table, config.decimal), {}
    for name in table.columns:
        numeric = key(name) in map(key, wanted) or table.kind(name) in ("float", "whole")
        # Decimal commas would be ambiguous in the queue's dialect.
        if numeric and numbers.saw_commas([name]) and not numbers.census(name).text:
            columns[name] = numbers.read(name)
        elif name not in table.unnamed:
            columns[name] = table.text(name).values()
    return columns


def read_array(cases: Any, shape: tuple[int, ...]) -> Cases:
    """Inputs like those of a registered data set."""
    wanted = f"an array of finite numbers with the shape {('N', *shape)}".replace("'", "")
    try:
        stored = isinstance(cases, str | os.PathLike)
        array = np.load(existing_file(cases)) if stored else np.asarray(cases)
        usable = array.shape[1:] == shape and len(array) and np.isfinite(array).all()
    except InputError:
        raise
    except (ValueError, TypeError, EOFError, AttributeError):
        usable = False
    if not usable:
        raise InputError(
            f"This run was not trained on a table. Give it {wanted}, saved with numpy.save."
        )
    return Cases(np.arange(len(array)), inputs=array)
