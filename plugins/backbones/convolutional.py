"""What the networks for images share."""

from torch import Tensor, nn

import l2d


class ImageBackbone(l2d.Backbone):
    """Refuses inputs that are not images."""

    def validate(self, task: l2d.Task) -> None:
        if len(task.input_shape) != 3:
            raise l2d.InputError(
                "This backbone takes images (channels × height × width), and the inputs have the "
                f"shape {tuple(task.input_shape)}. Use --backbone mlp."
            )


class SpatialMean(nn.Module):
    """Global average pooling."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3))


def conv(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Conv2d:
    """A convolution with no bias that keeps the image's size at stride 1."""
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
