"""The check of a callback, with what a real run tells one."""

import copy
import logging
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import torch

from l2d.core.parts.callback import Callback
from l2d.core.progress import log
from l2d.models.network_model import serialised
from l2d.testing.trials import require, without_error
from l2d.training.job import Job
from l2d.training.plan import make_plan

_TINY_RUN = {"dataset": "gaussians:64", "surrogate": "ova", "epochs": 2, "device": "cpu"}


class _Recorder(Callback):
    def on_start(self, run: Path, config: Mapping[str, Any]) -> None:
        self.config, self.history = config, list[Mapping[str, float]]()

    def on_epoch(self, figures: Mapping[str, float], network: Any) -> None:
        self.history.append(figures)
        self.network = network

    def on_finish(self, metrics: Mapping[str, Any]) -> None:
        self.metrics = metrics


def check_callback(callback: Any) -> None:
    """One instance sees a run, a run that is stopped, and a learner that has no network."""
    told = copy.deepcopy(_tiny_run())
    weights = serialised(told.network.state_dict())
    finish = ("on_finish", told.metrics)
    runs: dict[str, list[tuple[Any, ...]]] = {
        "finished": [*(("on_epoch", row, told.network) for row in told.history), finish],
        "stopped": [("on_stop",)],
        "without-network": [("on_epoch", told.history[0], None), finish],
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, calls in runs.items():
            run = Path(folder, f"check-{name}")
            run.mkdir()
            for method, *arguments in [("on_start", run, told.config), *calls]:
                arguments = [copy.deepcopy(a) if isinstance(a, dict) else a for a in arguments]
                with without_error(f"in the run {run.name}, {method}"):
                    getattr(callback, method)(*arguments)
    same = serialised(told.network.state_dict()) == weights
    require(same, "it changes the network's weights or statistics; work on a copy")


@cache
def _tiny_run() -> _Recorder:
    recorder, level = _Recorder(), log.level
    log.setLevel(logging.ERROR)
    try:
        with tempfile.TemporaryDirectory() as folder, torch.random.fork_rng([]):
            job, path = Job(make_plan(_TINY_RUN | {"callbacks": [recorder]})), Path(folder, "run")
            job.start(path)
            job.run(path)
    finally:
        log.setLevel(level)
    return recorder
