"""The contract of a callback."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from l2d.core.parts.base import Part


class Callback(Part):
    """The base of parts that watch a run and change nothing of it. Every method is optional.

    >>> class Printer(l2d.Callback):
    ...     def on_epoch(self, figures, network):
    ...         print(figures["epoch"], figures["validation_loss"])
    """

    kind = "callback"

    def on_start(self, run: Path, config: Mapping[str, Any]) -> None:
        """Before training, and again when a stopped run goes on. `run` is its folder."""

    def on_epoch(self, figures: Mapping[str, float], network: Any) -> None:
        """After each epoch, with its metrics and the module that is being trained.

        A learner that has no epochs reports one, and None for the module.
        """

    def on_finish(self, metrics: Mapping[str, Any]) -> None:
        """Once the run is stored, with what `Run.metrics` holds."""

    def on_stop(self) -> None:
        """In place of `on_finish`, if the run fails or is interrupted."""
