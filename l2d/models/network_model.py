"""A trained network as a model."""

from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.core.parts.lazy import LazyInputs
from l2d.core.parts.surrogate import Surrogate
from l2d.core.settings.config import Config
from l2d.data.estimates import Estimates, Inputs
from l2d.models.hardware import find_device
from l2d.models.layers import linear_layers, scoring_layer
from l2d.models.network import Network, as_tensor
from l2d.runs.stored import StoredModel

Tensors = dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class NetworkModel:
    network: Network

    @classmethod
    def load(cls, stored: StoredModel, config: Config) -> "NetworkModel":
        """Rebuild a run's network from the installed parts.

        With no surrogate in `config` it is a bare classifier, which gives only scores.
        """
        assert stored.task is not None and stored.weights is not None
        weights, surrogate = safetensors.torch.load(stored.weights), Surrogate()
        with torch.random.fork_rng([]):
            backbone = factory.recreate("backbone", config.backbone)
            if config.surrogate is not None:
                surrogate = factory.recreate("surrogate", config.surrogate)
            given = stored.scaling is not None
            network = Network(
                backbone, surrogate, stored.task, given, stored=True, batch_size=config.batch_size
            )
        if config.surrogate is None:
            of_the_loss = ("surrogate.", "records")
            weights = {n: w for n, w in weights.items() if not n.startswith(of_the_loss)}
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            raise InputError(
                f"The run's weights do not fit {config.backbone} as it is installed now. "
                "Install the version of its plugin that trained the run."
            ) from error
        return cls(network.place(find_device(config.device)))

    def estimates(self, inputs: Inputs) -> Estimates:
        features = inputs.features
        if isinstance(features, LazyInputs) and len(features):
            return self.network.estimate(features, inputs.labels, inputs.records)
        return self.network.estimate(as_tensor(features), inputs.labels, inputs.records)

    def stored(self) -> StoredModel:
        return StoredModel(task=self.network.task, weights=serialised(self.network.state_dict()))

    def scoring_layer(self, inputs: Inputs) -> str:
        """The name of the last linear layer that the scores pass through, or "" if none."""
        network = self.network
        some = network.standardise(as_tensor(inputs.features[:2]).to(network.mean.device))
        layer = scoring_layer(network.backbone, some)
        return "" if layer is None else linear_layers(network.backbone)[layer]

    def last_registered_layer(self) -> str:
        return next(reversed(linear_layers(self.network.backbone).values()), "")

    def with_hidden(self, inputs: Inputs, layer: str) -> tuple[Estimates, np.ndarray]:
        """The estimates, and what goes into a layer. With no layer, the scores stand in for it."""
        if not layer:
            estimates = self.estimates(inputs)
            return estimates, estimates.scores
        calls: list[Tensor] = []
        batches: list[Tensor] = []

        def keep_last_call(*_: object) -> None:
            batches.append(calls[-1].flatten(1).cpu())
            calls.clear()

        module = self.network.get_submodule(layer)
        hooks = [
            module.register_forward_pre_hook(lambda _, args: calls.append(args[0])),
            self.network.register_forward_hook(keep_last_call),
        ]
        estimates = self.estimates(inputs)
        for hook in hooks:
            hook.remove()
        return estimates, torch.cat(batches).numpy()


def serialised(tensors: Tensors) -> bytes:
    """The safetensors form, which takes neither channels-last tensors nor shared ones."""
    contiguous = torch.contiguous_format
    copies = {n: t.to("cpu", memory_format=contiguous, copy=True) for n, t in tensors.items()}
    return safetensors.torch.save(copies)
