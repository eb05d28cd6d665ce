"""A backbone with what surrounds it: standardised inputs, and a classifier that is given."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from l2d.core.errors import InputError
from l2d.core.parts.backbone import Backbone
from l2d.core.parts.lazy import LazyInputs
from l2d.core.parts.step import Step
from l2d.core.parts.surrogate import Surrogate
from l2d.core.parts.task import Task
from l2d.data.estimates import Estimates
from l2d.models.hardware import memory_advice, takes_channels_last, true_fp32
from l2d.models.layers import Tap, as_scores, scoring_layer

_SHORT_VECTOR = 4096


class Scored(NamedTuple):
    """fp32 scores, and the features for a loss that reads them."""

    scores: Tensor
    features: Tensor


class Network(nn.Module):
    """From stored inputs to K + J scores. Images come as N×H×W×C, so that they are channels-last.

    With `given`, the last K inputs are a classifier's probabilities, and they set the class scores.
    For a loss that reads them, `records` are the experts' training answers, counted J×K×K.
    With `stored`, a run's weights will replace those that it starts with.
    `batch_size` is that of training.
    """

    mean: Tensor
    scale: Tensor
    records: Tensor

    def __init__(
        self,
        backbone: Backbone,
        surrogate: Surrogate,
        task: Task,
        given: bool,
        stored: bool = False,
        batch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.task, self.given, self.images = task, given, len(task.input_shape) == 3
        self.backbone = backbone.rebuild(task) if stored else backbone.build(task)
        self.surrogate, self.takes_pixels = surrogate, backbone.takes_pixels
        self._batch_size = batch_size or 128
        shape = task.input_shape[:1] if self.images else task.input_shape
        self.register_buffer("mean", torch.zeros(tuple(shape)))
        self.register_buffer("scale", torch.ones(tuple(shape)))
        if self.images:
            self.to(memory_format=torch.channels_last)
        self._tap = Tap()
        if surrogate.reads_records:
            k = task.n_classes
            self.register_buffer("records", torch.zeros(task.n_experts, k, k))
        if surrogate.uses_step or surrogate.reads_records:
            self._show_features()

    def _show_features(self) -> None:
        blank = torch.zeros(2, *self.task.input_shape)
        if (layer := scoring_layer(self.backbone, blank)) is not None:
            layer.register_forward_pre_hook(self._tap)
        with torch.no_grad():
            outputs, features = self.backbone(blank), self._tap.take()
        self.surrogate.prepare(self.task, (outputs if features is None else features).shape[1])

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

    def forward(self, inputs: Tensor, records: Tensor | None = None) -> Tensor:
        return self.finish(self.backbone(self.standardise(inputs)), inputs, records).scores

    def finish(self, outputs: Tensor, inputs: Tensor, records: Tensor | None = None) -> Scored:
        """What follows from the backbone's outputs. `records` are those of today's team."""
        scores, features, k = as_scores(outputs).float(), self._tap.take(), self.task.n_classes
        features = scores if features is None else features
        if self.given:
            fixed = self.surrogate.class_scores(inputs[:, -k:], self.task)
            scores = torch.cat([fixed, scores[:, k:]], 1)
        if self.surrogate.reads_records:
            records = self.records if records is None else records
            scores = self.surrogate.rescore(scores, features, records)
        return Scored(scores, features)

    @torch.no_grad()
    def fit_scale(self, batches: Iterable[Tensor]) -> None:
        """Standardise by these inputs' statistics: per channel for images, else per feature."""
        chunks, counts = [], []
        for batch in batches:
            chunks.append(self._moments(batch.float().reshape(-1, *self.mean.shape)))
            counts.append(len(batch))
        total = sum(counts)
        sizes = self.mean.new_tensor([count / total for count in counts])
        variances, means = (torch.stack(each).movedim(0, -1) for each in zip(*chunks, strict=True))
        self.mean.copy_(means @ sizes)
        spread = ((variances + (means - self.mean[..., None]) ** 2) @ sizes).sqrt()
        self.scale.copy_(torch.where(spread > 1e-6 * self.mean.abs(), 1 / spread, 1))

    def fit_pixels(self, some: Tensor) -> None:
        """Bring images like these to the range from 0 to 1, for a backbone that takes pixels."""
        if some.dtype == torch.uint8:
            self.scale.fill_(1 / 255)
        elif some.min() < -0.3 or some.max() > 1.3:  # A bicubic resize overshoots.
            raise InputError(
                "Pretrained weights bring their own normalisation, and these images run from "
                f"{some.min():.3g} to {some.max():.3g}. Give them as uint8, or from 0 to 1: "
                "leave Normalize out of the transforms."
            )

    def _moments(self, values: Tensor) -> tuple[Tensor, Tensor]:
        if self.images:
            return torch.var_mean(values, 0, correction=0)
        mean = values.mean(0)  # Across many columns, two passes are several times faster.
        return (values - mean).square().mean(0), mean

    @property
    def rows_at_once(self) -> int:
        """The batch size where no gradient is kept. Only short vectors exceed that of training."""
        if not self.images and math.prod(self.task.input_shape) <= _SHORT_VECTOR:
            return 8192
        return min(self._batch_size, 128) if self.mean.is_cpu else self._batch_size

    @torch.no_grad()
    @memory_advice("Use --device cpu, or train with a smaller --batch-size.")
    def score(self, inputs: Tensor | LazyInputs, records: Tensor | None = None) -> Tensor:
        """The scores of any number of cases, in evaluation mode and true fp32."""
        self.eval()
        batches: Iterable[Tensor]
        if isinstance(inputs, LazyInputs):
            batches = streamed(inputs, self.rows_at_once, self.mean.device)
        else:
            batches = inputs.split(self.rows_at_once)
        with true_fp32(self.mean.device):
            return torch.cat([self(batch.to(self.mean.device), records) for batch in batches])

    @torch.no_grad()
    def estimate(
        self,
        inputs: Tensor | LazyInputs,
        own_labels: np.ndarray | None,
        records: np.ndarray | None = None,
    ) -> Estimates:
        """All that a rule may know of these cases, for the team that has these `records`."""
        loss, task, counted = self.surrogate, self.task, None
        if records is not None and loss.reads_records:
            counted = self.records.new_tensor(records)
            newcomers = [f"newcomer {j}" for j in range(task.n_experts, len(records))]
            task = replace(task, experts=(*task.experts, *newcomers))
        scores = self.score(inputs, counted)
        with true_fp32(scores.device):
            values = loss.decision_values(scores, task)
            class_probs = loss.class_probs(scores, task) if loss.gives_class_probs else None
            expert_probs = loss.expert_probs(scores, task) if loss.gives_expert_probs else None
        if self.given:
            class_probs = inputs[:, -task.n_classes :]
        eta, q = (None if p is None else p.cpu().numpy() for p in (class_probs, expert_probs))
        return Estimates(scores.cpu().numpy(), values.cpu().numpy(), eta, q, own_labels)

    def check(self, inputs: Tensor) -> None:
        """Try two cases, so that a part that breaks its contract fails before any training."""
        with torch.no_grad():
            self.eval()
            outputs = as_scores(self.backbone(self.standardise(inputs)))
            if tuple(outputs.shape) != (wanted := (len(inputs), self.task.n_scores)):
                raise InputError(
                    f"The backbone returned the shape {tuple(outputs.shape)} where {wanted} is "
                    "needed. Give its last layer task.n_scores outputs."
                )
            zeros = torch.zeros(len(inputs), 1 + self.task.n_experts, dtype=torch.int64)
            zeros = zeros.to(inputs.device)
            scores, features = self.finish(outputs, inputs)
            step = Step(features=features, index=zeros[:, 0], task=self.task)
            # A loss may keep state for each case, which a trial must leave as it was.
            losses = copy.deepcopy(self.surrogate)(scores, zeros[:, 0], zeros[:, 1:], step)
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
    inputs = np.asarray(inputs)
    inputs = inputs.transpose(0, 2, 3, 1) if inputs.ndim == 4 else inputs
    dtype = np.uint8 if inputs.dtype == np.uint8 else np.float32
    return torch.from_numpy(np.require(inputs, dtype, ["C", "W"]))


def streamed(
    inputs: LazyInputs, sizes: int | list[int], device: torch.device, seed: int | None = None
) -> Iterator[Tensor]:
    """Batches as the network takes them, on its device. A `seed` makes them training's."""
    pinned = device.type == "cuda"
    for batch in inputs.tensors(sizes, seed=seed, pinned=pinned):
        batch = batch.permute(0, 2, 3, 1) if batch.ndim == 4 else batch
        yield batch.to(device, non_blocking=pinned).contiguous()
