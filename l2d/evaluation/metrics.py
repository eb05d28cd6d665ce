"""The metrics that a user asked for by name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.core.parts.metric import Metric
from l2d.core.settings import specs
from l2d.evaluation.outcome import Outcome


def metric_name(metric: Metric) -> str:
    """Its own `name`, or its spec without the file and the parameters that have their default."""
    if metric.name:
        return metric.name
    spec, accepted = specs.parse(factory.describe(metric)), factory.parameters(type(metric))
    given = {k: v for k, v in factory.arguments(metric).items() if v != accepted[k].default}
    return str(specs.Spec(spec.name.rpartition(":")[2], (), given))


def check_names(metrics: Sequence[Metric]) -> None:
    names = list(map(metric_name, metrics))
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two metrics have the name {name}. Ask for it once, or rename one.")


def installed_metrics(config: Mapping[str, Any]) -> list[Metric]:
    """Those of a stored run's metrics that can be made again without importing a file."""
    stored = filter(factory.is_installed, config["metrics"] or ())
    return [factory.recreate("metric", spec) for spec in stored]


def custom_values(metrics: Sequence[Metric], outcome: Outcome) -> dict[str, Any]:
    """The keys `metrics` and `lower_is_better` of the JSON."""
    return {
        "metrics": {metric_name(metric): measured(metric, outcome) for metric in metrics},
        "lower_is_better": [metric_name(metric) for metric in metrics if metric.lower_is_better],
    }


def measured(metric: Metric, outcome: Outcome) -> float | None:
    try:
        value = metric.measure(outcome)
        value = math.nan if value is None else float(value)
    except Exception as error:
        raise InputError(
            f"The metric {metric_name(metric)} failed ({type(error).__name__}: {error}). "
            "Mend its measure method, which returns one number."
        ) from error
    return value if math.isfinite(value) else None
