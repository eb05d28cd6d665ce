"""An optimiser of `torch.optim`, by name."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from l2d.core.errors import InputError, unknown
from l2d.core.settings import specs
from l2d.core.settings.config import Config

_KINDS = {
    name.lower(): kind
    for name, kind in vars(torch.optim).items()
    if isinstance(kind, type) and torch.optim.Optimizer in kind.__mro__[1:]
}


class Optimizer:
    """A run's optimiser, in `parts`: one, or for Muon two, as AdamW takes all but matrices."""

    def __init__(self, network: nn.Module, config: Config, device: torch.device) -> None:
        spec = specs.parse(config.optimizer)
        if (kind := _KINDS.get(spec.name.lower())) is None:
            raise unknown("optimizer", spec.name, _KINDS)
        if spec.first:
            raise InputError(f"Name the optimiser's parameters, as in {spec.name}:eps=1e-8.")
        own = {name: specs.plain(value) for name, value in spec.params.items()}
        self._parameters = [each for each in network.parameters() if each.requires_grad]
        self._clip, self._sparse = config.clip, kind is torch.optim.SparseAdam
        groups = [(kind, self._parameters, own)]
        if kind is torch.optim.Muon:
            matrices = [each for each in self._parameters if each.ndim == 2]
            others = [each for each in self._parameters if each.ndim != 2]
            groups = [(kind, matrices, own), (torch.optim.AdamW, others, {})]
        self.parts = [_made(*group, config, device) for group in groups if group[1]]

    def set_rate(self, lr: float) -> None:
        for part in self.parts:
            part.param_groups[0]["lr"] = lr

    def step(self, loss_of_batch: Callable[[], Tensor]) -> Tensor:
        """Take a step and return the loss before it. L-BFGS computes that several times."""

        def with_gradients() -> Tensor:
            loss = loss_of_batch()
            for each in self._parameters:
                each.grad = None
            loss.backward()
            if self._clip is not None:
                nn.utils.clip_grad_norm_(self._parameters, self._clip)
            for each in self._parameters if self._sparse else ():
                each.grad = None if each.grad is None else each.grad.to_sparse()
            return loss.detach()

        if isinstance(self.parts[0], torch.optim.LBFGS):
            return self.parts[0].step(with_gradients)
        loss = with_gradients()
        for part in self.parts:
            _step(part)
        return loss


def _step(part: torch.optim.Optimizer) -> None:
    """The usual optimiser goes through its function, which spares a small network a tenth."""
    group = part.param_groups[0]
    learning = [each for each in group["params"] if each.grad is not None]
    states = [part.state.get(each) for each in learning]
    if type(part) is not torch.optim.AdamW or not group["fused"] or not all(states):
        part.step()
        return
    names = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq", "step")
    first, second, most, steps = ([s[name] for s in states if s and name in s] for name in names)
    settings = {name: group[name] for name in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
    settings["beta1"], settings["beta2"] = group["betas"]
    with torch.no_grad():
        gradients = [each.grad for each in learning]
        adamw(learning, gradients, first, second, most, steps, fused=True, **settings)


def _made(
    kind: type,
    parameters: Sequence[Tensor],
    own: dict[str, Any],
    config: Config,
    device: torch.device,
) -> torch.optim.Optimizer:
    """One torch optimiser, with those of the run's settings that it takes. `own` beats them."""
    accepted = dict(inspect.signature(kind).parameters)
    del accepted["params"], accepted["lr"]
    if "lr" in own:
        raise InputError("The schedule sets an optimiser's lr. Give the peak with --lr.")
    for name in own.keys() - accepted.keys():
        raise unknown(f"parameter of the optimiser {kind.__name__}:", name, accepted)
    shared: dict[str, Any] = {
        "weight_decay": config.weight_decay,
        "momentum": config.momentum,
        "nesterov": config.nesterov and own.get("momentum", config.momentum) > 0,
    }
    if "betas" in accepted:
        shared["betas"] = (config.momentum, accepted["betas"].default[1])
    if kind in (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW):
        shared["fused"] = device.type != "meta" and not own.get("foreach")
    settings = {name: value for name, value in shared.items() if name in accepted} | own
    try:
        return kind(parameters, lr=config.lr, **settings)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"In the optimiser {config.optimizer}: {error}") from error
