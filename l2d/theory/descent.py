"""Minimising thousands of small functions at once.

The method is BFGS with a weak Wolfe line search, which also converges at kinks (Lewis & Overton,
2013). Each function keeps its own line search, so one call of the objective advances them all.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

# From points and the numbers of the functions they belong to, to values and gradients.
Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

# Beyond this, rounding in the differences of scores would come near the gaps that are measured.
REACH = 1e5
_ENOUGH_DECREASE, _ENOUGH_FLATTENING = 1e-4, 0.9
# At a kink, dozens of steps may go into learning its shape before the value falls again.
_PATIENCE = 80


@dataclass
class _Searches:
    """One row for each function that is still being minimised."""

    rows: np.ndarray
    point: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    inverse_hessian: np.ndarray
    direction: np.ndarray
    step: np.ndarray
    too_short: np.ndarray
    too_long: np.ndarray
    record: np.ndarray
    idle: np.ndarray

    def keep(self, mask: np.ndarray) -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name)[mask])

    def aim(self, which: np.ndarray) -> None:
        """Begin new line searches. A short first step keeps clear of far plateaus."""
        direction = -_times(self.inverse_hessian[which], self.gradient[which])
        room = 2 + np.abs(self.point[which]).max(1)
        self.direction[which] = direction
        self.step[which] = room / np.maximum(np.abs(direction).max(1), room)
        self.too_short[which], self.too_long[which] = 0, np.inf

    def move(
        self, which: np.ndarray, point: np.ndarray, value: np.ndarray, gradient: np.ndarray
    ) -> None:
        """Take the steps, and learn the curvature along them."""
        s, y = point - self.point[which], gradient - self.gradient[which]
        curvature = _dot(s, y)
        s_scaled = s / np.where(curvature > 0, curvature, np.inf)[:, None]
        hy = _times(self.inverse_hessian[which], y)
        half = (s + s_scaled * _dot(y, hy)[:, None]) / 2 - hy
        update = s_scaled[:, :, None] * half[:, None, :]
        self.inverse_hessian[which] += update + update.transpose(0, 2, 1)
        self.point[which], self.value[which], self.gradient[which] = point, value, gradient
        self.aim(which)


def minimise(objective: Objective, starts: np.ndarray, precision: float) -> np.ndarray:
    """The lowest point found from each start. A search ends once it gains under `precision`."""
    count, size = starts.shape
    rows, best = np.arange(count), starts.copy()
    value, gradient = objective(starts, rows)
    lowest = value.copy()
    live = _Searches(
        rows,
        starts.copy(),
        value,
        gradient,
        inverse_hessian=np.tile(np.eye(size), (count, 1, 1)),
        direction=np.zeros_like(starts),
        step=np.ones(count),
        too_short=np.zeros(count),
        too_long=np.zeros(count),
        record=value.copy(),
        idle=np.zeros(count, int),
    )
    with np.errstate(all="ignore"):
        live.aim(rows)
        for _ in range(200 + 50 * size):
            slope = _dot(live.gradient, live.direction)
            going = (slope < -precision / 100) & (live.idle < _PATIENCE)
            if not going.all():
                live.keep(going)
            if not going.any():
                break
            point, value = _advance(live, objective, slope[going])
            lower = value < lowest[live.rows]
            best[live.rows[lower]], lowest[live.rows[lower]] = point[lower], value[lower]
            gained = value < live.record - precision
            live.record = np.where(gained, value, live.record)
            live.idle = np.where(gained, 0, live.idle + 1)
    return best


def _advance(
    live: _Searches, objective: Objective, slope: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Try one step of every line search. Returns the points tried and their values."""
    point = live.point + live.step[:, None] * live.direction
    value, gradient = objective(point, live.rows)
    usable = np.isfinite(value + gradient.sum(1)) & (np.abs(point).max(1) <= REACH)
    value = np.where(usable, value, np.inf)
    long = ~(value <= live.value + _ENOUGH_DECREASE * live.step * slope)
    short = ~long & (_dot(gradient, live.direction) < _ENOUGH_FLATTENING * slope)
    live.too_long = np.where(long, live.step, live.too_long)
    live.too_short = np.where(short, live.step, live.too_short)
    between = np.where(live.too_short > 0, (live.too_short + live.too_long) / 2, live.step / 3)
    live.step = np.where(np.isinf(live.too_long), 3 * live.step, between)
    taken = np.flatnonzero(~long & ~short)
    live.move(taken, point[taken], value[taken], gradient[taken])
    return point, value


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", left, right)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", matrices, vectors)
