"""The state of training at the end of an epoch, as one file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from l2d.core.files import write_whole
from l2d.core.progress import log
from l2d.models.network_model import Tensors, serialised


def snapshot(module: torch.nn.Module) -> Tensors:
    """A copy of a module's weights that stays on their device."""
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


@dataclass(frozen=True)
class Checkpoint:
    """Training's state after an epoch. `best` has the weights of lowest validation loss so far."""

    weights: Tensors
    best: Tensors
    optimizer: Tensors = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        groups = {"weights": self.weights, "best": self.best, "optimizer": self.optimizer}
        tensors = {f"{group}/{name}": t for group in groups for name, t in groups[group].items()}
        tensors["history"] = _bytes(json.dumps(self.history).encode())
        write_whole(path, serialised(tensors | {"digest": _digest(tensors)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint | None":
        """The checkpoint, if there is a whole one. Starting over reaches the same result."""
        if not path.exists():
            return None
        try:
            tensors = safetensors.torch.load(path.read_bytes())
            if not torch.equal(tensors.pop("digest"), _digest(tensors)):
                raise KeyError("digest")
        except (safetensors.SafetensorError, KeyError):
            log.warning(f"{path} is damaged, so training starts again from the first epoch.")
            return None
        history = json.loads(tensors.pop("history").numpy().tobytes())
        groups: dict[str, Tensors] = {"weights": {}, "best": {}, "optimizer": {}}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups[group][name] = tensor
        return cls(**groups, history=history)


def optimizer_tensors(optimizers: Sequence[torch.optim.Optimizer]) -> Tensors:
    """A copy of their state, named by parameter position. What is no tensor is kept as JSON."""
    tensors: Tensors = {}

    def packed(value: Any, name: str) -> Any:
        if isinstance(value, Tensor):
            tensors[name] = value.clone()
            return name
        if isinstance(value, list):
            return [packed(each, f"{name}/{i}") for i, each in enumerate(value)]
        return value

    rest = {}
    for position, (parameter, state) in enumerate(_states(optimizers)):
        for key, value in state.get(parameter, {}).items():
            name = f"{position}/{key}"
            if (plain := packed(value, name)) != name:
                rest[name] = plain
    return tensors | ({"rest": _bytes(json.dumps(rest).encode())} if rest else {})


def restore_optimizer(optimizers: Sequence[torch.optim.Optimizer], tensors: Tensors) -> None:
    def unpacked(value: Any, parameter: Tensor) -> Any:
        if isinstance(value, list):
            return [unpacked(each, parameter) for each in value]
        if not isinstance(value, str):
            return value
        # A fused step walks memory in order, so the state must be laid out as its parameter is.
        tensor = tensors[value]
        like = torch.empty_like(parameter) if tensor.shape == parameter.shape else tensor
        return like.to(parameter.device).copy_(tensor)

    stored = {name: name for name in tensors if name.count("/") == 1}
    stored |= json.loads(tensors["rest"].numpy().tobytes()) if "rest" in tensors else {}
    states = _states(optimizers)
    for name, value in stored.items():
        position, _, key = name.partition("/")
        parameter, state = states[int(position)]
        state[parameter][key] = unpacked(value, parameter)


def _states(optimizers: Sequence[torch.optim.Optimizer]) -> list[tuple[Tensor, Any]]:
    return [(each, part.state) for part in optimizers for each in part.param_groups[0]["params"]]


def _bytes(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def _digest(tensors: Tensors) -> Tensor:
    running = hashlib.sha256()
    for name in sorted(tensors):
        running.update(name.encode())
        running.update(tensors[name].cpu().reshape(-1).view(torch.uint8).numpy().data)
    return _bytes(running.digest())
