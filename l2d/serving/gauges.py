"""What /metrics shows. Counters are this process's own, and the period's use is the store's."""

import math
from collections.abc import Iterable

import prometheus_client as prometheus

from l2d.serving.ledger import Json, State
from l2d.serving.service import Team

CONTENT_TYPE = prometheus.CONTENT_TYPE_LATEST


class Gauges:
    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Histogram(
            "l2d_request_seconds", "Requests under /v1.", ["route", "status"], registry=registry
        )
        self._decisions = prometheus.Counter(
            "l2d_decisions",
            "Decisions returned. The model has no name.",
            ["expert"],
            registry=registry,
        )
        self._up = prometheus.Gauge("l2d_store_up", "Whether the store answers.", registry=registry)
        self._cases = prometheus.Gauge("l2d_period_cases", "Cases so far.", registry=registry)
        self._money = prometheus.Gauge("l2d_period_spent", "Prices so far.", registry=registry)
        self._used = prometheus.Gauge(
            "l2d_places_used", "In this period.", ["expert"], registry=registry
        )
        self._places = prometheus.Gauge("l2d_places", "Capacities.", ["expert"], registry=registry)

    def count(self, decisions: Iterable[Json]) -> None:
        for decision in decisions:
            self._decisions.labels(decision["expert"] or "").inc()

    def text(self, state: State | None, team: Team) -> bytes:
        self._up.set(state is not None)
        if state is not None:
            self._cases.set(state.usage.cases)
            self._money.set(state.usage.money)
            self._used.clear()
            self._places.clear()
            loads = state.usage.loads_of(team.policy.keys)
            for name, load, capacity in zip(
                team.policy.task.experts, loads, team.stream.capacities, strict=True
            ):
                self._used.labels(name).set(load)
                if math.isfinite(capacity):
                    self._places.labels(name).set(capacity)
        return prometheus.generate_latest(self._registry)
