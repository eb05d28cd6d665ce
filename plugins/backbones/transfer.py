"""What the models of torchvision and timm share: a body from the library, and a new head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

import l2d

from .convolutional import ImageBackbone

RATE = 0.0005


@dataclass(frozen=True)
class Body:
    """A model without its classifier, and the normalisation that its weights were trained with.

    `size` is the only height and width that it takes, if it takes only one.
    """

    module: nn.Module
    mean: Sequence[float] = (0.0, 0.0, 0.0)
    std: Sequence[float] = (1.0, 1.0, 1.0)
    size: tuple[int, int] | None = None


class Transfer(nn.Module):
    """A frozen body stays in evaluation mode, so BatchNorm is as frozen as the weights."""

    mean: Tensor
    std: Tensor

    def __init__(self, body: Body, task: l2d.Task, size: int | None, frozen: bool) -> None:
        super().__init__()
        self.body, self.frozen = body.module.requires_grad_(not frozen), frozen
        self.size = body.size if size is None else (size, size)
        self.register_buffer("mean", torch.tensor(body.mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(body.std).view(-1, 1, 1))
        with torch.no_grad():
            width = self.eval().features(torch.zeros(1, *task.input_shape)).shape[1]
        self.head = nn.Linear(width, task.n_scores)
        self.train()

    def features(self, images: Tensor) -> Tensor:
        if self.size is not None and self.size != tuple(images.shape[2:]):
            shrinks = self.size[0] < images.shape[2] or self.size[1] < images.shape[3]
            images = nn.functional.interpolate(
                images, self.size, mode="bilinear", antialias=shrinks
            )
        # A grey image gets its three channels here, by broadcasting.
        return self.body((images - self.mean) / self.std).flatten(1)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.body.train(mode and not self.frozen)
        return self

    def extra_repr(self) -> str:
        return f"size={self.size}, frozen={self.frozen}"


class LibraryBackbone(ImageBackbone):
    """A subclass says how its library makes a `Body`, and what `rate` fine-tunes its weights."""

    def __init__(
        self, model: str, pretrained: bool, frozen: bool, size: int | None, rate: float = RATE
    ) -> None:
        if size is not None and size < 1:
            raise ValueError(f"size must be 1 or more, not {size}.")
        self.model, self.frozen, self.size = model, frozen, size
        self.pretrained = self.takes_pixels = pretrained
        if pretrained:
            self.defaults = {"optimizer": "adamw", "lr": 0.01 if frozen else rate}

    def body(self, with_weights: bool) -> Body:
        """Without weights it is the same architecture, and nothing is downloaded."""
        raise NotImplementedError

    def validate(self, task: l2d.Task) -> None:
        super().validate(task)
        if task.input_shape[0] not in (1, 3):
            raise l2d.InputError(
                f"{self.model} takes grey or RGB images, channels first, and the inputs have the "
                f"shape {tuple(task.input_shape)}. Convert them, or use --backbone wrn."
            )

    def build(self, task: l2d.Task) -> nn.Module:
        return self._with_head(self.body(self.pretrained), task)

    def rebuild(self, task: l2d.Task) -> nn.Module:
        return self._with_head(self.body(False), task)

    def _with_head(self, body: Body, task: l2d.Task) -> nn.Module:
        try:
            return Transfer(body, task, self.size, self.frozen)
        except (RuntimeError, AssertionError) as error:
            height, width = (self.size,) * 2 if self.size else task.input_shape[1:]
            raise l2d.InputError(
                f"{self.model} does not take images of {height} × {width} ({first_line(error)}). "
                f"Let it resize them: --set backbone.size={body.size[0] if body.size else 224}."
            ) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
