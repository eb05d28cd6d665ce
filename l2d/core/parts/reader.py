"""From the items of a lazy data set to arrays, with the randomness that belongs to each case."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from l2d.core.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from l2d.core.parts.lazy import Items

Transform = Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads items as arrays. A `seed` of None reads for evaluation, and a number for training."""

    items: "Items"
    transform: Transform | None
    train_transform: Transform | None
    names: Sequence[str] | None

    @cached_property
    def example(self) -> np.ndarray:
        """The first input, whose shape and type all must have."""
        if not len(self.items):
            raise InputError("The lazy inputs hold no case. Check where they are read from.")
        with undisturbed():
            return self._read(0, None)

    def name(self, row: int) -> str:
        return f"input {row}" if self.names is None else self.names[row]

    def batch(self, rows: np.ndarray, seed: int | None) -> "Tensor":
        """Images are N×C×H×W, with their channels last in memory, as a network takes them."""
        import torch

        with undisturbed():
            inputs = [self.checked(row, seed) for row in rows.tolist()]
        batch = torch.from_numpy(np.stack(inputs))
        return batch.contiguous(memory_format=torch.channels_last) if batch.ndim == 4 else batch

    def checked(self, row: int, seed: int | None) -> np.ndarray:
        """One input. It reseeds the global generators, so call it within `undisturbed`."""
        values, example = self._read(row, seed), self.example
        if (values.shape, values.dtype) != (example.shape, example.dtype):
            when = "" if seed is None else " in training"
            raise InputError(
                f"The transforms make {self.name(row)} {values.dtype} of the shape {values.shape}"
                f"{when}, and {self.name(0)} {example.dtype} of the shape {example.shape} in "
                "evaluation. Let them give every input one type and shape, as a resize does."
            )
        if values.dtype != np.uint8 and not np.isfinite(values).all():
            raise InputError(f"There is NaN or infinity in {self.name(row)}. Mend or remove it.")
        return values

    def _read(self, row: int, seed: int | None) -> np.ndarray:
        _seed_all(seed or 0, row)
        transform = self.transform if seed is None else self.train_transform
        try:
            item = self.items[row]
            item = item[0] if isinstance(item, tuple) else item
            return _as_array(item if transform is None else transform(item))
        except InputError:
            raise
        except Exception as error:  # The items and the transforms are the user's code.
            raise InputError(
                f"Cannot read {self.name(row)} ({type(error).__name__}: {error}). "
                "Mend or remove it, or mend the transform."
            ) from error


@contextmanager
def undisturbed() -> Iterator[None]:
    """Compute as a loader process does, with one thread, and leave the generators as they were."""
    import torch

    threads, python, numpy = torch.get_num_threads(), random.getstate(), np.random.get_state()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        torch.set_num_threads(threads)
        random.setstate(python)
        np.random.set_state(numpy)


def _seed_all(seed: int, row: int) -> None:
    import torch

    seeds = np.random.SeedSequence([seed, row]).generate_state(3).tolist()
    torch.default_generator.manual_seed(seeds[0])
    np.random.seed(seeds[1])
    random.seed(seeds[2])


def _as_array(item: Any) -> np.ndarray:
    import torch
    from PIL import Image

    if isinstance(item, Image.Image):
        pixels = np.asarray(item.convert("RGB") if item.mode == "P" else item)
        item = np.atleast_3d(pixels).transpose(2, 0, 1)
    elif isinstance(item, torch.Tensor):
        item = (item if item.dtype == torch.uint8 else item.float()).numpy(force=True)
    values = np.asarray(item)
    if values.dtype.kind not in "biuf" or not values.ndim or not values.size:
        raise TypeError(f"it is a {type(item).__name__}, and no image, tensor or array")
    return values if values.dtype == np.uint8 else values.astype(np.float32, copy=False)
