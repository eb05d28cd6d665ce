"""The metrics that a comparison can show, and which way each is better."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from l2d.core.parts import factory, registry
from l2d.core.parts.metric import Metric
from l2d.evaluation.metrics import metric_name

# The metrics that a run stores for several rules.
HEADLINE = (
    *("system_accuracy", "classifier_accuracy", "coverage", "accuracy_on_kept"),
    *("accuracy_on_deferred", "system_cost", "classifier_cost", "mean_margin"),
)
METRICS = (
    *HEADLINE,
    *("forecast_accuracy", "forecast_cost", "forecast_deferred", "forecast_supported"),
    *("people_accuracy", "people_cost", "confidence_accuracy", "confidence_cost"),
    *("class_ece", "class_brier", "expert_ece", "expert_brier"),
    *("learned_expert_ece", "learned_expert_brier"),
    *("estimated_expert_ece", "estimated_expert_brier"),
    "expert_probs_above_one",
)
VALIDATION = ("validation_loss", "validation_cost")
# Neither more nor less of these is better.
NEUTRAL = ("coverage", "mean_margin", "forecast_deferred", "forecast_supported")

_ACCURACIES = tuple(name for name in METRICS if "accuracy" in name)
_SHARES = ("coverage", "expert_probs_above_one", "forecast_deferred", "forecast_supported")
LOWER_IS_BETTER = tuple(name for name in METRICS if name not in (*_ACCURACIES, *NEUTRAL))


@dataclass(frozen=True)
class Wanted:
    """The metrics that a user asked for.

    parts: the plugins that can measure those of them that a run did not store.
    afresh: those that came as a file or an object. They may have changed, so are always measured.
    """

    names: list[str] = field(default_factory=list)
    parts: dict[str, Metric] = field(default_factory=dict)
    afresh: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, asked: Sequence[Any]) -> "Wanted":
        """From built-in metrics' names, or from metric parts and their specs."""
        wanted = cls()
        for each in asked:
            name = each
            own = not isinstance(each, str) or ".py:" in each
            if own or (each not in METRICS and _is_registered(each)):
                part = factory.create("metric", each)
                name = custom_name(metric_name(part))
                wanted.parts[name] = part
                wanted.afresh.extend([name] * own)
            wanted.names.append(name)
        return wanted


def custom_name(name: str) -> str:
    """What a user's metric is called here, so that it hides no built-in one."""
    return f"metrics.{name}" if name in (*METRICS, *VALIDATION) else name


def is_rate(metric: str) -> bool:
    """Whether a metric is shown in per cent. A user's is shown as it was measured."""
    return metric in (*_ACCURACIES, *_SHARES)


def spoken(metric: str) -> str:
    """A built-in metric's name in words. A user's keeps its spelling."""
    return metric.replace("_", " ") if metric in METRICS else metric


def _is_registered(spec: str) -> bool:
    return spec.partition(":")[0] in [entry.name for entry in registry.list_parts("metric")]
