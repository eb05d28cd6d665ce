"""Networks for feature vectors. They flatten anything else."""

import math

from torch import nn

import l2d


class Linear(l2d.Backbone):
    """One linear layer."""

    def build(self, task: l2d.Task) -> nn.Module:
        return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(task.input_shape), task.n_scores))


class MLP(l2d.Backbone):
    """Fully connected layers with ReLU.

    width: units in each hidden layer.
    depth: the number of hidden layers.
    dropout: the share of hidden units dropped in training.
    """

    def __init__(self, width: int = 128, *, depth: int = 1, dropout: float = 0.0) -> None:
        if width < 1 or depth < 1:
            raise ValueError(f"width and depth must be 1 or more, not {width} and {depth}.")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {dropout:g}.")
        self.width, self.depth, self.dropout = width, depth, dropout

    def build(self, task: l2d.Task) -> nn.Module:
        layers: list[nn.Module] = [nn.Flatten()]
        for inputs in [math.prod(task.input_shape)] + [self.width] * (self.depth - 1):
            layers += [nn.Linear(inputs, self.width), nn.ReLU(), nn.Dropout(self.dropout)]
        return nn.Sequential(*layers, nn.Linear(self.width, task.n_scores))
