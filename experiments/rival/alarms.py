"""How often does `l2d monitor` raise a false alarm, and how soon does it find a real change?

    python experiments/rival/alarms.py [--runs 20] [--first 0]

Each run trains on one week of a simulated moderation queue, in which 30% of the cases went to a
random reviewer and half were audited. It then routes eight weeks, exploring 10%, and the growing
log is judged at the end of each of the 56 days. The log is read and scored once, since a case's
figures do not depend on the later ones. A log whose answers and truths come late is judged afresh,
after 1, 2, 4 and 8 weeks.

Each seed also trains a run with error costs on simulated payments, whose reviews an older score
picked by something that the columns lack. It then routes ten weeks, judged on each day.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from worlds import FALSE_ALARM, ROSTER, Payments, Posts

import l2d
from l2d.api.monitor import watches_of
from l2d.inference.new_log import NewLog
from l2d.inference.predictor import Predictor
from l2d.monitoring.checks import judge
from l2d.monitoring.growing_log import GrowingLog
from l2d.runs.folder import RunFolder

ROLES = {"id": "id", "time": "day", "label": "truth", "reviewer": "expert", "answer": "said"}
WEEKS, CHANGE = range(1, 9), 21  # The day on which reviewers change.
PAYMENTS = 20_000


@dataclass(frozen=True)
class Scenario:
    """`capacity` is each reviewer's for the eight weeks. Uneven audits favour disagreements."""

    changes: bool = False
    capacity: int | None = None
    uneven_audits: bool = False
    rubber_stamp: bool = False
    unanswered: bool = False


SCENARIOS = {
    "unchanged": Scenario(),
    "unchanged, with capacities and uneven audits": Scenario(capacity=1000, uneven_audits=True),
    "north slips and east improves": Scenario(changes=True),
    "north passes everything, and no truths are in": Scenario(rubber_stamp=True),
    "north leaves 40% unanswered": Scenario(unanswered=True),
}


def first_week(seed: int) -> pd.DataFrame:
    world, rng = Posts(0, seed), np.random.default_rng([100, seed])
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
    rng = np.random.default_rng([101, seed])
    north = (log.expert == "north") & (log.day.astype(int) >= CHANGE)
    if scenario.rubber_stamp:
        return log.assign(said=np.where(north, "fine", said), truth="")
    chance = np.full(len(log), 0.5)
    if scenario.uneven_audits:
        chance = np.where((said != "") & (said != log.prediction), 0.8, 0.2)
    audited = rng.random(len(log)) < chance
    if scenario.unanswered:
        said = np.where(north & (rng.random(len(log)) < 0.4), "", said)
    return log.assign(said=said, truth=np.where(audited, truth, ""), audit_prob=chance)


def late_alarms(run: l2d.Run, log: pd.DataFrame) -> dict[str, int]:
    """`first_alarms` where answers take two days, and all truths but those of abuse two weeks."""
    found: dict[str, int] = {}
    for weeks in (1, 2, 4, 8):
        age = 7 * weeks + 6 - log.day.astype(int)
        truth = log.truth.where((age >= 14) | (log.truth == "abuse"), "")
        seen = log.assign(said=log.said.where(age >= 2, ""), truth=truth)[age >= 0]
        for check in l2d.monitor(run, seen)["checks"]:
            if check["status"] == "alarm":
                found.setdefault(f"{check['kind']} {check['name']}", 7 * weeks + 6)
    return found


def payments_run(seed: int, runs: str) -> l2d.Run:
    log = Payments(PAYMENTS, seed).log().rename(columns={"who": "expert"})
    costs = {"fraud": {"fine": "amount"}, "fine": {"fraud": FALSE_ALARM}}
    terms = {"costs": costs, "roster": ROSTER, "asked_prob": "asked_prob"}
    return l2d.train(dataset=log, **ROLES, **terms, learner="linear", runs=runs)


def payments_log(run: l2d.Run, seed: int, changes: bool) -> pd.DataFrame:
    """Every truth is known. If it `changes`, the seniors come to overlook two frauds in three."""
    world, rng = Payments(PAYMENTS, 1000 + seed), np.random.default_rng([102, seed])
    log = pd.DataFrame(l2d.predict(run, world.cases, explore=0.1, with_inputs=True))
    fraud, draws = rng.random(len(log)) < expit(world._risk), rng.random((2, len(log)))
    right = draws[0] < world._right(log.expert.to_numpy(), fraud)[np.arange(len(log)), 1 - fraud]
    if changes:
        slipping = ((log.expert == "seniors") & (world.cases.day >= CHANGE)).to_numpy()
        right &= ~(fraud & slipping & (draws[1] < 2 / 3))
    said = np.where(log.expert == "", "", np.where(fraud == right, "fraud", "fine"))
    return log.assign(said=said, truth=np.where(fraud, "fraud", "fine"))


def first_alarms(run: l2d.Run, log: pd.DataFrame) -> dict[str, int]:
    """The day on which each check first raised an alarm."""
    folder = RunFolder(run.path)
    new = NewLog.read(Predictor.load(folder, {}), log, None, GrowingLog)
    assert isinstance(new.log, GrowingLog)
    watched = watches_of(folder, new, new.log.in_order())
    found: dict[str, int] = {}
    for day, count in log.day.astype(int).value_counts().sort_index().cumsum().items():
        for check in judge(watched.until(count)):
            if check.status == "alarm":
                found.setdefault(f"{check.kind} {check.name}", day)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="The first run's seed.")
    args = parser.parse_args()
    logging.getLogger("l2d").setLevel(logging.ERROR)
    alarms = defaultdict(list)
    for seed in range(args.first, args.first + args.runs):
        with tempfile.TemporaryDirectory() as runs:
            run = l2d.train(dataset=first_week(seed), **ROLES, learner="linear", runs=runs)
            for name, scenario in SCENARIOS.items():
                alarms[name].append(first_alarms(run, later_log(run, seed, scenario)))
            late = late_alarms(run, later_log(run, seed, Scenario()))
            alarms["unchanged, with late answers and truths"].append(late)
            run = payments_run(seed, runs)
            for name, changes in (("unchanged payments", False), ("seniors miss frauds", True)):
                alarms[name].append(first_alarms(run, payments_log(run, seed, changes)))
    for name, each in alarms.items():
        print(f"{name}: an alarm in {sum(map(bool, each))} of {len(each)} runs")
        for check in sorted({check for found in each for check in found}):
            days = np.array([found[check] for found in each if check in found]) - CHANGE + 1
            delay = f", after a median of {np.median(days):g} days; {(days < 1).sum()} too early"
            print(f"  {check}: {len(days)}{delay * (not name.startswith('unchanged'))}")


if __name__ == "__main__":
    main()
