"""Inputs that are read when they are needed, so that they need not fit in memory."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import StrPath
from l2d.core.parts import fingerprints, loaders
from l2d.core.parts.reader import Reader, Transform

if TYPE_CHECKING:
    from torch import Tensor

_MOST_VALUES = 2**24  # In one batch, of which each loader holds several.


class Items(Protocol):
    """What a map-style `torch.utils.data.Dataset` is."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


class LazyInputs:
    """N inputs that loader processes read a batch at a time.

    items: anything with a length whose `[i]` is a PIL image, a tensor or an array, such as a torch
        `Dataset`. Of a tuple, such as (image, label), only the first is used.
    transform: gives each item one shape, D or C×H×W, as torchvision's transforms do.
    train_transform: takes its place in training. What it draws from the global generators of torch,
        NumPy or `random` follows from the run's seed, the epoch and the case.
    files: those that the items come from. Their bytes then identify the data, and are read again
        only when one changes. Without them, every run begins by reading every item.
    names: one for each item, for messages and as the ids of new cases.

    It stands in for an array: `inputs[rows]` and `reshape(N, ...)` are lazy too, `batches()` and
    `inputs[:, 0]` read a batch at a time, and `np.asarray(inputs)` reads all.

    >>> inputs = l2d.LazyInputs([np.full(2, i) for i in range(100)], transform=np.sqrt)
    >>> inputs.shape, inputs[9].tolist()
    ((100, 2), [3.0, 3.0])
    """

    def __init__(
        self,
        items: Items,
        *,
        transform: Transform | None = None,
        train_transform: Transform | None = None,
        files: Sequence[StrPath] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
            raise InputError(
                f"Lazy inputs are read by position, which a {type(items).__name__} cannot be. "
                "Give an object with __len__ and __getitem__, such as a map-style Dataset."
            )
        if names is not None and len(names) != len(items):
            raise InputError(f"{len(items):,} inputs have {len(names):,} names. Give one for each.")
        self._reader = Reader(items, transform, train_transform or transform, names)
        self._files, self._rows = files, np.arange(len(items))
        self._reshaped: tuple[int, ...] | None = None
        self._loaders = 0

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def shape(self) -> tuple[int, ...]:
        """N, and then the shape of one input."""
        return (len(self), *(self._reshaped or self._reader.example.shape))

    @property
    def ndim(self) -> int:
        """The length of `shape`."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        """uint8 for bytes and PIL images, and else float32."""
        return self._reader.example.dtype

    @property
    def names(self) -> list[str] | None:
        """Each input's name, if they were given."""
        names = self._reader.names
        return None if names is None else [names[row] for row in self._rows.tolist()]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all the items, once each is known to be readable."""
        cuts = self._view(np.arange(len(self._reader.items)))._cuts()
        return fingerprints.of_items(self._reader, cuts, self._files, self._loaders)

    def read_by(self, count: int) -> "LazyInputs":
        """The same inputs, read by this many loader processes, or with 0 by the caller's."""
        view = self._view(self._rows)
        view._loaders = count
        return view

    def batches(self) -> Iterator[np.ndarray]:
        """All the inputs in order, some at a time."""
        return (np.ascontiguousarray(batch.numpy()) for batch in self.tensors())

    def tensors(
        self, sizes: int | Sequence[int] = 256, *, seed: int | None = None, pinned: bool = False
    ) -> Iterator["Tensor"]:
        """Batches of these sizes, or of at most one size. A `seed` makes them training's."""
        read = partial(self._reader.batch, seed=seed)
        for batch in loaders.mapped(read, self._cuts(sizes), self._loaders, pinned):
            yield batch.reshape(len(batch), *self._reshaped) if self._reshaped else batch

    def reshape(self, *shape: Any) -> "LazyInputs":
        """Give each input another shape."""
        shape = tuple(shape[0]) if isinstance(shape[0], Sequence) else shape
        one = self._reader.example.reshape(shape[1:])
        if shape[0] not in (len(self), -1):
            raise TypeError("lazy inputs keep one row for each case")
        view = self._view(self._rows)
        view._reshaped = one.shape
        return view

    def __getitem__(self, index: Any) -> Any:
        rows, *within = index if isinstance(index, tuple) else (index,)
        if isinstance(rows, int | np.integer):
            return np.asarray(self[[rows]])[(0, *within)]
        if rows is Ellipsis:
            return self[(slice(None), ..., *within)]
        view = self._view(self._rows[rows])
        return view._mapped(lambda batch: batch[(slice(None), *within)]) if within else view

    def __iter__(self) -> Iterator[np.ndarray]:
        return (each for batch in self.batches() for each in batch)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        import psutil

        dtype = np.dtype(dtype or self.dtype)
        if (size := math.prod(self.shape) * dtype.itemsize) > psutil.virtual_memory().available:
            raise InputError(
                f"A part of this run needs {len(self):,} lazy inputs at once, and their "
                f"{size / 1e9:,.1f} GB do not fit in memory. Use the learner network, and let an "
                "expert of your own read inputs.batches()."
            )
        whole, start = np.empty(self.shape, dtype), 0
        for batch in self.batches():
            whole[start : start + len(batch)] = batch
            start += len(batch)
        return whole

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """An einsum that treats each case alone runs by batches. All else reads all the inputs."""
        if function is np.einsum and args[1] is self and _case_by_case(args[0]):
            return self._mapped(lambda batch: np.einsum(args[0], batch, *args[2:], **kwargs))
        return function(*_as_arrays(args), **{key: _as_arrays(v) for key, v in kwargs.items()})

    def _mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        batches = self.batches() if len(self) else [np.asarray(self)]
        # A result that is a view would keep its whole batch.
        return np.concatenate([function(batch).copy() for batch in batches])

    def _cuts(self, sizes: int | Sequence[int] = 256) -> list[np.ndarray]:
        if not isinstance(sizes, int):
            return np.split(self._rows, np.cumsum(sizes)[:-1])
        size = min(sizes, max(1, _MOST_VALUES // math.prod(self.shape[1:])))
        return [self._rows[start : start + size] for start in range(0, len(self), size)]

    def _view(self, rows: np.ndarray) -> "LazyInputs":
        view = copy.copy(self)
        view._rows = rows
        return view


def is_lazy(inputs: Any) -> bool:
    """Whether these are items to be read one by one, and nothing that NumPy takes as it is."""
    if isinstance(inputs, LazyInputs):
        return True
    plain = isinstance(inputs, str | list | tuple | dict) or hasattr(inputs, "__array__")
    return hasattr(inputs, "__getitem__") and not plain


def as_lazy(inputs: Any) -> LazyInputs:
    return inputs if isinstance(inputs, LazyInputs) else LazyInputs(inputs)


def _case_by_case(subscripts: str) -> bool:
    """Whether the first index of an einsum is also its result's, and no other operand's."""
    operands, _, result = subscripts.replace(" ", "").partition("->")
    return result[:1] == operands[0] and operands.count(operands[0]) == 1


def _as_arrays(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_as_arrays, value))
    return np.asarray(value) if isinstance(value, LazyInputs) else value
