"""Patterns that name several columns, in which what `*` matches names an expert or a class."""

import fnmatch
import re
from collections.abc import Sequence

from l2d.core.errors import InputError, listing
from l2d.data.names import key
from l2d.tables.table import Table


def columns_like(table: Table, pattern: str) -> list[str]:
    if pattern in table:
        return [table.column(pattern)]
    # Brackets are more often part of a name than a choice of letters, so that is tried first.
    for spelling in (key(pattern).replace("[", "[[]"), key(pattern)):
        if found := [name for name in table.columns if fnmatch.fnmatchcase(key(name), spelling)]:
            break
    return found


def matching_columns(table: Table, pattern: str) -> list[str]:
    columns = columns_like(table, pattern)
    if not columns:
        raise InputError(
            f"No column of {table.name} matches {pattern!r}. It has {listing(table.columns)}. "
            "Put the pattern in quotes, so that the shell leaves it alone."
        )
    return columns


def starred(pattern: str, column: str) -> str:
    """What `*` matches in a column's name, or with no `*` the whole name."""
    before, star, after = pattern.partition("*")
    return column[len(before) : len(column) - len(after)] if star else column


def plain_names(patterns: Sequence[str]) -> list[str]:
    """Those of them that have no `*`, and so are sure to be in a header."""
    return [name for name in patterns if "*" not in name]


def expert_columns(table: Table, patterns: Sequence[str]) -> dict[str, str]:
    """Each column that these names and patterns stand for, with the name of its expert."""
    experts: dict[str, str] = {}
    for pattern in patterns:
        if "*" not in pattern or pattern in table:
            experts[table.column(pattern)] = table.column(pattern)
            continue
        for column in matching_columns(table, pattern):
            name = starred(pattern, column).strip() or column
            if column not in experts and key(name) in map(key, experts.values()):
                raise InputError(
                    f"In {table.name}, {column} names the expert {name!r}, and so does another "
                    "column. Rename one, or narrow the pattern."
                )
            experts[column] = name
    return experts


def columns_beside(
    table: Table, pattern: str, experts: Sequence[str], by_reviewer: bool
) -> list[str | None]:
    """Each expert's column under a pattern: one beside a reviewer's, or one for each."""
    columns = matching_columns(table, pattern)
    if len(columns) == 1 and (by_reviewer or len(experts) == 1):
        return [columns[0]] * len(experts)
    found: list[str | None] = [None] * len(experts)
    keys = list(map(key, experts))
    for column in columns:
        name = key(starred(pattern, column))
        # A column of answers may carry its own prefix or suffix, as in answer_ann.
        words = re.compile(rf"(^|[\W_]){re.escape(name)}($|[\W_])")
        matches = [j for j, each in enumerate(keys) if each == name]
        matches = matches or [j for j, each in enumerate(keys) if words.search(each)]
        if len(matches) != 1:
            raise InputError(
                f"In {table.name}, {column} matches {pattern!r}, and {name!r} is not one expert's "
                f"name: they are {listing(experts)}. Let * stand for the expert's name."
            )
        found[matches[0]] = column
    return found
