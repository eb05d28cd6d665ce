"""The models of timm (Wightman, 2019)."""

import difflib
from pathlib import Path
from typing import Any

import l2d

from .transfer import RATE, Body, LibraryBackbone, first_line

# The recipes of "ResNet strikes back" (Wightman et al., 2021). They leave weights several times
# the usual size, which a step of Adam's changes that much less.
_LARGE_WEIGHTS = ("a1", "a2", "a3")


class Timm(LibraryBackbone):
    """A model of timm, with a new last layer. It needs the extra `pretrained`.

    model: its name in timm, with or without the tag of its weights, as in resnet18.a1_in1k.
    pretrained: start from timm's weights, and normalise images as their training did.
    frozen: train only the last layer. BatchNorm keeps its statistics.
    size: resize images to this many pixels a side. Unset: only for a model that takes one size.
    weights: a file with those weights, in place of the download. Implies `pretrained`.
    """

    def __init__(
        self,
        model: str = "resnet18",
        *,
        pretrained: bool = False,
        frozen: bool = False,
        size: int | None = None,
        weights: str | None = None,
    ) -> None:
        name = model.removeprefix("timm/")
        self.weights, timm = weights, _timm()
        # Only a name that timm itself knows can be built again without the hub.
        known = {*timm.list_models(), *timm.list_models(include_tags=True)}
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 3, cutoff=0)
            raise ValueError(f"there is no model {name!r}. The nearest: {', '.join(nearest)}.")
        # A file is known only by a tag in the name, and a download by the model's default too.
        recipe = timm.models.get_pretrained_cfg(name) if "." in name or not weights else None
        is_large = recipe is not None and (recipe.tag or "").startswith(_LARGE_WEIGHTS)
        rate = 0.003 if is_large else RATE
        super().__init__(name, pretrained or weights is not None, frozen, size, rate)

    def body(self, with_weights: bool) -> Body:
        options: dict[str, Any] = {"pretrained": with_weights, "num_classes": 0}
        if with_weights and self.weights is not None:
            if not Path(self.weights).is_file():
                raise l2d.InputError(f"There is no file {self.weights}. Check the name of weights.")
            # `custom_load` reads the .npz files in which Google published ViT and BiT.
            overlay = {"file": self.weights, "custom_load": self.weights.endswith(".npz")}
            options["pretrained_cfg_overlay"] = overlay
        try:
            module = _timm().create_model(self.model, **options)
        except Exception as error:  # A download or a damaged file fails in many ways.
            fix = "Give a file of this very model."
            if self.weights is None:
                fix = "Check the connection to huggingface.co, or give a file with weights=FILE."
            raise l2d.InputError(
                f"The weights of {self.model} did not load ({first_line(error)}). {fix}"
            ) from error
        recipe = module.pretrained_cfg
        size = tuple(recipe["input_size"][1:]) if recipe.get("fixed_input_size") else None
        if not self.pretrained:
            return Body(module, size=size)
        return Body(module, recipe["mean"], recipe["std"], size)


def _timm() -> Any:
    try:
        import timm
    except ImportError as error:
        raise l2d.InputError(
            f"this needs the package timm, which did not import ({error}). "
            'In the l2d source folder, run: pip install ".[pretrained]"'
        ) from error
    return timm
