"""The wide residual network of Zagoruyko & Komodakis (2016)."""

from torch import Tensor, nn

import l2d

from .convolutional import ImageBackbone, SpatialMean, conv


class WideResNet(ImageBackbone):
    """Three groups of pre-activation residual blocks, for images of any size.

    depth: 6n + 4 for n blocks in each group: 10, 16, 22, 28, …
    width: the widening factor. The groups have 16, 32 and 64 times as many channels.
    dropout: the share of activations dropped inside each block.
    """

    def __init__(self, depth: int = 28, *, width: int = 4, dropout: float = 0.0) -> None:
        if depth < 10 or (depth - 4) % 6:
            raise ValueError(f"depth must be 6n + 4, such as 10, 16 or 28, not {depth}.")
        if width < 1 or not 0 <= dropout < 1:
            raise ValueError("width must be 1 or more, and dropout at least 0 and below 1.")
        self.depth, self.width, self.dropout = depth, width, dropout

    def build(self, task: l2d.Task) -> nn.Module:
        channels = 16
        layers: list[nn.Module] = [conv(task.input_shape[0], channels)]
        for group in range(3):
            for block in range((self.depth - 4) // 6):
                outputs, stride = 16 * self.width << group, 2 if group and not block else 1
                layers.append(_Block(channels, outputs, stride, self.dropout))
                channels = outputs
        head = nn.Linear(channels, task.n_scores)
        network = nn.Sequential(*layers, _activation(channels), SpatialMean(), head)
        for module in network.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
        nn.init.zeros_(head.bias)
        return network


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.activate = _activation(inputs)
        self.residual = nn.Sequential(
            conv(inputs, outputs, stride),
            _activation(outputs),
            nn.Dropout(dropout),
            conv(outputs, outputs),
        )
        self.project = conv(inputs, outputs, stride, size=1) if inputs != outputs else None

    def forward(self, maps: Tensor) -> Tensor:
        active = self.activate(maps)
        return self.residual(active) + (maps if self.project is None else self.project(active))


def _activation(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))
