"""The contract of a network."""

from torch import nn

from l2d.parts.base import Part
from l2d.parts.task import Task


class Backbone(Part):
    """Builds the network. It draws its initial weights from torch's global generator."""

    kind = "backbone"

    def build(self, task: Task) -> nn.Module:
        """A module from standardised inputs, N × `task.input_shape`, to N × `task.n_scores`."""
        raise NotImplementedError(f"{type(self).__name__} must define build")
