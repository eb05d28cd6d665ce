"""What /metrics shows. Counters are this process's own, and the period's use is the store's."""

import math
from collections.abc import Mapping
from functools import partial

import prometheus_client as prometheus

from l2d.core.files import Json
from l2d.serving.ledger import State
from l2d.serving.team import Team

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
        self._queue = [
            gauge("l2d_cases_waiting", "Cases that wait for a reviewer."),
            gauge("l2d_cases_assigned", "Cases that a reviewer has taken."),
            gauge("l2d_cases_overdue", "Cases so far that were held past their lease or due time."),
            gauge("l2d_cases_unreviewed", "Cases so far that were wanted and got no review."),
        ]
        self._changed = gauge("l2d_column_changed", "Whether it is unlike training.", ["column"])

    def counted(self, decisions: list[Json]) -> list[Json]:
        for decision in decisions:
            self._decisions.labels(decision["expert"] or "").inc()
        return decisions

    def text(
        self, backlog: tuple[State, int, int] | None, team: Team, changed: Mapping[str, bool]
    ) -> bytes:
        for column, has in changed.items():
            self._changed.labels(column).set(has)
        self._up.set(backlog is not None)
        if backlog is not None:
            state, *counts = backlog
            for gauge, count in zip(
                self._queue, [*counts, state.overdue, state.unreviewed], strict=True
            ):
                gauge.set(count)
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
