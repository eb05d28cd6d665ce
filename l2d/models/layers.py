"""Finding the layer that makes a backbone's scores, and seeing what goes into it."""

from typing import Any

import torch
from torch import Tensor, nn

from l2d.core.errors import InputError


def linear_layers(backbone: nn.Module) -> dict[nn.Module, str]:
    """With their names in a `Network`."""
    layers = backbone.named_modules(prefix="backbone")
    return {layer: name for name, layer in layers if isinstance(layer, nn.Linear)}


def scoring_layer(backbone: nn.Module, inputs: Tensor) -> nn.Module | None:
    """The last linear layer that the scores of these standardised inputs pass through."""
    outputs = []

    def note(layer: nn.Module, _: object, output: Tensor) -> Tensor:
        outputs.append((layer, output.detach().requires_grad_()))
        return outputs[-1][1].clone()

    hooks = [layer.register_forward_hook(note) for layer in linear_layers(backbone)]
    with torch.enable_grad():
        total = as_scores(backbone.eval()(inputs)).sum()
    for hook in hooks:
        hook.remove()
    if not (outputs and total.requires_grad):
        return None
    # Each layer's output was cut from the graph, so only the last on a path gets a gradient.
    gradients = torch.autograd.grad(total, [each for _, each in outputs], allow_unused=True)
    used = [layer for (layer, _), g in zip(outputs, gradients, strict=True) if g is not None]
    return used[-1] if used else None


def as_scores(outputs: Any) -> Tensor:
    if not isinstance(outputs, Tensor):
        raise InputError(
            f"The backbone returned a {type(outputs).__name__}, where one tensor of scores is "
            "needed. Return only the scores; a loss with uses_step gets the features too."
        )
    return outputs


class Tap:
    """A forward pre-hook that holds a layer's latest input until it is taken."""

    def __init__(self) -> None:
        self.seen: Tensor | None = None

    def __call__(self, _: nn.Module, args: tuple[Tensor, ...]) -> None:
        self.seen = args[0]

    def take(self) -> Tensor | None:
        seen, self.seen = self.seen, None
        return None if seen is None else seen.flatten(1).float()
