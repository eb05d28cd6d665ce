"""What /metrics shows. Counters are this process's own, and the period's use is the store's."""

import math
from collections.abc import Iterable, Mapping
from functools import partial

import prometheus_client as prometheus

from l2d.core.files import Json
from l2d.serving.ledger import State
from l2d.serving.service import Team

CONTENT_TYPE = prometheus.CONTENT_TYPE_LATEST


class Gauges:
    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Histogram(
            "l2d_request_seconds", "Requests under /v1.", ["route", "status"], registry=registry
        )
        meaning = "Decisions returned. The model has no name."
        self._decisions = prometheus.Counter(
            "l2d_decisions", meaning, ["expert"], registry=registry
        )
        gauge = partial(prometheus.Gauge, registry=registry)
        self._up = gauge("l2d_store_up", "Whether the store can take a case.")
        self._cases = gauge("l2d_period_cases", "Cases so far.")
        self._money = gauge("l2d_period_spent", "Prices so far.")
        self._used = gauge("l2d_places_used", "In this period.", ["expert"])
        self._capacities = gauge("l2d_places", "Capacities.", ["expert"])
        self._changed = gauge("l2d_column_changed", "Whether it is unlike training.", ["column"])

    def count(self, decisions: Iterable[Json]) -> None:
        for decision in decisions:
            self._decisions.labels(decision["expert"] or "").inc()

    def text(self, state: State | None, team: Team, changed: Mapping[str, bool]) -> bytes:
        for column, has in changed.items():
            self._changed.labels(column).set(has)
        self._up.set(state is not None)
        if state is not None:
            self._cases.set(state.usage.cases)
            self._money.set(state.usage.money)
            self._used.clear()
            self._capacities.clear()
            experts, loads = team.policy.task.experts, state.usage.loads_of(team.policy.keys)
            for name, load, capacity in zip(experts, loads, team.stream.capacities, strict=True):
                self._used.labels(name).set(load)
                if math.isfinite(capacity):
                    self._capacities.labels(name).set(capacity)
        return prometheus.generate_latest(self._registry)
