"""Batches, cut from inputs that the device holds or read by loaders, and augmented there."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from l2d.core import seeding
from l2d.core.parts.lazy import LazyInputs
from l2d.core.settings.config import Config
from l2d.data.feedback import Answers
from l2d.models.hardware import memory_advice
from l2d.models.network import Network, as_tensor, streamed
from l2d.training.problem import Problem

_ENOUGH_FOR_STATISTICS = 4096
_VALUES_AT_ONCE, _MOST_COPIED = 2**24, 2**25


class Batch(NamedTuple):
    inputs: Tensor
    labels: Tensor
    answers: Tensor
    weights: Tensor | None
    cases: Tensor  # Their positions in the split.


class _Resident:
    """All inputs on the device. They stay there for the next run of a sweep."""

    def __init__(self) -> None:
        self._held: tuple[np.ndarray, torch.device, Tensor] | None = None

    @memory_advice("It cannot hold all inputs. Use --device cpu, or load them as l2d.LazyInputs.")
    def __call__(self, inputs: np.ndarray, device: torch.device) -> Tensor:
        if self._held is None or self._held[0] is not inputs or self._held[1] != device:
            self._held = None  # Free the device's memory first.
            self._held = inputs, device, as_tensor(inputs).to(device)
        return self._held[2]


_resident = _Resident()


class _AnswerTable:
    """Answers on the device: dense where that is no larger, else listed for each case."""

    def __init__(self, answers: Answers, device: torch.device) -> None:
        self._n_experts, self._who = answers.n_experts, None
        most = int(np.bincount(answers.case, minlength=1).max())
        if 3 * most >= answers.n_experts:
            self._said = torch.from_numpy(answers.dense()).to(device)
            return
        # Unused places point at one more expert, who is cut off again.
        who = np.full((answers.n_cases, most), answers.n_experts, np.int32)
        said = np.full(who.shape, -1, np.int16)
        place = answers.case, answers.ranks(answers.expert)
        who[place], said[place] = answers.expert, answers.said
        self._who, self._said = torch.from_numpy(who).to(device), torch.from_numpy(said).to(device)

    def __getitem__(self, cases: Tensor) -> Tensor:
        said = self._said.index_select(0, cases).long()
        if self._who is None:
            return said
        dense = said.new_full((len(cases), self._n_experts + 1), -1)
        return dense.scatter_(1, self._who.index_select(0, cases).long(), said)[:, :-1]


class _Augmentation:
    """How one epoch shifts and mirrors each image, by its place in the epoch's order."""

    def __init__(
        self, config: Config, epoch: int, n: int, size: Sequence[int], device: torch.device
    ) -> None:
        rng = seeding.generator(config.seed, "augmentation", epoch)
        self._windows, self._shifts = [], []
        for length in size:
            reach = length // 8 if config.augment == "crop-flip" else 0
            padded = torch.from_numpy(np.pad(np.arange(length), reach, "reflect")).to(device)
            self._windows.append(padded.unfold(0, length, 1))
            self._shifts.append(torch.from_numpy(rng.integers(2 * reach + 1, size=n)).to(device))
        self._mirrored = torch.from_numpy(rng.random((n, 1)) < 0.5).to(device)

    def pixel_maps(self, places: slice) -> tuple[Tensor, Tensor]:
        """For each case, the source row of each pixel row, and likewise for the columns."""
        y, x = (w[shifts[places]] for w, shifts in zip(self._windows, self._shifts, strict=True))
        return y, torch.where(self._mirrored[places], x.flip(1), x)


def _augmented(images: Tensor, rows: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return images[rows[:, None, None], y[:, :, None], x[:, None, :]]


class _Held:
    """A split's inputs, where the device holds them all."""

    def __init__(self, inputs: Tensor, rows: Tensor) -> None:
        self._inputs, self._rows = inputs, rows

    def for_statistics(self, batch_size: int) -> Iterator[Tensor]:
        return self.in_order(batch_size)

    def in_order(self, batch_size: int) -> Iterator[Tensor]:
        return (self._inputs.index_select(0, rows) for rows in self._rows.split(batch_size))

    def for_training(
        self, order: np.ndarray, sizes: list[int], augmentation: _Augmentation | None, seed: int
    ) -> Iterator[Tensor]:
        batches = self._rows[torch.from_numpy(order).to(self._rows.device)].split(sizes)
        if augmentation is None:
            return (self._inputs.index_select(0, rows) for rows in batches)
        ys, xs = (pixels.split(sizes) for pixels in augmentation.pixel_maps(slice(None)))
        return (_augmented(self._inputs, *each) for each in zip(batches, ys, xs, strict=True))


class _Streamed:
    """A split's inputs, where loaders read them. Only the batches under way are in memory."""

    def __init__(self, inputs: LazyInputs, device: torch.device) -> None:
        self._inputs, self._device = inputs, device

    def for_statistics(self, batch_size: int) -> Iterator[Tensor]:
        some = self._inputs[:: 1 + (len(self._inputs) - 1) // _ENOUGH_FOR_STATISTICS]
        return streamed(some, batch_size, self._device)

    def in_order(self, batch_size: int) -> Iterator[Tensor]:
        return streamed(self._inputs, batch_size, self._device)

    def for_training(
        self, order: np.ndarray, sizes: list[int], augmentation: _Augmentation | None, seed: int
    ) -> Iterator[Tensor]:
        start = 0
        for batch in streamed(self._inputs[order], sizes, self._device, seed):
            if augmentation is not None:
                maps = augmentation.pixel_maps(slice(start, start + len(batch)))
                batch = _augmented(batch, torch.arange(len(batch), device=self._device), *maps)
            start += len(batch)
            yield batch


class Batches:
    """The cases of one split. `inputs` are those of all splits."""

    def __init__(self, problem: Problem, split: str, config: Config, device: torch.device) -> None:
        self._problem, self._config, self._device = problem, config, device
        rows, weights = problem.splits[split], problem.weights(problem.splits[split])
        self.rows, features = self._tensor(rows), problem.inputs.features
        self.inputs: Tensor | LazyInputs
        self._feed: _Held | _Streamed
        if isinstance(features, LazyInputs):
            self.inputs, self._feed = features, _Streamed(features[rows], device)
        else:
            self.inputs = _resident(features, device)
            self._feed = _Held(self.inputs, self.rows)
        self._labels = self._tensor(problem.labels[rows])
        self._weights = None if weights is None else self._tensor(weights, torch.float32)
        if split == "train":
            self._answers = _AnswerTable(problem.training_answers(0), device)
        else:
            self._answers = _AnswerTable(problem.answers.of(rows).decided(), device)

    def __len__(self) -> int:
        return len(self.rows)

    def sizes(self, batch_size: int) -> list[int]:
        """An epoch's batch sizes. A lone last case joins the batch before it, for BatchNorm."""
        full, rest = divmod(len(self), batch_size)
        if rest == 1 and full:
            return [batch_size] * (full - 1) + [batch_size + 1]
        return [batch_size] * full + [rest] * bool(rest)

    def for_statistics(self) -> Iterator[Tensor]:
        """The inputs to standardise by: all, or an even sample of lazy ones."""
        cases = _VALUES_AT_ONCE // max(math.prod(self._problem.task.input_shape), 1)
        return self._feed.for_statistics(int(np.clip(cases, 1, 1024)))

    def standardise_once(self, network: Network) -> bool:
        """Give standardised inputs from now on, if they are vectors and a copy is small."""
        values = len(self) * math.prod(network.task.input_shape)
        is_plain = not (network.images or network.given)
        if not (is_plain and isinstance(self.inputs, Tensor) and values <= _MOST_COPIED):
            return False
        inputs = network.standardise(self.inputs[self.rows], overwrite=True)
        self._feed = _Held(inputs, torch.arange(len(self), device=self._device))
        return True

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        """Batches of at most this size."""
        cases, start = torch.arange(len(self), device=self._device), 0
        for inputs in self._feed.in_order(batch_size):
            yield self._batch(cases[start : start + len(inputs)], inputs)
            start += len(inputs)

    def shuffled(self, batch_size: int, epoch: int) -> Iterator[Batch]:
        """One epoch of training. All its random numbers are settled before the first batch."""
        config, sizes, augmentation = self._config, self.sizes(batch_size), None
        if config.redraw_answers:
            self._answers = _AnswerTable(self._problem.training_answers(epoch), self._device)
        order = seeding.generator(config.seed, "order", epoch).permutation(len(self))
        if config.augment != "none":
            size = self._problem.task.input_shape[1:]
            augmentation = _Augmentation(config, epoch, len(self), size, self._device)
        seed = seeding.torch_seed(config.seed, "transforms", epoch)
        batches = self._feed.for_training(order, sizes, augmentation, seed)
        for cases, inputs in zip(self._tensor(order).split(sizes), batches, strict=True):
            yield self._batch(cases, inputs)

    def _batch(self, cases: Tensor, inputs: Tensor) -> Batch:
        weights = None if self._weights is None else self._weights.index_select(0, cases)
        labels = self._labels.index_select(0, cases)
        return Batch(inputs, labels, self._answers[cases], weights, cases)

    def _tensor(self, values: np.ndarray, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.from_numpy(values).to(dtype).to(self._device)
