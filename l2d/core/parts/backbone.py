"""The contract of a network."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from l2d.core.parts.base import Part
from l2d.core.parts.task import Task


class Backbone(Part):
    """The base of parts that build a network, with initial weights from torch's global generator.

    takes_pixels: the network gets images with values from 0 to 1, in place of standardised ones,
        and normalises them itself, as pretrained weights need.
    defaults: settings that suit it, such as an `optimizer` and its `lr`. Where a run names this
        backbone and none of those, they replace the data set's.

    >>> import torch
    >>> class OneLayer(l2d.Backbone):
    ...     def build(self, task):
    ...         layer = torch.nn.Linear(int(np.prod(task.input_shape)), task.n_scores)
    ...         return torch.nn.Sequential(torch.nn.Flatten(), layer)
    """

    kind = "backbone"
    takes_pixels: bool = False
    defaults: Mapping[str, Any] = {}

    def build(self, task: Task) -> nn.Module:
        """A module from standardised inputs, N × `task.input_shape`, to N × `task.n_scores`."""
        raise NotImplementedError(f"{type(self).__name__} must define build")

    def rebuild(self, task: Task) -> nn.Module:
        """The same module, for a stored run's weights to fill. It must download nothing."""
        return self.build(task)
