"""Exploring and audits, and the queue as next week's log."""

import logs
import numpy as np
import pytest

import l2d
from l2d.runs.folder import RunFolder

WORLD = logs.review_log(4000, seed=2)
NEW = logs.without(WORLD, "truth", "ann", "bob")


def test_the_recorded_chance_is_that_of_the_choice_made(log_run):
    plain = l2d.predict(log_run, NEW, rule="bayes:0.2")
    queue = l2d.predict(log_run, NEW, rule="bayes:0.2", explore=0.2, audit=0.3)
    assert list(queue)[len(plain) :] == ["asked_prob", "audit", "audit_prob"]
    chance = 0.8 * (queue["expert"] == plain["expert"]) + 0.2 / 2
    np.testing.assert_allclose(queue["asked_prob"], np.where(queue["deferred"], chance, np.nan))
    assert queue["deferred"][~plain["deferred"]].mean() == pytest.approx(0.2, abs=0.025)
    assert queue["audit"].mean() == pytest.approx(0.3, abs=0.025)
    assert queue["audit"][queue["expert"] != plain["expert"]].mean() == pytest.approx(0.3, abs=0.07)


def test_a_case_gets_the_same_draw_in_any_batch(log_run):
    some = {name: cells[:999:-1] for name, cells in NEW.items()}
    whole, part = (l2d.predict(log_run, cases, explore=0.3, audit=0.3) for cases in (NEW, some))
    np.testing.assert_equal({name: column[:999:-1] for name, column in whole.items()}, part)


def test_exploring_counts_against_capacities_and_a_budget(log_run):
    roster = {"ann": 100, "bob": None}
    queue = l2d.predict(log_run, NEW, roster=roster, rule="budget:0.3", explore=0.1)
    assert ((queue["expert"] == "ann").sum(), queue["deferred"].sum()) == (100, 1200)
    for name in roster:  # Weighted by their chances, each expert's cases stand for all.
        assert (1 / queue["asked_prob"][queue["expert"] == name]).sum() == pytest.approx(
            4000, rel=0.25
        )


@pytest.mark.slow
def test_a_queue_with_answers_and_truths_is_a_log(log_run, cli):
    flags = ["--explore", 0.2, "--audit", 0.5, "--with-inputs", "--out", "queue.csv"]
    assert cli("predict", log_run.path, logs.write("new.csv", NEW), *flags).code == 0
    rows = logs.read("queue.csv")
    log = {name: [row[name] for row in rows] for name in rows[0]}
    log["said"] = [
        row["expert"] and (WORLD[row["expert"]][i] or "skip") for i, row in enumerate(rows)
    ]
    log["truth"] = [WORLD["truth"][i] * (row["audit"] == "true") for i, row in enumerate(rows)]
    run = l2d.train(
        dataset=logs.write("log.csv", log),
        id="case",
        label="truth",
        reviewer="expert",
        answer="said",
        epochs=3,
    )
    features = RunFolder(run).model().table["features"]
    assert [feature["name"] for feature in features] == ["amount", "region", "score"]
    assert run.metrics["test"]["forecast"]["notes"] == []
    assert run.metrics["test"]["forecast"]["supported"] > 0.95


@pytest.mark.parametrize(
    ("rule", "most"), [("capacity:30", 60), ("capacity:0", 0), ("budget:0.05", 200)]
)
def test_exploring_keeps_to_a_rules_own_limits(log_run, rule, most):
    assert l2d.predict(log_run, NEW, rule=rule, explore=0.2)["deferred"].sum() == most


@pytest.mark.parametrize("rule", ["capacity:30", "budget:0.05"])
def test_answers_that_are_in_have_used_the_rules_limits(log_run, rule):
    queue = l2d.predict(log_run, NEW, rule=rule)
    answers = {
        "case": queue["case"],
        "expert": queue["expert"],
        "answer": np.where(queue["deferred"], "ok", ""),
    }
    assert not l2d.predict(log_run, NEW, rule=rule, answers=answers)["deferred"].any()
