"""Data frames, mappings and arrays as columns that keep their types."""

from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.tables.numerals import written

_EXACT = 2**53  # The whole numbers that a float holds.


def frame_columns(frame: Any, prefix: str = "x") -> dict[str, Any]:
    """The columns of a data frame, a mapping or an array, whose columns are numbered."""
    if hasattr(frame, "columns") or (hasattr(frame, "keys") and not hasattr(frame, "ndim")):
        names = list(getattr(frame, "columns", frame))
        columns = {str(name): _values(frame[name]) for name in names}
        if not any(values.ndim for values in columns.values()):  # Scalars are one case.
            columns = {str(name): _values([frame[name]]) for name in names}
    else:
        array = _values(frame)
        array = array.reshape(len(array), int(np.prod(array.shape[1:])))
        names = [f"{prefix}{position}" for position in range(array.shape[1])]
        columns = dict(zip(names, array.T, strict=True))
    if len(columns) < len(names) or len({values.shape for values in columns.values()}) > 1:
        raise InputError("Give each column a name of its own, and all of them the same length.")
    return columns


def _values(values: Any) -> np.ndarray:
    if hasattr(values, "toarray"):
        return values.toarray()
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def cell_text(cell: Any) -> str:
    """A typed cell as the text that a CSV file would hold."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    return "" if cell is None else str(cell)


def among_text(cell: Any) -> str:
    """A typed cell as text, for a column of text whose decimal mark may be another."""
    return written(cell).removesuffix(".0") if isinstance(cell, float) else cell_text(cell)


def typed(values: np.ndarray) -> np.ndarray:
    """A column as numbers or times where all its cells are such, and else as text."""
    if values.dtype.kind in "iu" or values.dtype in (np.float32, np.float64):
        return np.ascontiguousarray(values)
    if values.dtype.kind == "M":
        return values.astype("M8[us]")
    cells = [None if is_missing(cell) else cell for cell in values.tolist()]
    if all(cell is None or _is_number(cell) for cell in cells):
        return np.array(cells, np.float64)
    return np.array(list(map(among_text, cells)), object)


def _is_number(cell: Any) -> bool:
    return isinstance(cell, float) or (type(cell) is int and abs(cell) <= _EXACT)


def is_missing(cell: Any) -> bool:
    """Whether a cell is NaN, or pandas's NA or NaT."""
    is_nan = isinstance(cell, float) and cell != cell
    return is_nan or type(cell).__name__ in ("NAType", "NaTType")
