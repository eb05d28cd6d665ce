"""Five days of payments that wait for salaried reviewers, who work shifts and take minutes."""

import heapq
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import worlds
from simulated import ROLES

import l2d

# Each desk's first hour, and its minutes for a case of one page. All work four hours.
WORK = {"seniors": (9, 6), "cards": (8, 3), "wires": (13, 5), "berlin": (8, 4), "trainees": (14, 8)}
SHIFTS = [f"{first}:00-{first + 4}:00" for first, _ in WORK.values()]
ROSTER = worlds.ROSTER.drop(columns="price").assign(shift=SHIFTS)
VOLUMES = [3000, 1500, 6000, 3000, 4500]


class Days(worlds.Payments):
    def __init__(self, volumes: list[int], seed: int, first_day: int = 0) -> None:
        super().__init__(n := sum(volumes), seed)
        self.cases["day"] = worlds.arrivals(volumes, seed, first_day)
        self.cases["pages"] = 1 + self._rng.poisson(2, n)
        self._noise = self._rng.lognormal(0, 0.4, n)

    def minutes(self, expert: str) -> np.ndarray:
        return WORK[expert][1] * self.cases.pages.to_numpy() ** 0.9 * self._noise

    def salaried_cost(self, prediction: np.ndarray, expert: np.ndarray) -> float:
        prices = sum(desk.price * np.mean(expert == name) for name, desk in worlds.DESKS.items())
        return self.cost(prediction, expert) - 1000 * prices


def working_day(runs: Path, _: Path) -> Iterator[str]:
    days = Days(VOLUMES, 99, first_day=10)
    for seed in (1, 2, 3):
        past = Days([3000] * 10, seed)
        log = past.log()
        log["took"] = np.select([log.who == n for n in WORK], list(map(past.minutes, WORK)), np.nan)
        settings: dict[str, Any] = ROLES | {
            "reviewer": "who",
            "asked_prob": "asked_prob",
            "runs": runs,
        }
        settings |= {"costs": worlds.COSTS, "roster": ROSTER}
        timed, plain = (
            l2d.train(dataset=log, **settings, **more)
            for more in ({"minutes": "took"}, {"ignore": "took"})
        )
        batch = l2d.predict(timed, days.cases, period="day")
        ways = {
            "no reviews": np.full(len(days.cases), ""),
            "a queue by gain": _worked(plain, days),
            "by gain per minute": _worked(timed, days),
            "with cards absent": _worked(timed, days, absent="cards"),
            "each day at once": batch["expert"],
        }
        costs = (
            f"{way} {days.salaried_cost(batch['prediction'], who):.0f}" for way, who in ways.items()
        )
        yield f"log {seed}: {', '.join(costs)}"


def _worked(run: l2d.Run, days: Days, absent: str = "") -> np.ndarray:
    """Whose answer is each case's final label. A case is due after one hour or after four."""
    router, n = l2d.Router(run, due="due"), len(days.cases)
    due = days.cases.day + pd.to_timedelta(np.resize([1, 4], n), "h")
    cases = days.cases.assign(due=due).to_dict("records")
    row_of = pd.Series(range(n), days.cases.id)
    minutes, submitted = {name: days.minutes(name) for name in WORK}, 0
    experts = np.full(n, "", object)
    free = [(cases[0]["day"], name, "") for name in sorted(WORK) if name != absent]
    while (turn := heapq.heappop(free))[0] < due.max():
        now, name, held = turn
        while submitted < n and cases[submitted]["day"] <= now:
            router.submit(cases[submitted], cases[submitted]["day"])
            submitted += 1
        # The world prices an answer by who gave it, so any will do.
        if held and name in router.answer(held, name, "fine", now)["reviewed_by"]:
            experts[row_of[held]] = name
        taken = router.next(name, now)
        took = minutes[name][row_of[taken["id"]]] if taken else 1
        heapq.heappush(
            free, (now + pd.Timedelta(seconds=int(60 * took)), name, taken["id"] if taken else "")
        )
    assert router.settled(n - 1, due.max() + pd.Timedelta(hours=1))["cursor"] == n  # None is stuck.
    return experts
