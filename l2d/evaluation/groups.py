"""The forecast for each group of cases, and the gaps between groups that deferring widens."""

import numpy as np

from l2d.core.files import Json
from l2d.data.cases import Column
from l2d.evaluation.contrast import Measured
from l2d.evaluation.doubly_robust import PolicyValue
from l2d.evaluation.forecast import Forecast
from l2d.evaluation.intervals import interval

_FEWEST = 20  # Truths, for a group to have a part in a gap.
_MOST_CLASSES = 20
_NOTABLE = 0.02  # Of a rate, or of the model's own cost.


class Groups:
    """The running policy beside the model alone, for each value of a column."""

    def __init__(self, forecast: Forecast, column: Column) -> None:
        self._forecast, self._estimator = forecast, (estimator := forecast.estimator)
        self._rows = {
            name: np.flatnonzero(column.codes == i) for i, name in enumerate(column.names)
        }
        self._values = {"system": forecast.value}
        if forecast.queue.keeps:
            self._values["classifier"] = forecast.baselines["model"].value
        self._losses = {
            (side, by_cost): estimator.loss(value, by_cost)
            for side, value in self._values.items()
            for by_cost in (False, True)
        }

    def as_json(self, by_class: bool = False) -> Json:
        classes = self._forecast.policy.task.classes[: _MOST_CLASSES * by_class]
        found = {name: self._metrics(rows) for name, rows in self._rows.items()}
        for name, rows in self._rows.items() if by_class else ():
            found[name]["classes"] = {
                each: self._of_class(rows, k) for k, each in enumerate(classes)
            }
        return found

    def gaps(self, groups: Json, by_cost: bool) -> list[Json]:
        """For the criterion and each class's error rate, the widest gap that deferring widens."""
        if "classifier" not in self._values:
            return []
        gain = self._estimator.gain(self._values["system"], self._values["classifier"], by_cost)
        truths = self._estimator.weights > 0
        rows = {n: r for n, r in self._rows.items() if truths[r].sum() >= _FEWEST}
        ends = {name: gain.mean(own).interval for name, own in rows.items()}
        metric = "cost" if by_cost else "accuracy"
        least = _NOTABLE * (self._losses["classifier", True].mean().value if by_cost else 1)
        found = [_widened(metric, None, {name: groups[name] for name in rows}, ends, least)]
        changes = np.subtract(*map(self._estimator.right, self._values.values()))
        for k, label in enumerate(self._forecast.policy.task.classes[:_MOST_CLASSES]):
            theirs = {name: self._with_label(own, k) for name, own in rows.items()}
            theirs = {name: own for name, own in theirs.items() if len(own) >= _FEWEST}
            ends = {
                name: self._rate(changes, own, self._values["system"]).interval
                for name, own in theirs.items()
            }
            found.append(
                _widened(
                    "error", label, {n: groups[n]["classes"][label] for n in theirs}, ends, _NOTABLE
                )
            )
        return list(filter(None, found))

    def _metrics(self, rows: np.ndarray) -> Json:
        queue, deferred = self._forecast.queue, self._forecast.value.deferred[rows]
        weights = queue.weights[rows]
        share = float(np.average(deferred, weights=weights))
        found: Json = {"cases": len(rows), "coverage": 1 - share, "deferred": share}
        found["deferred_interval"] = _within(
            interval(deferred, weights, queue.units[rows], 1 - deferred, deferred)
        )
        has_truth = self._estimator.weights[rows].any()
        for side in ("system", "classifier"):
            for name, by_cost in (("accuracy", False), ("cost", True)):
                value = ends = None
                if has_truth and side in self._values:
                    loss = self._losses[side, by_cost].mean(rows)
                    value, *both = np.clip(
                        [loss.value, *(loss.interval or ())], 0, np.inf if by_cost else 1
                    ).tolist()
                    value, ends = (
                        (value, both) if by_cost else (1 - value, [1 - end for end in both[::-1]])
                    )
                found |= {f"{side}_{name}": value, f"{side}_{name}_interval": ends or None}
        return found

    def _of_class(self, rows: np.ndarray, label: int) -> Json:
        """How often a case of this class comes out as another."""
        rows = self._with_label(rows, label)
        found: Json = {"cases": len(rows)}
        for side, value in self._values.items():
            error = self._rate(1 - self._estimator.right(value), rows, value) if len(rows) else None
            found[f"{side}_error"] = error and min(max(error.value, 0.0), 1.0)
            found[f"{side}_error_interval"] = error and _within(error.interval)
        return found

    def _with_label(self, rows: np.ndarray, label: int) -> np.ndarray:
        return rows[self._estimator.held.feedback.labels[rows] == label]

    def _rate(self, values: np.ndarray, rows: np.ndarray, value: PolicyValue) -> Measured:
        """The mean of a rate, with Wilson's interval for jumps of one over the propensity."""
        estimator, asks = self._estimator, value.asks[rows].clip(0, 1)
        tested = estimator.propensities[rows] > 0
        jumps = (
            1
            - value.deferred[rows]
            + (asks * tested / np.where(tested, estimator.propensities[rows], 1)).sum(1)
        )
        weights, own = estimator.weights[rows], values[rows]
        mean = float(np.average(own, weights=weights))
        ends = interval(
            own,
            weights,
            estimator.queue.units[rows],
            jumps * max(1 - mean, 0),
            jumps * min(abs(mean), 1),
        )
        unknown = float(np.average(value.untested[rows], weights=weights))
        return Measured(mean, ends, ends and [ends[0] - unknown, ends[1] + unknown])


def _widened(
    metric: str, label: str | None, groups: Json, changes: Json, least: float
) -> Json | None:
    """The system's widest gap, if the model's is narrower. `changes` are each group's intervals."""
    if len(groups) < 2:
        return None
    low, *_, high = sorted(groups, key=lambda name: groups[name][f"system_{metric}"])
    system, model = (
        groups[high][f"{s}_{metric}"] - groups[low][f"{s}_{metric}"]
        for s in ("system", "classifier")
    )
    if system - abs(model) < least or not (changes[low] and changes[high]):
        return None
    reach = float(np.hypot(np.ptp(changes[low]), np.ptp(changes[high])) / 2)
    if system - abs(model) < reach / 2:
        return None
    gap = {
        "metric": metric,
        "class": label,
        "groups": [high, low],
        "system": system,
        "model": model,
    }
    return gap | {"clear": system - abs(model) > reach}


def _within(ends: list[float] | None) -> list[float] | None:
    return ends and np.clip(ends, 0, 1).tolist()
