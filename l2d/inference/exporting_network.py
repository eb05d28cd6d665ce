"""A network as part of an ONNX graph, through torch's exporter."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from l2d.core.errors import InputError
from l2d.inference.exporting_graph import CASES, OPSET, Wire
from l2d.models.layers import Tap
from l2d.models.network import Network


def network_outputs(
    network: Network, features: Wire, records: np.ndarray | None = None, layer: str | None = None
) -> dict[str, Wire]:
    """`values`, the probabilities that the loss gives, and with a `layer` its input as `hidden`."""
    module, example = _Estimator(network, records, layer), torch.zeros(2, *network.task.input_shape)
    try:
        with _quiet(), torch.no_grad():
            names = list(module.eval()(example))
            shapes = ({0: CASES},)
            program = torch.onnx.export(
                module,
                (example,),
                dynamic_shapes=shapes,
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except Exception as error:  # The backbone and the loss may be anybody's code.
        root: BaseException = error
        while root.__cause__ is not None:
            root = root.__cause__
        cause = str(root).strip().partition("\n")[0][:200]
        raise InputError(
            f"The network does not convert to ONNX ({type(root).__name__}: {cause}). Use a "
            "backbone and a surrogate that torch.onnx.export takes, or run it with l2d predict."
        ) from error
    assert program is not None
    outputs = features.graph.include(program.model_proto, features)
    return {name: wire.double() for name, wire in zip(names, outputs, strict=True)}


class _Estimator(nn.Module):
    """`Network.estimate` for one batch, with images as N×C×H×W."""

    def __init__(self, network: Network, records: np.ndarray | None, layer: str | None) -> None:
        super().__init__()
        self.network, self.layer, self.task, self.tap = network, layer, network.task, Tap()
        self.records = None if records is None else torch.tensor(records, dtype=torch.float32)
        if records is not None:
            self.task = replace(self.task, experts=list(map(str, range(len(records)))))
        if layer:
            network.get_submodule(layer).register_forward_pre_hook(self.tap)

    def forward(self, inputs: Tensor) -> dict[str, Tensor]:
        network, loss, task = self.network, self.network.surrogate, self.task
        scores = network(inputs.permute(0, 2, 3, 1) if network.images else inputs, self.records)
        outputs = {"values": loss.decision_values(scores, task)}
        if network.given:
            outputs["class_probs"] = inputs[:, -task.n_classes :]
        elif loss.gives_class_probs:
            outputs["class_probs"] = loss.class_probs(scores, task)
        if loss.gives_expert_probs:
            outputs["expert_probs"] = loss.expert_probs(scores, task)
        if self.layer is not None:
            hidden = self.tap.take()
            outputs["hidden"] = scores if hidden is None else hidden
        return outputs


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter prints, logs and warns of its own workings, and of a failure in pages."""
    level, unread = logging.root.manager.disable, io.StringIO()
    logging.disable()
    try:
        with warnings.catch_warnings(), redirect_stdout(unread), redirect_stderr(unread):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
