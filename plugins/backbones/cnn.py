"""A shallow network that learns CIFAR-10 in a few epochs."""

from torch import nn

import l2d

from .convolutional import ImageBackbone, SpatialMean, conv


class SmallCNN(ImageBackbone):
    """Five convolutions at three scales.

    width: channels of the first convolution. They double at each later scale.
    """

    def __init__(self, width: int = 32) -> None:
        if width < 1:
            raise ValueError(f"width must be 1 or more, not {width}.")
        self.width = width

    def build(self, task: l2d.Task) -> nn.Module:
        layers: list[nn.Module] = []
        channels = task.input_shape[0]
        for factor, halve in ((1, True), (2, True), (2, False), (4, True), (4, False)):
            layers.append(conv(channels, factor * self.width))
            channels = factor * self.width
            if halve:
                # Pooling first leaves the normalisation a quarter of the work.
                layers.append(nn.MaxPool2d(2, ceil_mode=True))
            layers += [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        return nn.Sequential(*layers, SpatialMean(), nn.Linear(channels, task.n_scores))
