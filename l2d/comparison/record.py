"""One run's metrics under one rule."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from l2d.runs.folder import RunFolder
from l2d.runs.stored import Hashes


@dataclass(frozen=True)
class Record:
    """One run under one rule: its settings as `fields`, the rule among them, and its `metrics`.

    metrics: those of the test cases, and the loss and the cost on validation.
    custom: for each of them that is a user's, whether lower is better.
    truth: what its test's labels rest on.
    """

    name: str
    seed: int
    fields: dict[str, str]
    metrics: dict[str, float | None]
    priced: bool = False
    hashes: Hashes | None = None
    run: RunFolder | None = None
    custom: dict[str, bool] = field(default_factory=dict)
    truth: str = "given"

    @property
    def differs_from_replay(self) -> bool:
        """Whether the forecast and the replay differ, as where not everyone answered every case."""
        forecast, replay = self.metrics.get("forecast_cost"), self.metrics.get("system_cost")
        if forecast is None and self.metrics.get("forecast_deferred") is not None:
            return True  # The log cannot tell.
        return forecast is not None and replay is not None and abs(forecast - replay) > 1e-5

    def with_metrics_of(self, twin: "Record") -> "Record":
        """With the users' metrics that only another run of the same settings and seed measured."""
        more = {name: twin.metrics[name] for name in twin.custom if self.metrics.get(name) is None}
        return replace(self, metrics=self.metrics | more, custom=twin.custom | self.custom)


def custom_metrics(records: Iterable[Record]) -> dict[str, bool]:
    """Every user's metric that any record has, and whether lower is better."""
    return {name: lower for record in records for name, lower in record.custom.items()}
