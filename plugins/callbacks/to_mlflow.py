"""A run as a run of MLflow's."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import l2d

from .trackers import final_metrics, tracker

_LONGEST_VALUE = 6000


class MLflow(l2d.Callback):
    """The settings, each epoch's metrics and the test's. A resumed run is a new run of one name.

    experiment: made if there is none of this name.
    uri: the tracking server or store. By default MLflow's own, or MLFLOW_TRACKING_URI.
    """

    def __init__(self, experiment: str = "l2d", *, uri: str | None = None) -> None:
        tracker("mlflow")
        self.experiment, self.uri = experiment, uri

    def on_start(self, run: Path, config: Mapping[str, Any]) -> None:
        import mlflow

        self._client = client = mlflow.MlflowClient(self.uri)
        if client.get_experiment_by_name(self.experiment) is None:
            try:
                client.create_experiment(self.experiment)
            except mlflow.MlflowException:  # Another worker of a sweep may have been quicker.
                if client.get_experiment_by_name(self.experiment) is None:
                    raise
        experiment = client.get_experiment_by_name(self.experiment)
        assert experiment is not None
        self._id = client.create_run(experiment.experiment_id, run_name=run.name).info.run_id
        # A callback's own spec may hold a server's password.
        settings = {name: str(value) for name, value in config.items() if name != "callbacks"}
        params = [mlflow.entities.Param(n, text[:_LONGEST_VALUE]) for n, text in settings.items()]
        client.log_batch(self._id, params=params)

    def on_epoch(self, figures: Mapping[str, float], network: Any) -> None:
        self._log(figures, int(figures["epoch"]))

    def on_finish(self, metrics: Mapping[str, Any]) -> None:
        self._log(final_metrics(metrics), metrics["epoch"])
        self._client.set_terminated(self._id)

    def on_stop(self) -> None:
        self._client.set_terminated(self._id, "KILLED")

    def _log(self, metrics: Mapping[str, float], epoch: int) -> None:
        for name, value in metrics.items():
            self._client.log_metric(self._id, re.sub(r"[^\w./-]", "_", name), value, step=epoch)
