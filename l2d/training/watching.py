"""Telling a run's callbacks. One that fails costs the run nothing."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.core.parts.callback import Callback
from l2d.core.progress import log


class Watchers:
    """A run's callbacks. Each gets its own copy of the config and the metrics."""

    def __init__(self, callbacks: Sequence[Callback]) -> None:
        self._waiting, self._started = list(callbacks), list[Callback]()

    def start(self, run: Path, config: Mapping[str, Any]) -> None:
        """Tell each that the run starts. A failure here comes before training, so stops the run."""
        for callback in self._waiting:
            try:
                callback.on_start(run, copy.deepcopy(config))
            except Exception as error:
                message = f"{_failure(callback, error)} Mend it, or leave it out."
                raise InputError(message) from error
            self._started.append(callback)

    def epoch(self, metrics: Mapping[str, Any], network: Any) -> None:
        self._tell("on_epoch", metrics, network)

    def finish(self, metrics: Mapping[str, Any]) -> None:
        self._tell("on_finish", metrics)

    def stop(self) -> None:
        self._tell("on_stop")

    def _tell(self, method: str, *arguments: Any) -> None:
        for callback in list(self._started):
            try:
                getattr(callback, method)(*copy.deepcopy(arguments[:1]), *arguments[1:])
            except Exception as error:
                log.warning(f"{_failure(callback, error)} The run goes on without it.")
                self._started.remove(callback)


def _failure(callback: Callback, error: Exception) -> str:
    return f"The callback {factory.describe(callback)} failed ({type(error).__name__}: {error})."
