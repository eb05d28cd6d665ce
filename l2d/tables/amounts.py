"""A cost or a price as users write it: a number, `COL` or `A*COL+B`. It is never evaluated."""

import math
import re
from typing import Any

from l2d.core.errors import InputError
from l2d.data.terms import LARGEST, Amount
from l2d.tables.numbers import Numbers
from l2d.tables.numerals import is_infinite

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# A name may hold spaces, dots and inner hyphens. Brackets must close at its end, as in fee (EUR).
_COLUMN = r"[^\W\d](?:[\w .]|-(?=[^\W\d]))*?(?: \([^()*+]*\))?"
_LINEAR = re.compile(
    rf"(?:(?P<slope>{_NUMBER})\s*\*\s*)?(?P<column>{_COLUMN})\s*(?P<base>[+-]\s*{_NUMBER})?"
)


def parse_amount(written: Any, where: str) -> Amount:
    """`where` names the file and the row, for this message and for later ones."""
    text = str(written).strip()
    if re.fullmatch(_NUMBER, text) and float(text) <= LARGEST:
        return Amount(float(text))
    linear = _LINEAR.fullmatch(text) if isinstance(written, str) else None
    if linear is None or is_infinite(text):
        raise InputError(
            f"{where}: {text!r} is no amount. Write a number of 0 or more, a column's name, or "
            "A*COL+B, as in 0.5*amount+10."
        )
    base = float((linear["base"] or "0").replace(" ", ""))
    return Amount(base, float(linear["slope"] or 1), linear["column"].strip(), where)


def read_amounts(numbers: Numbers, name: str) -> list[Amount | None]:
    """A column of amounts, with None for an empty cell."""
    table, values = numbers.table, numbers.read(name)
    numbers.refuse(name, (values < 0) | (values > LARGEST), f"an amount from 0 to {LARGEST:g}")
    amounts: list[Amount | None] = []
    for row, (cell, value) in enumerate(zip(table.text(name).values(), values, strict=True)):
        if not math.isnan(value):
            amounts.append(Amount(float(value)))
        else:
            amounts.append(parse_amount(cell, table.where(row)) if cell else None)
    return amounts
