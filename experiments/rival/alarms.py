"""How often does `l2d monitor` raise a false alarm, and how soon does it find a real change?

    python experiments/rival/alarms.py [--runs 30] [--first 0]

Each run trains on one week of a simulated moderation queue, in which 30% of the cases went to a
random reviewer and half were audited. It then routes eight weeks, exploring 10%, and the growing
log is judged at the end of each of the 56 days. The log is read and scored once, since a case's
figures do not depend on the later ones.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from worlds import Posts

import l2d
from l2d.api.monitor import watches_of
from l2d.inference.new_log import NewLog
from l2d.inference.predictor import Predictor
from l2d.monitoring.checks import judge
from l2d.monitoring.growing_log import GrowingLog
from l2d.runs.folder import RunFolder

ROLES = {"id": "id", "time": "day", "label": "truth", "reviewer": "expert", "answer": "said"}
WEEKS, CHANGE = range(1, 9), 21  # The day on which reviewers change.


@dataclass(frozen=True)
class Scenario:
    """`capacity` is each reviewer's for the eight weeks. Uneven audits favour disagreements."""

    changes: bool = False
    capacity: int | None = None
    uneven_audits: bool = False


SCENARIOS = {
    "unchanged": Scenario(),
    "unchanged, with capacities and uneven audits": Scenario(capacity=1000, uneven_audits=True),
    "north slips and east improves": Scenario(changes=True),
}


def first_week(seed: int) -> pd.DataFrame:
    world, rng = Posts(0, seed), np.random.default_rng(seed)
    n = len(world.cases)
    expert = np.where(rng.random(n) < 0.3, rng.choice(Posts.TEAM, n), "")
    return world.cases.assign(expert=expert, **world.feedback(expert, rng.random(n) < 0.5))


def later_log(run: l2d.Run, seed: int, scenario: Scenario) -> pd.DataFrame:
    weeks = [Posts(week, seed) for week in WEEKS]
    for week in () if scenario.changes else weeks:
        week._skill = Posts(0, seed, 1)._skill
    cases = pd.concat([week.cases for week in weeks], ignore_index=True)
    roster = pd.DataFrame({"expert": Posts.TEAM, "capacity": scenario.capacity})
    log = pd.DataFrame(l2d.predict(run, cases, roster=roster, explore=0.1, with_inputs=True))
    experts = np.split(log.expert.to_numpy(), len(weeks))
    heard = [w.feedback(e, np.ones(len(e), bool)) for w, e in zip(weeks, experts, strict=True)]
    said, truth = (np.concatenate([each[name] for each in heard]) for name in ("said", "truth"))
    chance = np.full(len(log), 0.5)
    if scenario.uneven_audits:
        chance = np.where((said != "") & (said != log.prediction), 0.8, 0.2)
    audited = np.random.default_rng([seed, 1]).random(len(log)) < chance
    return log.assign(said=said, truth=np.where(audited, truth, ""), audit_prob=chance)


def first_alarms(run: l2d.Run, log: pd.DataFrame) -> dict[str, int]:
    """The day on which each check first raised an alarm."""
    folder = RunFolder(run.path)
    new = NewLog.read(Predictor.load(folder, {}), log, None, GrowingLog)
    assert isinstance(new.log, GrowingLog)
    watches = watches_of(folder, new.take(new.log.in_order()))
    found: dict[str, int] = {}
    for day, count in log.day.astype(int).value_counts().sort_index().cumsum().items():
        for check in judge([watch.until(count) for watch in watches]):
            if check.status == "alarm":
                found.setdefault(f"{check.kind} {check.name}", day)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--first", type=int, default=0, help="The first run's seed.")
    args = parser.parse_args()
    logging.getLogger("l2d").setLevel(logging.ERROR)
    alarms = defaultdict(list)
    for seed in range(args.first, args.first + args.runs):
        with tempfile.TemporaryDirectory() as runs:
            run = l2d.train(dataset=first_week(seed), **ROLES, learner="linear", runs=runs)
            for name, scenario in SCENARIOS.items():
                alarms[name].append(first_alarms(run, later_log(run, seed, scenario)))
    for name, each in alarms.items():
        print(f"{name}: an alarm in {sum(map(bool, each))} of {len(each)} runs")
        for check in sorted({check for found in each for check in found}):
            days = np.array([found[check] for found in each if check in found]) - CHANGE + 1
            delay = f", after a median of {np.median(days):g} days; {(days < 1).sum()} too early"
            print(f"  {check}: {len(days)}{delay * SCENARIOS[name].changes}")


if __name__ == "__main__":
    main()
