"""l2d and the plain script in the simulated worlds. Each queue is priced by the world itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import worlds
from plain import Plain

import l2d

ROLES: dict[str, Any] = {"id": "id", "time": "day", "label": "truth", "answer": "said"}
WEEKS, EXPLORE, AUDIT = 8, 0.1, 0.5


def payments(runs: Path, _: Path) -> Iterator[str]:
    new = worlds.Payments(30_000, 99)
    for seed in (1, 2, 3):
        log = worlds.Payments(30_000, seed).log()
        terms = {"costs": worlds.COSTS, "roster": worlds.ROSTER}
        run = l2d.train(
            dataset=log, **ROLES, reviewer="who", asked_prob="asked_prob", **terms, runs=runs
        )
        queue, forecast = l2d.predict(run, new.cases), run.metrics["test"]["forecast"]
        low, high = (1000 * end for end in forecast["cost_interval"])
        both = pd.get_dummies(
            pd.concat([log, new.cases])[new.cases.columns].drop(columns=["id", "day"])
        )
        x = both.to_numpy(float)
        plain = Plain(x[: len(log)], log.truth.to_numpy(), _wide(log, "who"), trees=True)
        stakes = np.column_stack([np.full(30_000, worlds.FALSE_ALARM), new.cases.amount])
        theirs = plain.route(x[len(log) :], new.speaks, worlds.ROSTER.price.to_numpy(), stakes)
        yield (
            f"payments, log {seed}: l2d {new.cost(queue['prediction'], queue['expert']):.0f} "
            f"(forecast {1000 * forecast['cost']:.0f}, {low:.0f} to {high:.0f}), "
            f"plain {new.cost(*theirs):.0f}"
        )


def moderation(runs: Path, _: Path, seeds: int = 6) -> Iterator[str]:
    for way in ("l2d", "l2d --refit", "plain"):
        last = [_weeks(way, seed, runs) for seed in range(seeds)]
        spread = f"from {min(last):.1%} to {max(last):.1%}"
        yield f"moderation, week {WEEKS}: {way} {np.mean(last):.1%}, {spread}"


def _weeks(way: str, seed: int, runs: Path) -> float:
    """Week 0 is reviewed at random. Each week after is routed by all the logs before it."""
    rng, team = np.random.default_rng(seed), np.array(worlds.Posts.TEAM)
    logs: list[pd.DataFrame] = []
    for week in range(WEEKS + 1):
        posts = worlds.Posts(week, seed)
        n, chance = len(posts.cases), np.full(len(posts.cases), 0.3 / len(team))
        at_random = np.where(rng.random(n) < (EXPLORE if week else 0.3), rng.choice(team, n), "")
        if not week:
            expert = at_random
        elif way == "plain":
            log = pd.concat(logs, ignore_index=True).query("truth != ''")
            plain = Plain(
                log.filter(regex=r"^x\d").to_numpy(),
                log.truth.to_numpy(),
                _wide(log, "expert"),
                False,
            )
            everyone = pd.DataFrame(True, range(n), team)
            prediction, expert = plain.route(posts.cases.filter(regex=r"^x\d").to_numpy(), everyone)
            expert = np.where(at_random == "", expert, at_random)
        else:
            roles: dict[str, Any] = ROLES | {
                "reviewer": "expert",
                "asked_prob": "asked_prob",
                "refit": "refit" in way,
            }
            run = l2d.train(dataset=pd.concat(logs, ignore_index=True), **roles, runs=runs)
            queue = l2d.predict(run, posts.cases, explore=EXPLORE)
            prediction, expert, chance = queue["prediction"], queue["expert"], queue["asked_prob"]
        feedback = posts.feedback(expert, rng.random(n) < AUDIT)
        logs.append(posts.cases.assign(expert=expert, asked_prob=chance, **feedback))
    return posts.accuracy(prediction, expert)


def _wide(log: pd.DataFrame, reviewer: str) -> pd.DataFrame:
    names = [name for name in log[reviewer].dropna().unique() if name]
    return pd.DataFrame({name: log.said.where(log[reviewer] == name) for name in names})
