"""`l2d monitor` on simulated reviewers who stop working, late truths, and errors that cost."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from worlds import ROLES, reviewed

import l2d
from l2d.monitoring.checks import FALSE_ALARMS

COSTS = {"fraud": {"fine": 50}}
# With these columns a log is known for a queue, whose audit_prob is read.
QUEUE = dict.fromkeys(["deferred", "prediction", "model_confidence"], "")


def alarms(result):
    return {(c["kind"], c["name"]) for c in result["checks"] if c["status"] == "alarm"}


def check(result, kind, name):
    return next(c for c in result["checks"] if (c["kind"], c["name"]) == (kind, name))


def later(seed=1, **world):
    return reviewed(3000, seed=seed, **world).assign(day=np.arange(3000) // 100)


def draws(log):
    return np.random.default_rng(99).random(len(log))


def rare_frauds(n, seed, north_catches=0.9, disguised=0.0):
    """2% are fraud. Both reviewers pass 95% of the fine cases, and south catches 90% of frauds."""
    rng = np.random.default_rng(seed)
    fraud, who = rng.random(n) < 0.02, rng.choice(["north", "south"], n)
    flags = np.where(fraud, np.where(who == "north", north_catches, 0.9), 0.05)
    shows = fraud & (rng.random(n) >= disguised)
    columns = {"case": [f"{seed}/{i}" for i in range(n)], "who": who}
    columns["amount"] = rng.normal(500 + 250 * shows, 100).round(3)
    said = np.where(rng.random(n) < flags, "fraud", "fine")
    return pd.DataFrame(columns | {"said": said, "truth": np.where(fraud, "fraud", "fine")})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    log = reviewed().assign(day=np.arange(1500) // 100)
    return l2d.train(dataset=log, **ROLES, time="day", runs=tmp_path_factory.mktemp("people"))


@pytest.fixture(scope="module")
def priced(tmp_path_factory):
    runs = tmp_path_factory.mktemp("priced")
    return l2d.train(dataset=rare_frauds(6000, 0), **ROLES, costs=COSTS, runs=runs)


@pytest.mark.parametrize("since", [0, 20])
def test_a_rubber_stamp_is_named_without_any_truth(run, since):
    log = later().assign(truth="")
    log.loc[(log.who == "north") & (log.day >= since), "said"] = "fine"
    result = l2d.monitor(run, log)
    change = check(result, "answers", "north")["change"]
    assert alarms(result) == {("answers", "north")} and "north" in result["verdict"]
    assert abs(change["observed"] - change["expected"]) == pytest.approx(0.5, abs=0.08)


def test_an_expert_who_gets_other_cases_gives_other_answers(run):
    log = later(skill=(0.9, 0.9)).assign(truth="")
    log.loc[log.amount < 650, ["who", "said"]] = ""
    log = log.assign(who=log.who.replace("south", "north"))
    result = l2d.monitor(run, log)
    found = check(result, "answers", "north")
    assert not result["alarm"] and abs(found["observed"] - 0.5) > 0.2
    assert found["observed"] == pytest.approx(found["forecast"], abs=0.05)


def test_cases_left_unanswered_raise_an_alarm_that_needs_no_retraining(run):
    log = later()
    log.loc[(log.who == "south") & (draws(log) < 0.4), "said"] = ""
    result = l2d.monitor(run, log)
    assert alarms(result) == {("unanswered", "south")} and not result["retrain"]
    assert check(result, "unanswered", "south")["observed"] == pytest.approx(0.4, abs=0.04)


def test_a_team_that_stopped_long_ago_raises_an_alarm(run):
    log = later()
    log.loc[log.day >= 8, "said"] = ""
    assert alarms(l2d.monitor(run, log)) == {("unanswered", "north"), ("unanswered", "south")}


@pytest.mark.parametrize(("days", "lag"), [(30, 10), (3, 2)])
def test_the_latest_cases_may_still_be_waiting(run, days, lag):
    log = later().query(f"day < {days}").copy()
    log.loc[log.day >= days - lag, "said"] = ""
    result = l2d.monitor(run, log)
    assert not result["alarm"] and result["waiting"] == 100 * lag
    assert ("no answer yet" in result["verdict"]) == (2 * lag > days)


@pytest.mark.parametrize(("fine", "recorded"), [(0, None), (0.3, None), (0, 1.0)])
def test_truths_that_go_by_the_class_judge_no_accuracy(run, fine, recorded):
    log = later().assign(**{"audit_prob": recorded, **QUEUE} if recorded else {})
    log.loc[(log.truth == "fine") & (draws(log) >= fine), "truth"] = ""
    result = l2d.monitor(run, log)
    assert not result["alarm"] and "accuracy cannot be judged yet" in result["verdict"]
    assert check(result, "model", "the model")["status"] == "unjudged"


def test_recorded_propensities_account_for_the_class(run):
    log = later(skill=(0.7, 0.75)).assign(**QUEUE)
    log["audit_prob"] = np.where(log.truth == "fine", 0.3, 1)
    log.loc[draws(log) >= log.audit_prob, "truth"] = ""
    result = l2d.monitor(run, log)
    assert alarms(result) == {("reviewer", "north")}
    assert check(result, "reviewer", "north")["observed"] == pytest.approx(0.7, abs=0.04)


def test_a_change_is_found_before_the_days_whose_truths_are_still_coming(run):
    log = later(skill=(0.7, 0.75))
    log.loc[(log.truth == "fine") & (log.day >= 22), "truth"] = ""
    result = l2d.monitor(run, log)
    assert alarms(result) == {("reviewer", "north")}
    assert "cannot be judged yet from day 21 on" in " ".join(result["notes"])


def test_a_change_of_the_classes_is_found_with_truths_missing_at_random(run):
    log = later()
    log.loc[(log.amount < 500) & (draws(log) < 0.6), "truth"] = "fraud"
    log.loc[log.index % 3 > 0, "truth"] = ""
    assert ("model", "the model") in alarms(l2d.monitor(run, log))


def test_a_reviewer_who_misses_rare_frauds_costs_more(priced, cli):
    rare_frauds(8000, 1, north_catches=0.4).to_csv("log.csv", index=False)
    result = l2d.monitor(priced, "log.csv")
    found = check(result, "reviewer", "north")
    assert alarms(result) == {("reviewer", "north")}
    assert found["observed"] == pytest.approx(found["forecast"], abs=0.02)
    assert found["cost"]["observed"] == pytest.approx(0.02 * 0.6 * 50 + 0.049, rel=0.25)
    out = cli("monitor", priced.path, "log.csv").out
    assert "The errors of north cost more" in out and "Cost a case" in out


@pytest.mark.slow
def test_the_page_shows_costs_and_answers(priced):
    l2d.monitor(priced, rare_frauds(2000, 1), out="page.html")
    page = Path("page.html").read_text("utf-8")
    assert "Cost a case" in page and "north answers" in page


def test_a_model_that_misses_rare_frauds_costs_more(priced):
    assert not l2d.monitor(priced, rare_frauds(8000, 2))["alarm"]
    found = alarms(l2d.monitor(priced, rare_frauds(8000, 2, disguised=0.8)))
    assert found == {("model", "the model")}


def test_the_false_alarms_add_up_to_five_per_cent():
    assert sum(FALSE_ALARMS.values()) == pytest.approx(0.05)
