"""New cases, from a table or an array."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from l2d.base.errors import InputError
from l2d.base.files import existing_file
from l2d.base.progress import log
from l2d.data.cases import Cases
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
