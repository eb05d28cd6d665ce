"""What a second stage takes from the first."""

import numpy as np
import pytest
import torch
from torch import nn

import l2d
from l2d.data.estimates import Inputs
from l2d.models.network import Network
from l2d.models.network_model import NetworkModel

TASK = l2d.Task(classes=("a", "b"), experts=("e",), input_shape=(4,), team_accuracy=(0.5, 0.5))
INPUTS = Inputs(np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32))


class Crooked(nn.Module):
    """Its head is registered first, and a side branch that no score uses runs last."""

    def __init__(self, softened):
        super().__init__()
        self.head, self.body, self.side = nn.Linear(7, 3), nn.Linear(4, 7), nn.Linear(4, 3)
        self.softened = softened

    def forward(self, inputs):
        scores = self.head(self.body(inputs).relu_())
        self.side(inputs)
        return scores / 2 if self.softened else scores


@pytest.mark.parametrize("softened", [False, True])
def test_the_features_are_what_the_scoring_layer_takes(softened):
    class Mine(l2d.Backbone):
        def build(self, task):
            return Crooked(softened)

    network = Network(Mine(), l2d.create("surrogate", "lova"), TASK, given=False)
    model = NetworkModel(network)
    _, hidden = model.with_hidden(INPUTS, model.scoring_layer(INPUTS))
    expected = network.backbone.body(torch.from_numpy(INPUTS.features)).relu()
    np.testing.assert_allclose(hidden, expected.detach().numpy())
