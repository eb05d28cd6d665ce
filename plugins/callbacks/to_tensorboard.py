"""A run as TensorBoard's event files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import l2d

from .trackers import final_metrics, tracker


class TensorBoard(l2d.Callback):
    """Each epoch's metrics, the test's, and the settings. View with: tensorboard --logdir FOLDER.

    folder: holds a folder for each run, named as the run is.
    """

    def __init__(self, folder: str = "tensorboard") -> None:
        tracker("tensorboard")
        self.folder = folder

    def on_start(self, run: Path, config: Mapping[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer, self._epoch = SummaryWriter(Path(self.folder, run.name)), 0
        # Indented, so that Markdown shows users' text as it is.
        lines = [f"    {name}: {value!r}" for name, value in config.items()]
        self._writer.add_text("settings", "\n".join(lines))

    def on_epoch(self, figures: Mapping[str, float], network: Any) -> None:
        self._epoch = int(figures["epoch"])
        self._write({name: value for name, value in figures.items() if name != "epoch"})

    def on_finish(self, metrics: Mapping[str, Any]) -> None:
        self._write(final_metrics(metrics))
        self._writer.close()

    def on_stop(self) -> None:
        self._writer.close()

    def _write(self, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._writer.add_scalar(name, value, self._epoch)
        self._writer.flush()
