"""The arguments of a queue as arrays of their full shape."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from l2d.core.errors import InputError


def as_array(value: Any) -> Any:
    if value is None or type(value) is np.ndarray:
        return value
    if hasattr(value, "detach"):  # a tensor, on any device
        value = value.detach().cpu()
        value = value.double() if value.is_floating_point() else value
    return np.asarray(value)


def mean_case(value: Any, dimensions: int) -> Any:
    """An argument that may have a row for each case, as one for all."""
    array = as_array(value)
    by_case = array is not None and array.ndim > dimensions
    return array.sum(0) / max(len(array), 1) if by_case else array


def filled(value: Any, default: float, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An argument in its full shape. One value may stand for all, and one row for all cases."""
    if value is None:
        return constant(default, shape, dtype)
    array: np.ndarray = np.asarray(as_array(value), dtype)
    has_missing = dtype is float and np.count_nonzero(array != array)
    if array.shape != shape[len(shape) - array.ndim :] or has_missing:
        raise InputError(
            f"The queue needs the shape {shape}, or one value, with no NaN, and got {array!r}. "
            "Write math.inf for a capacity with no limit."
        )
    if array.size != math.prod(shape):
        return np.broadcast_to(array, shape)
    view = array.reshape(shape)  # The same, in a tenth of the time that one case can spare.
    view.setflags(write=False)
    return view


@lru_cache(maxsize=256)
def constant(value: float, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    return np.broadcast_to(np.asarray(value, dtype), shape)
