"""Logs on which a plain reading gives a confident and wrong number."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import worlds
from worlds import ROLES

import l2d
from l2d.reporting.summary import summary_of

CALLS = {"id": "case", "reviewer": "model", "outcome": "score", "price": "usd", "spend": 0.008}
GUIDE = Path(__file__).parents[2] / "docs/example/log.csv"
DESKS = {"id": "payment", "label": "outcome", "reviewer": "desk", "answer": "decision"}


def chance(share, n, seed=1):
    return np.random.default_rng(seed).random(n) < share


def tested(log, **settings):
    return l2d.train(dataset=log, **ROLES | settings).metrics["test"]


tested.__test__ = False


def routed(calls, **settings):
    return l2d.train(dataset=calls, **CALLS, **settings)


def crowd(workers=200, n=120, each=10):
    """Everyone is right 58% of the time, and the one feature says nothing."""
    rng = np.random.default_rng(0)
    truth, case = rng.integers(2, size=n), np.arange(n).repeat(each)
    who = np.concatenate([rng.choice(workers, each, replace=False) for _ in range(n)])
    said = truth[case] ^ (rng.random(len(case)) > 0.58)
    columns = {"case": case, "x": rng.normal(size=n)[case], "truth": truth[case], "said": said}
    return pd.DataFrame(columns | {"who": [f"w{j}" for j in who]})


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_large_crowd_with_few_answers_each_gets_no_figure(seed):
    run = l2d.train(dataset=crowd(), **ROLES, seed=seed)
    test = run.metrics["test"]
    low, high = test["forecast"]["accuracy_interval"]
    assert low < 0.58 < high and test["helped"] is None
    assert "cannot tell" in test["verdict"] and "would settle it" in test["verdict"]
    summary = summary_of(test, run.config)
    assert summary.lead[0].startswith("No forecast.")
    assert [table.rows[0] for table in summary.findings] == [["Goes to", "Share"]]


@pytest.mark.slow
def test_nor_does_its_report_show_one():
    page = l2d.report(l2d.train(dataset=crowd(), **ROLES), out="report.html").read_text("utf-8")
    assert "No forecast." in page and "forecast accuracy" not in page


def test_the_load_follows_evidence_and_not_luck():
    """One senior is known to be right on 85%. Of forty who have 70%, some look better."""
    log, rng = worlds.reviewed(1600, skill=(0.85, 0.7)), np.random.default_rng(0)
    log["who"] = log.who.where(log.who == "north", [f"w{j}" for j in rng.integers(40, size=1600)])
    assert (log.said == log.truth).groupby(log.who).mean().max() > 0.88
    queue = l2d.predict(l2d.train(dataset=log, **ROLES), log[["case", "amount"]])
    assert np.mean(queue["expert"][queue["deferred"]] == "north") > 0.95


def test_a_new_hire_gets_less_than_the_seniors():
    log = worlds.reviewed(skill=(0.92, 0.9))
    roster = {"north": None, "south": None, "new": None}
    queue = l2d.predict(l2d.train(dataset=log, **ROLES), log[["case", "amount"]], roster=roster)
    assert "new" not in queue["expert"] and queue["deferred"].mean() > 0.5


def chargebacks():
    log = worlds.reviewed(3000).assign(audit=chance(0.3, 3000), audit_prob=0.3)
    return log.assign(truth=log.truth.where(log.audit | (log.truth == "fraud")))


def test_truths_that_came_unasked_are_not_weighted_as_audits(said):
    test = tested(chargebacks(), audit_prob="audit_prob")
    assert test["forecast"]["classes"]["fraud"]["share"] == pytest.approx(0.5, abs=0.08)
    assert "that no audit drew" in said.text and "Categorical features" not in said.text


def test_more_truths_than_audits_leave_no_verdict_where_nothing_tells_them_apart():
    test = tested(chargebacks().drop(columns="audit"), audit_prob="audit_prob")
    assert test["helped"] is None and "Add a column audit" in test["warnings"][0]


def test_where_every_truth_comes_in_each_counts_once():
    log = worlds.reviewed()
    log["audit_prob"] = np.where(log.said == "fraud", 0.1, 0.5)
    test = tested(log.assign(audit=chance(log.audit_prob, 1500)), audit_prob="audit_prob")
    assert test["forecast"]["classes"]["fraud"]["share"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("checked", [0.3, 0.05])
def test_answers_that_pass_for_labels_get_no_verdict(checked):
    log = pd.read_csv(GUIDE)
    kept = chance(checked, len(log))
    copied = log.assign(outcome=log.outcome.where(kept, log.decision)).dropna(subset="outcome")
    run = l2d.train(dataset=copied, **DESKS, learner="linear")
    test = run.metrics["test"]
    assert test["helped"] is None and "cannot tell" in test["verdict"]
    assert "Keep only the truths" in test["warnings"][0] and "--audit-prob" in test["warnings"][0]
    assert l2d.evaluate(run, dataset=log)["test"]["warnings"] == []


def test_a_column_that_marks_the_checks_gives_such_labels_away():
    log = worlds.reviewed().assign(who="north", checked=chance(0.3, 1500))
    test = tested(log.assign(truth=log.truth.where(log.checked, log.said)))
    assert test["helped"] is None and "only some values of checked" in test["warnings"][0]


@pytest.mark.parametrize("pinned", [{}, {"features": ["amount"]}])
def test_such_a_column_gives_a_later_log_away_too(pinned):
    run = l2d.train(dataset=worlds.reviewed(200), **ROLES, **pinned)
    log = worlds.reviewed(600, seed=1).assign(who="south", checked=chance(0.45, 600))
    log["truth"] = log.truth.where(log.checked, log.said)
    test = l2d.evaluate(run, dataset=log)["test"]
    assert test["helped"] is None and "only some values of checked" in test["warnings"][0]


def test_a_reviewer_who_gets_the_hard_cases_does_not_pass_for_the_labels_source():
    log = worlds.reviewed(6000, skill=(0.98, 0.98))
    hard = chance(np.where(log.who == "south", 0.5, 0.1), 6000)
    log["amount"] = log.amount.mask(hard, log.amount.sample(frac=1, random_state=0).to_numpy())
    log["said"] = log.said.mask(hard & chance(0.3, 6000, seed=2), worlds.flipped(log.said))
    assert tested(log)["helped"]


@pytest.mark.parametrize("hidden", [0, 4])
def test_reviewers_who_are_really_that_good_are_believed(hidden):
    log, rng = worlds.reviewed(3000, skill=(0.93, 0.9)), np.random.default_rng(0)
    if hidden:  # They go by something that no column shows, and so err where the model does not.
        seen, known = rng.normal(size=(2, 3000))
        name = np.array(["fine", "fraud"])
        log = log.assign(amount=seen, said=name[1 * (known > 0)])
        log["truth"] = name[1 * (seen + hidden * known > 0)]
    assert tested(log)["helped"]


def test_prices_follow_time():
    calls = worlds.calls()
    free = (calls.model == "large") & (calls.case < 600)
    run = routed(calls.assign(day=calls.case // 10, usd=calls.usd.mask(free, 0)), time="day")
    asked = l2d.predict(run, calls[["x"]])["expert"]
    assert np.where(asked == "large", 0.02, 0.001).mean() == pytest.approx(0.008, rel=0.05)


def test_a_spend_that_is_missed_is_the_verdict():
    calls = worlds.calls()
    later = (calls.model == "large") & (calls.case >= 800)
    run = routed(calls.assign(day=calls.case // 10, usd=calls.usd.mask(later, 0.06)), time="day")
    test = run.metrics["test"]
    assert test["helped"] is None and test["verdict"].startswith("The spend is missed")


def test_a_paid_call_with_no_outcome_failed_unless_one_is_still_to_come():
    calls = worlds.calls()
    calls["score"] = calls.score.mask((calls.model == "large") & chance(0.25, 2000))
    stored = calls.assign(run="a", decided_at="2025-01-01")
    for log, delivered in ((calls, 0.66), (stored, 0.88)):
        alone = routed(log, features=["x"]).metrics["test"]["alone"]["large"]
        assert alone["accuracy"] == pytest.approx(delivered, abs=0.05)


def test_calls_of_which_only_a_sample_was_graded_did_not_fail():
    calls = worlds.calls(2000)
    calls["score"] = calls.score.where(chance(0.8, 2000)[calls.case])
    assert routed(calls).metrics["test"]["alone"]["large"]["accuracy"] > 0.83


def test_an_expert_whose_only_price_is_a_test_cases_passes_for_the_dearest():
    calls = worlds.calls(300)
    calls["part"] = np.where(calls.case < 200, "train", "test")
    calls.loc[299, "model"] = "rare"
    assert "rare" in routed(calls, split="part").experts


def by_day(n=3000, seed=0):
    log = worlds.reviewed(n, seed=seed)
    return log.assign(day=np.datetime64("2025-01-06") + np.arange(n) // 100)


def test_a_roster_holds_for_each_day_as_it_will_tomorrow():
    log, roster = by_day(), {"north": 10, "south": 5}
    run = l2d.train(dataset=log, **ROLES, time="day", roster=roster)
    tomorrow = l2d.predict(run, log.tail(100)[["case", "amount"]])["deferred"].mean()
    forecast = run.metrics["test"]["forecast"]
    assert forecast["deferred"] == pytest.approx(tomorrow) == pytest.approx(0.15)
    assert forecast["period"] == {"name": "day", "count": 6, "cases": 100}
    weekly = l2d.evaluate(run, period="week", roster={"north": 70})["test"]["forecast"]
    assert weekly["deferred"] == pytest.approx(0.1)
    assert l2d.evaluate(run, dataset=by_day(500, 1))["test"]["forecast"]["deferred"] == 0.15
    with pytest.raises(l2d.InputError, match="does not suit the times"):
        l2d.evaluate(run, period=7)


def test_the_lead_is_one_cost_for_a_period():
    costs = {"fraud": {"fine": 200}, "fine": {"fraud": 30}}
    run = l2d.train(dataset=by_day(), **ROLES, time="day", costs=costs)
    test = run.metrics["test"]
    lead = summary_of(test, run.config).lead[0]
    assert lead.startswith(f"Forecast: a cost of {round(100 * test['forecast']['cost']):.3g} a day")
    assert "right" not in lead
    dear = l2d.evaluate(run, roster={"expert": ["north"], "price": [99], "capacity": [None]})
    why = summary_of(dear["test"], dear["config"]).lead[1]
    assert why.startswith("Why: the model alone costs") and "%" not in why


def test_groups_are_those_of_the_policy_that_will_run():
    """North is good on cards alone, so deferring helps one group and widens the gap."""
    log = worlds.reviewed(6000, skill=(0.97, 0.5))
    log["channel"] = np.where(log.who == "north", "card", "wire")
    seen = chance(0.3, 6000)
    log = log.assign(who=np.where(seen, "north", None), said=log.said.where(seen))
    run = l2d.train(dataset=log, **ROLES)
    result = l2d.evaluate(run, group="channel", cases="cases.csv")
    groups, queue = result["test"]["groups"], l2d.predict(run, log[["case", "amount", "channel"]])
    for name, true in (("card", 0.97), ("wire", 0.69)):
        assert groups[name]["deferred"] == pytest.approx(
            queue["deferred"][log.channel == name].mean(), abs=0.04
        )
        low, high = groups[name]["system_accuracy_interval"]
        assert low < true < high
    low, high = groups["card"]["classes"]["fraud"]["classifier_error_interval"]
    assert low < 0.31 < high
    assert pd.read_csv("cases.csv").deferred.mean() == pytest.approx(
        queue["deferred"].mean(), abs=0.04
    )
    assert "Deferring widens the gap in accuracy between card and wire" in str(
        summary_of(result["test"], result["config"]).findings
    )


def test_cases_that_both_treat_alike_add_nothing_to_the_interval():
    log = worlds.reviewed(3000).assign(
        who="north", stake=lambda d: np.where(d.index % 2, 1, 10_000)
    )
    roster = {"expert": ["north"], "capacity": [None], "max_stake": [1]}
    costs = {"fraud": {"fine": "stake"}, "fine": {"fraud": "stake"}}
    model = tested(log, roster=roster, costs=costs)["forecast"]["baselines"]["model"]
    assert model["cost"] > 1000 and 0 < model["cost_interval"][0] < model["cost_interval"][1] < 0.2
