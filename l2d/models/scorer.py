"""A stored run's network, applied to cases that it has not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch

from l2d.base.errors import InputError
from l2d.evaluation.calibration import ClassScaling
from l2d.evaluation.cases import Estimates
from l2d.models.given import given_inputs
from l2d.models.network import Network, as_tensor
from l2d.parts import factory
from l2d.runs import heldout, layout
from l2d.runs.run import Run


@dataclass(frozen=True, eq=False)
class Scorer:
    """From features, and a user's own model's probabilities if any, to estimates."""

    network: Network
    scaling: ClassScaling | None
    first_stage: "Scorer | None"
    labels_by_score: bool

    @classmethod
    def of(cls, run: Run, backbone: Any = None, surrogate: Any = None) -> "Scorer":
        """Rebuild a run's network from installed parts, or from the instances that trained it."""
        config, given = run.config, run._header["recipe"].get("given")
        with torch.random.fork_rng([]):
            network = Network(
                backbone or factory.recreate("backbone", config["backbone"]),
                surrogate or factory.recreate("surrogate", config["surrogate"]),
                heldout.task_of(run),
                given is not None,
            )
        try:
            network.load_state_dict(safetensors.torch.load(run._read(layout.WEIGHTS)))
        except RuntimeError as error:
            raise InputError(
                f"The weights of {run.path} do not fit {config['backbone']} as it is installed "
                "now. Install the version of its plugin that trained the run."
            ) from error
        first = cls.of(Run(run.path / layout.FIRST_STAGE)) if config["frozen"] else None
        return cls(network, given and ClassScaling(**given), first, config["rule"] == "argmax")

    def estimates(self, features: np.ndarray, probs: np.ndarray | None = None) -> Estimates:
        own_labels = None if probs is None else probs.argmax(1)
        if self.first_stage is not None:
            features, probs, own_labels = self.first_stage.as_classifier(features)
        if self.scaling is not None and probs is not None and own_labels is not None:
            features = given_inputs(features, probs, own_labels, self.scaling)
        return self.network.estimate(as_tensor(features), own_labels)

    def as_classifier(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a second stage: the last linear layer's inputs, class probabilities and labels.

        They are computed once, in evaluation mode, so BatchNorm is as frozen as the weights.
        """
        layers = [m for m in self.network.backbone.modules() if isinstance(m, torch.nn.Linear)]
        hidden: list[torch.Tensor] = []
        hooks = [
            layer.register_forward_pre_hook(lambda _, args: hidden.append(args[0].flatten(1).cpu()))
            for layer in layers[-1:]
        ]
        estimates = self.estimates(inputs)
        for hook in hooks:
            hook.remove()
        features = torch.cat(hidden).numpy() if hidden else estimates.scores
        values, probs = estimates.values[:, : self.network.task.n_classes], estimates.class_probs
        if probs is None:
            probs = torch.from_numpy(values).softmax(1).numpy()
        return features, probs, (values if self.labels_by_score else probs).argmax(1)
