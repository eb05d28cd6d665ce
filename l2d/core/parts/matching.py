"""The assignment of cases to experts with the largest total gain, under limits."""

import numpy as np

from l2d.core.parts.knapsacks import Knapsacks

# The solver takes whole costs and multiplies them by the number of nodes in 64 bits.
_RESOLUTION = 2**32


def timed_assignment(
    gains: np.ndarray,
    capacities: np.ndarray,
    limit: int | None,
    minutes: np.ndarray,
    time: np.ndarray,
) -> np.ndarray:
    """As `best_assignment`, where cases take N×J `minutes` of each expert's `time`."""
    expert = best_assignment(np.where(minutes <= time, gains, -np.inf), capacities, limit)
    if (minutes_used(minutes, expert) <= time).all():
        return expert
    return Knapsacks(
        gains, minutes, time, capacities, np.inf if limit is None else limit
    ).assignment()


def minutes_used(minutes: np.ndarray, expert: np.ndarray) -> np.ndarray:
    """J, the time that each expert's cases take."""
    (sent,) = (expert >= 0).nonzero()
    return np.bincount(expert[sent], minutes[sent, expert[sent]], minutes.shape[1])


def best_assignment(gains: np.ndarray, capacities: np.ndarray, limit: int | None) -> np.ndarray:
    """The expert of each case, or −1. `gains` is N×J, and negative where a pair is not wanted."""
    n, j = gains.shape
    if not (n and j):
        return np.full(n, -1)
    gains = np.where(capacities >= 1, gains, -np.inf)
    best = gains.max(1)
    expert = np.where(best >= 0, gains.argmax(1), -1)
    if limit is not None:
        expert[np.argsort(-best, kind="stable")[limit:]] = -1
    if n == 1 or (np.bincount(expert[expert >= 0], minlength=j) <= capacities).all():
        return expert
    limits = np.minimum(capacities, n).astype(np.int64)
    total = int(min(limits.sum(), n if limit is None else limit))
    # An expert's optimal cases are among their `total` best: one of those is always free.
    floor = [max(0, np.partition(column, n - total)[n - total]) for column in gains.T]
    wanted = gains >= np.asarray(floor, gains.dtype)
    cases = np.flatnonzero(wanted.any(1))
    expert = np.full(n, -1)
    expert[cases] = _min_cost_flow(gains[cases], wanted[cases], limits, min(total, len(cases)))
    return expert


def _min_cost_flow(
    gains: np.ndarray, wanted: np.ndarray, limits: np.ndarray, total: int
) -> np.ndarray:
    """Send `total` units from a source through experts and cases, or straight, to a sink."""
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    n, j = gains.shape
    source, sink = n + j, n + j + 1
    case, expert = (index.astype(np.int32) for index in np.nonzero(wanted))
    values = gains[wanted].astype(np.float64)
    values = values / (values.max(initial=0) or 1) * _RESOLUTION
    flow = SimpleMinCostFlow()

    def connect(*arcs: np.ndarray | int) -> np.ndarray:
        return flow.add_arcs_with_capacity_and_unit_cost(*np.broadcast_arrays(*arcs))

    # The extra 1 makes a gain of 0 worth deferring, as it is where no limit binds.
    pairs = connect(n + expert, case, 1, -1 - values.astype(np.int64))
    del values
    connect(source, n + np.arange(j), limits, 0)
    connect(np.arange(n), sink, 1, 0)
    flow.add_arc_with_capacity_and_unit_cost(source, sink, total, 0)
    flow.set_node_supply(source, total)
    flow.set_node_supply(sink, -total)
    if (status := flow.solve()) != flow.OPTIMAL:
        raise RuntimeError(f"the min-cost flow ended with {status}")
    used = flow.flows(pairs) > 0
    chosen = np.full(n, -1)
    chosen[case[used]] = expert[used]
    return chosen
