"""Shifts, review times, capacities in minutes, and a period's volume."""

import itertools
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import queues

import l2d
from l2d.core.clock import Shift
from l2d.core.parts import knapsacks
from l2d.core.parts.knapsacks import Knapsacks
from l2d.core.parts.matching import minutes_used
from l2d.serving.calendar import Period

BERLIN = ZoneInfo("Europe/Berlin")
PACE = {"ann": 2, "bob": 4, "cy": 1}
BY_HOUR = np.repeat([1, 8, 3], 8) / 96


def usual_minutes(who, size):
    return np.array([PACE.get(name, 0) for name in who]) * (0.5 + np.asarray(size) ** 2 / 8)


def times(n, rng, first_day=0, days=1):
    hours = 24 * rng.integers(first_day, first_day + days, n) + rng.choice(24, n, p=BY_HOUR)
    return pd.Timestamp("2025-03-03", tz="UTC") + pd.to_timedelta(
        np.sort(hours + rng.random(n)), "h"
    )


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    """A run on ten days of 600 cases, whose reviews take longer the larger the case."""
    log, rng = pd.DataFrame(queues.review_log(6000)), np.random.default_rng(0)
    log["took"] = usual_minutes(log.who, log["size"]) * rng.lognormal(-0.18, 0.6, len(log))
    log.loc[::200, "took"] = 900  # Someone went home.
    log["at"] = times(len(log), rng, days=10)
    roles = queues.ROLES | {"minutes": "took", "time": "at", "learner": "linear"}
    return l2d.train(dataset=log, **roles, runs=tmp_path_factory.mktemp("timed"))


def test_a_batch_fills_each_shift_in_real_minutes_and_beats_a_count_of_cases(timed):
    cases = pd.DataFrame(queues.world(1500, 1)[0])
    roster = [
        {"expert": "ann", "shift": "22:00-06:00"},
        {"expert": "bob", "shift": "08:00-20:00", "minutes": 400},
    ]
    queue = l2d.predict(timed, cases, roster=roster, explain=True)
    taken = pd.Series(usual_minutes(queue["expert"], cases["size"])).groupby(queue["expert"]).sum()
    assert [taken.ann, taken.bob] == pytest.approx([480, 400], rel=0.1)
    counts = {"ann": int(480 / 6), "bob": int(400 / 12)}  # At each one's mean time.
    counted = l2d.predict(timed, cases, roster=counts, explain=True)
    assert queue["gain"][queue["deferred"]].sum() > 1.5 * counted["gain"][counted["deferred"]].sum()


def test_an_hour_is_worth_what_an_hour_more_saves(timed, tmp_path):
    def tested(minutes):
        return l2d.evaluate(timed, roster=[{"expert": "ann", "minutes": minutes}])["test"]

    def expected_errors(test):
        own = test["forecast"]["experts"]["ann"]
        return (
            own["cases"]
            * (own["predicted"] - own["model_accuracy"])
            / test["forecast"]["period"]["count"]
        )

    less, more = tested(120), tested(180)
    staffing = less["staffing"]["experts"]["ann"]
    assert staffing["minutes_used"] == pytest.approx(staffing["minutes"], rel=0.03)
    assert staffing["hour"] == pytest.approx(expected_errors(more) - expected_errors(less), rel=0.5)
    assert more["staffing"]["experts"]["ann"]["hour"] < staffing["hour"]
    assert less["forecast"]["baselines"]["people"]["deferred"] < less["forecast"]["deferred"]


def test_predict_gives_each_period_its_own_capacity_in_the_zone(timed):
    cases = pd.DataFrame(queues.world(400, 1)[0])
    cases["at"] = np.resize(["2025-07-01T21:30:00Z", "2025-07-01T22:30:00Z"], 400)
    settings = [{}, {"period": "day"}, {"period": "day", "timezone": "Europe/Berlin"}]
    queues_ = [l2d.predict(timed, cases, roster={"ann": 10}, **each) for each in settings]
    assert [each["deferred"].sum() for each in queues_] == [10, 10, 20]


def test_a_pace_stands_in_where_the_log_has_no_time(timed, tmp_path):
    cases = queues.columns(queues.world(400, 1)[0])
    roster = [{"expert": "ann", "minutes": 60, "pace": 6}]
    plain = l2d.train(
        dataset=queues.review_log(600), **queues.ROLES, learner="linear", runs=tmp_path
    )
    assert l2d.predict(plain, cases, roster=roster)["deferred"].sum() == 10
    assert l2d.predict(timed, cases, roster=roster)["deferred"].sum() > 20
    with pytest.raises(l2d.InputError, match="how long a case takes"):
        l2d.predict(plain, cases, roster=[{"expert": "ann", "minutes": 60}])


@pytest.mark.parametrize("seed", range(20))
def test_the_assignment_is_within_a_case_for_each_expert_of_the_best(seed):
    rng = np.random.default_rng(seed)
    gains, minutes, time = (
        rng.normal(1, 1, (7, 2)),
        rng.uniform(1, 5, (7, 2)),
        rng.uniform(3, 12, 2),
    )
    problem = Knapsacks(gains, minutes, time, np.array([3, np.inf]), limit=4)

    def worth(expert):
        fits = (minutes_used(minutes, expert) <= time).all() and (expert == 0).sum() <= 3
        return (
            gains[range(7), expert] @ (expert >= 0)
            if fits and (expert >= 0).sum() <= 4
            else -np.inf
        )

    best = max(worth(np.array(each)) for each in itertools.product([-1, 0, 1], repeat=7))
    assert (
        best - 2 * gains.max() <= worth(problem.assignment()) <= best <= problem.relaxed()[0] + 1e-9
    )


def test_a_sample_gives_a_long_queue_nearly_the_same_gain(monkeypatch):
    rng = np.random.default_rng(0)
    gains, minutes = rng.normal(0, 1, (6000, 3)), rng.uniform(1, 9, (6000, 3))
    problem = Knapsacks(gains, minutes, np.array([900.0, 2000, 5000]), np.full(3, np.inf))
    bound = problem.relaxed()[0]
    monkeypatch.setattr(knapsacks, "_MOST_PAIRS", 2000)
    expert = problem.assignment()
    assert (minutes_used(minutes, expert) <= problem.time + 1e-6).all()
    assert gains[range(6000), expert] @ (expert >= 0) > 0.98 * bound


@pytest.mark.parametrize(("day", "hours"), [("03-29", 7), ("07-01", 8), ("10-25", 9)])
def test_a_night_is_as_long_as_the_clocks_make_it(day, hours):
    start = datetime.fromisoformat(f"2025-{day} 22:00").replace(tzinfo=BERLIN).timestamp()
    assert Shift.parse("22:00-06:00", "").left(start, BERLIN) == 60 * hours
    period, phase = Period("day", timezone="Europe/Berlin").at(start + 3600 * hours)
    assert period > f"2025-{day}T23" and phase == pytest.approx((hours - 2) / (16 + hours))


@pytest.mark.parametrize("cell", ["9am-5pm", "09:00", "09:00-25:00", "09:00-09:00", "|"])
def test_a_shift_that_is_none_is_refused(timed, cell):
    with pytest.raises(l2d.InputError, match="is no shift"):
        l2d.Router(timed, roster=[{"expert": "ann", "shift": cell}])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("volume", "limit"),
    [(300, {"capacity": 40}), (1200, {"capacity": 40}), (1200, {"minutes": 120})],
)
def test_decide_learns_the_days_volume_as_it_runs(timed, volume, limit):
    cases, roster = queues.world(volume, 2)[0], [{"expert": "ann"} | limit]
    gains = l2d.predict(timed, queues.columns(cases), roster={"ann": 9999}, explain=True)["gain"]
    batch = l2d.predict(timed, queues.columns(cases), roster=roster)["deferred"]
    router, clock = l2d.Router(timed, roster=roster), times(volume, np.random.default_rng(1), 20)
    live = [router.decide(case, now)["deferred"] for case, now in zip(cases, clock, strict=True)]
    assert 0.88 < gains[live].sum() / gains[batch].sum() < 1.01
    assert clock[np.flatnonzero(live)[-1]].astimezone(UTC).hour >= 15
