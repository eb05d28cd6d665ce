"""Deciding one case at a time, beside deciding the whole day at once."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import worlds
from simulated import ROLES

import l2d

# A day's cases, and from a queue's labels and experts to its true worth.
Day = tuple[pd.DataFrame, Callable[[np.ndarray, np.ndarray], float]]
DAYS = 5


def pacing(runs: Path, _: Path) -> Iterator[str]:
    def payments(n: int, seed: int) -> Day:
        return (world := worlds.Payments(n, seed)).cases, world.cost

    def posts(n: int, seed: int) -> Day:
        return (world := worlds.Posts(1, seed, n)).cases, world.accuracy

    roles: dict[str, Any] = ROLES | {"reviewer": "who", "runs": runs}
    terms: dict[str, Any] = {"costs": worlds.COSTS, "roster": worlds.ROSTER}
    log = worlds.Payments(30_000, 1).log().assign(day=worlds.arrivals([3000] * 10, 0))
    run = l2d.train(dataset=log, **roles, asked_prob="asked_prob", **terms)
    yield from _lines("payments", run, payments, 3000, worlds.ROSTER)

    week, rng = worlds.Posts(0, 0), np.random.default_rng(0)
    who = np.where(rng.random(2000) < 0.3, rng.choice(week.TEAM, 2000), "")
    log = week.cases.assign(who=who, **week.feedback(who, rng.random(2000) < 0.5))
    run, team = l2d.train(dataset=log, **roles), pd.DataFrame({"expert": week.TEAM})
    yield from _lines("moderation", run, posts, 2000 // 7, team)


def _lines(
    name: str, run: l2d.Run, day: Callable[[int, int], Day], usual: int, roster: pd.DataFrame
) -> Iterator[str]:
    free = l2d.predict(run, day(usual, 0)[0], roster=roster)["expert"]
    roster = roster.assign(capacity=[(free == expert).sum() // 3 for expert in roster.expert])
    for volume in (usual // 2, usual, 2 * usual):
        gains = np.array([_gains(run, *day(volume, 90 + seed), roster) for seed in range(DAYS)])
        shares, each = gains.sum(0) / gains[:, 0].sum(), gains[:, 1] / gains[:, 0]
        yield (
            f"{name}, {volume:,} cases: {shares[1]:.1%} ({min(each):.1%} to {max(each):.1%}), "
            f"told the volume {shares[2]:.1%}"
        )


def _gains(run: l2d.Run, cases: pd.DataFrame, worth: Any, roster: pd.DataFrame) -> list[float]:
    """At once, then as they come on a new router's first day, and then with the right hint."""
    batch, n = l2d.predict(run, cases, roster=roster), len(cases)
    queues, clock = [batch["expert"]], worlds.arrivals([n], n, first_day=20)
    for expected in (None, n):
        router = l2d.Router(run, roster=roster, expected=expected)
        decided = map(router.decide, cases.to_dict("records"), clock)
        queues.append(np.array([each["expert"] or "" for each in decided]))
        assert all(
            (queues[-1] == seat.expert).sum() <= seat.capacity for seat in roster.itertuples()
        )
    alone = worth(batch["prediction"], np.full(n, ""))
    return [worth(batch["prediction"], experts) - alone for experts in queues]
