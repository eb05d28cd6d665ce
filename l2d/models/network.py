"""A backbone with what surrounds it: standardised inputs, and a classifier that is given."""

import numpy as np
import torch
from torch import Tensor, nn

from l2d.base.errors import InputError
from l2d.data.estimates import Estimates
from l2d.models.hardware import takes_channels_last, true_fp32
from l2d.parts.backbone import Backbone
from l2d.parts.surrogate import Surrogate
from l2d.parts.task import Task


class Network(nn.Module):
    """From stored inputs to K + J scores. Images come as N×H×W×C, so that they are channels-last.

    With `given`, the last K inputs are a classifier's probabilities, and they set the class scores.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, backbone: Backbone, surrogate: Surrogate, task: Task, given: bool) -> None:
        super().__init__()
        self.task, self.given, self.images = task, given, len(task.input_shape) == 3
        self.backbone, self.surrogate = backbone.build(task), surrogate
        shape = task.input_shape[:1] if self.images else task.input_shape
        self.register_buffer("mean", torch.zeros(tuple(shape)))
        self.register_buffer("scale", torch.ones(tuple(shape)))
        if self.images:
            self.to(memory_format=torch.channels_last)

    def place(self, device: torch.device) -> "Network":
        """Move to a device, with the weights in a layout that it computes correctly."""
        if not takes_channels_last(device):
            self.to(memory_format=torch.contiguous_format)
        return self.to(device)

    def standardise(self, inputs: Tensor, overwrite: bool = False) -> Tensor:
        inputs = inputs.to(self.mean.dtype, copy=not overwrite).sub_(self.mean).mul_(self.scale)
        if self.images and not takes_channels_last(inputs.device):
            return inputs.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format)
        return inputs.permute(0, 3, 1, 2) if self.images else inputs

    def forward(self, inputs: Tensor) -> Tensor:
        return self.finish(self.backbone(self.standardise(inputs)), inputs)

    def finish(self, outputs: Tensor, inputs: Tensor) -> Tensor:
        """The fp32 scores for the backbone's outputs."""
        if not self.given:
            return outputs.float()
        k = self.task.n_classes
        fixed = self.surrogate.class_scores(inputs[:, -k:], self.task)
        return torch.cat([fixed, outputs[:, k:].float()], 1)

    @torch.no_grad()
    def fit_scale(self, inputs: Tensor, rows: Tensor) -> None:
        """Standardise by these rows' statistics: per channel for images, else per feature."""
        chunks = [
            self._moments(inputs[some].float().reshape(-1, *self.mean.shape))
            for some in rows.split(1024)
        ]
        sizes = self.mean.new_tensor([len(some) / len(rows) for some in rows.split(1024)])
        variances, means = (torch.stack(each).movedim(0, -1) for each in zip(*chunks, strict=True))
        self.mean.copy_(means @ sizes)
        spread = ((variances + (means - self.mean[..., None]) ** 2) @ sizes).sqrt()
        self.scale.copy_(torch.where(spread > 1e-6 * self.mean.abs(), 1 / spread, 1))

    def _moments(self, values: Tensor) -> tuple[Tensor, Tensor]:
        if self.images:
            return torch.var_mean(values, 0, correction=0)
        mean = values.mean(0)  # Across many columns, two passes are several times faster.
        return (values - mean).square().mean(0), mean

    @property
    def rows_at_once(self) -> int:
        """The batch size where no gradient is kept."""
        if self.images:
            return 128 if self.mean.device.type == "cpu" else 1000
        return 8192

    @torch.no_grad()
    def score(self, inputs: Tensor) -> Tensor:
        """The scores of any number of cases, in evaluation mode and true fp32."""
        self.eval()
        batches = inputs.split(self.rows_at_once)
        with true_fp32(self.mean.device):
            return torch.cat([self(batch.to(self.mean.device)) for batch in batches])

    @torch.no_grad()
    def estimate(self, inputs: Tensor, own_labels: np.ndarray | None) -> Estimates:
        """All that a rule may know of these cases."""
        scores, loss, task = self.score(inputs), self.surrogate, self.task
        with true_fp32(scores.device):
            values = loss.decision_values(scores, task)
            class_probs = loss.class_probs(scores, task) if loss.gives_class_probs else None
            expert_probs = loss.expert_probs(scores, task) if loss.gives_expert_probs else None
        if self.given:
            class_probs = inputs[:, -task.n_classes :]
        return Estimates(
            scores=scores.cpu().numpy(),
            values=values.cpu().numpy(),
            class_probs=None if class_probs is None else class_probs.cpu().numpy(),
            expert_probs=None if expert_probs is None else expert_probs.cpu().numpy(),
            own_labels=own_labels,
        )

    def check(self, inputs: Tensor) -> None:
        """Try two cases, so that a part that breaks its contract fails before any training."""
        with torch.no_grad():
            self.eval()
            outputs = self.backbone(self.standardise(inputs))
            if tuple(outputs.shape) != (wanted := (len(inputs), self.task.n_scores)):
                raise InputError(
                    f"The backbone returned the shape {tuple(outputs.shape)} where {wanted} is "
                    "needed. Give its last layer task.n_scores outputs."
                )
            zeros = torch.zeros(len(inputs), 1 + self.task.n_experts, dtype=torch.int64)
            zeros = zeros.to(inputs.device)
            losses = self.surrogate(self.finish(outputs, inputs), zeros[:, 0], zeros[:, 1:])
        if (shape := tuple(getattr(losses, "shape", ()))) != (len(inputs),):
            raise InputError(
                f"The surrogate must return one loss for each case. For {len(inputs)} cases it "
                f"returned the shape {shape}: sum over the scores, and never over the batch."
            )
        probs = self.estimate(inputs, None).class_probs
        if probs is not None and not (abs(probs - 0.5) <= 0.5001).all():
            raise InputError("The surrogate's class_probs must lie between 0 and 1. Mend it.")


def as_tensor(inputs: np.ndarray) -> Tensor:
    """Inputs as the network takes them: uint8 or fp32, and images with their channels last."""
    inputs = inputs.transpose(0, 2, 3, 1) if inputs.ndim == 4 else inputs
    dtype = np.uint8 if inputs.dtype == np.uint8 else np.float32
    return torch.from_numpy(np.require(inputs, dtype, ["C", "W"]))
