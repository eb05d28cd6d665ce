"""The one training loop. Within an epoch nothing is read back from the device."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from l2d.core import progress, seeding
from l2d.core.errors import InputError
from l2d.core.parts.step import Step
from l2d.core.settings.config import Config
from l2d.models.encoder import TableEncoder
from l2d.models.hardware import Hardware
from l2d.models.network import Network, Scored
from l2d.runs.stored import History
from l2d.training.batches import Batch, Batches
from l2d.training.checkpoint import Checkpoint, optimizer_tensors, restore_optimizer, snapshot
from l2d.training.optimizers import Optimizer
from l2d.training.problem import Problem
from l2d.training.watching import Watchers

_SCHEDULES: dict[str, Callable[[int, int], float]] = {
    "constant": lambda step, steps: 1.0,
    "cosine": lambda step, steps: (1 + math.cos(math.pi * step / steps)) / 2,
    "triangle": lambda step, steps: min(5 * (step + 1) / steps, 1.25 * (1 - step / steps), 1),
}
_MOST_SHAPES = 4
_compiled_shapes: set[tuple[str, int]] = set()


class Trainer:
    """Trains `network`, and leaves it with the weights of the epoch that the config keeps."""

    def __init__(
        self, network: Network, problem: Problem, config: Config, hardware: Hardware
    ) -> None:
        assert config.epochs and config.batch_size, "the config must be filled in"
        self.config, self.hardware = config, hardware
        self.epochs, self.batch_size = config.epochs, config.batch_size
        self.network = network.place(hardware.device)
        self.training = Batches(problem, "train", config, hardware.device)
        self.validation = Batches(problem, "validation", config, hardware.device)
        if not (network.takes_pixels or isinstance(problem.source.encoder, TableEncoder)):
            network.fit_scale(self.training.for_statistics())  # Those two standardise already.
        self._is_standardised = self.training.standardise_once(network)
        self.steps_per_epoch = len(self.training.sizes(self.batch_size))
        self.optimizer, self._epoch = Optimizer(network, config, hardware.device), 0
        if network.surrogate.reads_records:
            counts = problem.counts(problem.splits["train"])[:, :, :-1]
            network.records.copy_(torch.from_numpy(counts))
        # Only the backbone is compiled, so a loss's parameters never cause a recompilation.
        self._compiled = _compile(network.backbone, self.batch_size) if hardware.compile else None

    def fit(self, checkpoint_path: Path, watchers: Watchers | None = None) -> History:
        """Train from the checkpoint, or from the start where there is none."""
        state = Checkpoint.load(checkpoint_path)
        if state is None:
            state = Checkpoint(snapshot(self.network), snapshot(self.network))
        else:
            self.network.load_state_dict(state.weights)
            restore_optimizer(self.optimizer.parts, state.optimizer)
        saved = time.monotonic()
        steps = (self.epochs - len(state.history)) * self.steps_per_epoch
        with progress.meter("Training", steps) as meter:
            estimate = _TimeEstimate(steps, meter, at_most=self.config.patience is not None)
            while not self._finished(state.history):
                epoch, start = len(state.history), time.monotonic()
                metrics = {"epoch": epoch + 1, "train_loss": self.epoch(epoch, estimate).item()}
                metrics |= self.validate() | {"seconds": time.monotonic() - start}
                if not math.isfinite(metrics["train_loss"] + metrics["validation_loss"]):
                    state.save(checkpoint_path)
                    raise _diverged(epoch, checkpoint_path, self.config)
                history, weights = [*state.history, metrics], snapshot(self.network)
                best = weights if best_epoch(history) is metrics else state.best
                state = Checkpoint(weights, best, optimizer_tensors(self.optimizer.parts), history)
                if time.monotonic() - saved >= self.config.checkpoint_seconds:
                    state.save(checkpoint_path)
                    saved = time.monotonic()
                if watchers is not None:
                    watchers.epoch(metrics, self.network)
                meter.show(_STATUS.format(epochs=self.epochs, **metrics))
        if checkpoint_path.exists():
            state.save(checkpoint_path)  # A long run is safe now, whatever testing it runs into.
        if self.config.keep == "best":
            self.network.load_state_dict(state.best)
        return state.history

    def epoch(self, epoch: int, after_step: Callable[[], None] = lambda: None) -> Tensor:
        """One pass over the training cases. The mean loss that it returns is on the device."""
        self.hardware.seed(seeding.torch_seed(self.config.seed, "dropout", epoch))
        self.network.train()
        self._epoch = epoch
        schedule, steps = _SCHEDULES[self.config.schedule], self.epochs * self.steps_per_epoch
        losses = []
        batches = self.training.shuffled(self.batch_size, epoch)
        for step, batch in enumerate(batches, epoch * self.steps_per_epoch):
            self.optimizer.set_rate(self.config.lr * schedule(step, steps))
            losses.append(self.step(batch))
            after_step()
        losses_per_batch = torch.stack(losses)
        sizes = losses_per_batch.new_tensor(self.training.sizes(self.batch_size))
        return losses_per_batch @ sizes / len(self.training)

    def step(self, batch: Batch) -> Tensor:
        """Use up a batch: its inputs, a copy made for this step, may be overwritten."""
        network, inputs = self.network, batch.inputs
        if not self._is_standardised:
            inputs = network.standardise(inputs, overwrite=not network.given)

        def mean_loss() -> Tensor:
            with self._autocast():
                outputs = self._forward(inputs)
            losses = self._losses(network.finish(outputs, batch.inputs), batch, self.training)
            return (losses if batch.weights is None else losses * batch.weights).mean()

        return self.optimizer.step(mean_loss)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """The validation loss, and the metrics of the `argmax` rule."""
        network, task = self.network.eval(), self.network.task
        total = torch.zeros(4, device=self.hardware.device)
        for batch in self.validation.in_order(network.rows_at_once):
            inputs, labels, answers, weights, _ = batch
            with self._autocast():
                outputs = network.backbone(network.standardise(inputs))
            scored = network.finish(outputs, inputs)
            values = network.surrogate.decision_values(scored.scores, task)
            top, said = values[:, : task.n_classes].max(1, keepdim=True)
            experts = values[:, task.n_classes :].where(answers >= 0, -torch.inf)
            choice = torch.cat([experts, top], 1).argmax(1, keepdim=True)
            final = torch.cat([answers, said], 1).gather(1, choice)
            loss = self._losses(scored, batch, self.validation)[:, None]
            right = torch.cat([final, said], 1) == labels[:, None]
            metrics = torch.cat([loss, right, choice == task.n_experts], 1)
            total += (metrics if weights is None else metrics * weights[:, None]).sum(0)
        names = ("loss", "system_accuracy", "classifier_accuracy", "coverage")
        means = (total / len(self.validation)).tolist()
        return {f"validation_{name}": mean for name, mean in zip(names, means, strict=True)}

    def _losses(self, scored: Scored, batch: Batch, split: Batches) -> Tensor:
        loss, step = self.network.surrogate, None
        if loss.uses_step:
            features, index, task = scored.features, split.rows[batch.cases], self.network.task
            epoch, epochs = self._epoch + 1, self.epochs
            step = Step(features=features, index=index, task=task, epoch=epoch, epochs=epochs)
        return loss(scored.scores, batch.labels, batch.answers, step)

    def _forward(self, inputs: Tensor) -> Tensor:
        # A short last batch runs eagerly, so one shape is all that is ever compiled.
        if self._compiled is not None and len(inputs) == self.batch_size:
            try:
                # Left to itself, torch compiles the backward pass later, where no fallback helps.
                with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
                    return self._compiled(inputs)
            except torch._dynamo.exc.TorchDynamoException as error:
                cause, self._compiled = str(error).strip().partition("\n")[0], None
                progress.log.warning(f"The backbone did not compile, and runs without: {cause}")
        return self.network.backbone(inputs)

    def _finished(self, history: History) -> bool:
        stale = len(history) - best_epoch(history)["epoch"] if history else 0
        return len(history) >= self.epochs or stale >= (self.config.patience or math.inf)

    def _autocast(self) -> AbstractContextManager[Any]:
        kind = self.hardware.device.type
        return torch.autocast(kind, torch.bfloat16) if self.hardware.bf16 else nullcontext()


_STATUS = (
    "epoch {epoch}/{epochs}; validation: loss {validation_loss:.3f}, "
    "system {validation_system_accuracy:.1%}, model {validation_classifier_accuracy:.1%}, "
    "coverage {validation_coverage:.0%}"
)


def best_epoch(history: History) -> dict[str, Any]:
    """The first epoch with the lowest validation loss."""
    return min(history, key=lambda metrics: metrics["validation_loss"])


def _compile(backbone: torch.nn.Module, batch_size: int) -> Callable[[Tensor], Tensor]:
    """Runs of one shape share compiled code, which is cleared before torch's limit of eight."""
    shape = (repr(backbone), batch_size)
    if shape not in _compiled_shapes and len(_compiled_shapes) >= _MOST_SHAPES:
        torch.compiler.reset()
        _compiled_shapes.clear()
    _compiled_shapes.add(shape)
    return torch.compile(backbone, dynamic=False)


def _diverged(epoch: int, checkpoint_path: Path, config: Config) -> InputError:
    return InputError(
        f"The loss became NaN or infinite in epoch {epoch + 1}. Train again with a lower learning "
        f"rate, such as --lr {config.lr / 10:g}, or, if the loss is your own, try it with "
        f"l2d check. The last good state, from before that epoch, is in {checkpoint_path}."
    )


class _TimeEstimate:
    """Counts steps, and says once how long a long run will take."""

    def __init__(self, steps: int, meter: progress.Meter, at_most: bool) -> None:
        self._steps, self._meter, self._bound = steps, meter, "up to " * at_most
        self._done, self._start, self._said = 0, 0.0, False

    def __call__(self) -> None:
        self._meter.advance()
        self._done += 1
        # The first step is left out: it compiles, and it warms the caches.
        if self._done == 1:
            self._start = time.monotonic()
        elif not self._said and (elapsed := time.monotonic() - self._start) > 3:
            self._said = True
            seconds = elapsed / (self._done - 1) * (self._steps - self._done)
            if seconds > 30:
                time_left = progress.duration(seconds)
                progress.log.info(f"Training will take {self._bound}about {time_left}.")
