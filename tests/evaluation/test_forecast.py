"""The forecast is what `predict`'s queue is worth, or it says that the log cannot tell."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from marks import slow

import l2d

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "experiments/forecast.py"))
QUICK = {"learner": "linear"}
ROLES = {"label": "truth", "reviewer": "who", "answer": "said", **QUICK}


def log_of(kind, n=3000, seed=0):
    rng = np.random.default_rng(seed)
    return STUDY["Desk"](kind, n, rng).log(rng)


def unreviewed(log, which):
    return log | {name: np.where(which, "", log[name]) for name in ("who", "said")}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*STUDY["TESTABLE"], "unasked"])
def test_the_forecast_is_the_true_worth_of_the_queue(kind):
    trials = [STUDY["trial"](kind, seed, 5000, **QUICK) for seed in range(6)]
    assert abs(np.mean([trial.error for trial in trials])) < 0.025
    assert abs(np.mean([trial.deferred_error for trial in trials])) < 0.03
    assert sum(trial.held for trial in trials) >= 5
    assert all(trial.helped for trial in trials if trial.gain > 1.5 * trial.width)
    assert any(trial.helped for trial in trials)


@pytest.mark.parametrize("most", [900, slow(2500)])
def test_a_log_whose_chances_are_fitted_in_parts_keeps_its_forecast(most, monkeypatch):
    whole = STUDY["trial"]("audited", 0, 6000, **QUICK)
    monkeypatch.setattr("l2d.training.selections.MOST_AT_ONCE", most)
    parts = STUDY["trial"]("audited", 0, 6000, **QUICK)
    assert parts.held
    assert parts.error == pytest.approx(whole.error, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("kind", STUDY["TRAPS"])
def test_a_trap_is_not_said_to_help(kind):
    assert not any(STUDY["trial"](kind, seed, 3000, **QUICK).helped for seed in range(3))


@pytest.mark.parametrize("rule", ["argmax", "bayes:0.05", "budget:0.2", "confidence"])
def test_on_a_full_log_it_is_the_replay(simulated_run, rule):
    test = l2d.evaluate(simulated_run, rule=rule, costs={"0": {"1": 4}})["test"]
    forecast = test["forecast"]
    assert (forecast["accuracy"], forecast["cost"], 1 - forecast["deferred"]) == pytest.approx(
        (test["system_accuracy"], test["system_cost"], test["coverage"])
    )
    assert forecast["supported"] == 1
    for name, expert in test["experts"].items():
        assert forecast["loads"][name] == pytest.approx(expert["load"] / test["cases"])
    for rival in ("model", "people", "best_expert"):
        assert forecast["baselines"][rival]["cost"] == pytest.approx(
            test["baselines"][rival]["cost"]
        )


def test_cases_that_were_never_reviewed_are_named_in_the_logs_own_words():
    log = log_of("audited") | {"amount": np.random.default_rng(1).uniform(0, 100, 3000).round(2)}
    log = unreviewed(log, log["amount"] < 40)
    test = l2d.train(dataset=log, **ROLES, audit_prob="audit_prob").metrics["test"]
    assert test["helped"] is None
    assert "cases with amount under 40 were never reviewed" in test["verdict"]
    assert "--explore" in test["verdict"]
    assert test["forecast"]["supported"] == pytest.approx(0.6, abs=0.08)
    assert np.ptp(test["forecast"]["accuracy_interval"]) > 0.15


def test_truth_known_only_for_reviewed_cases_gives_no_verdict():
    log = log_of("escalated")
    log["truth"] = np.where(log["who"] == "", "", log["truth"])
    test = l2d.train(dataset=log, **ROLES, asked_prob="asked_prob").metrics["test"]
    assert test["helped"] is None
    assert "known only for cases that were reviewed" in test["verdict"]
    assert "--audit" in test["verdict"]


def test_chances_that_the_log_does_not_bear_out_are_fitted():
    """A hidden score picked a fifth of the cases, and each of those recorded a chance of 1/3."""
    log = log_of("random") | {"p": np.full(3000, 1 / 3)}
    fitted, recorded = (
        l2d.train(dataset=log, **ROLES, **role).metrics["test"]["forecast"]
        for role in ({"ignore": "p"}, {"asked_prob": "p"})
    )
    assert "outside the columns" in recorded["notes"][-1]
    assert "does not record" in fitted["notes"][-1]
    assert recorded["accuracy"] == pytest.approx(fitted["accuracy"])


@pytest.mark.parametrize("role", ["audit_prob", slow("ignore")])
def test_uneven_audits_are_weighted_away(role):
    """Cases that were called `a` are audited less, so among the truths `a` is rare."""
    log = log_of("audited", 12_000)
    assert (log["truth"] == "a").sum() / (log["truth"] != "").sum() < 0.28
    run = l2d.train(dataset=log, **ROLES, **{role: "audit_prob"})
    test = run.metrics["test"]
    assert test["forecast"]["cases"] == pytest.approx(2400, abs=120)
    assert test["forecast"]["classes"]["a"]["share"] == pytest.approx(1 / 3, abs=0.04)
    assert (l2d.predict(run, log)["prediction"] == "a").mean() == pytest.approx(1 / 3, abs=0.035)


def test_cases_that_still_wait_for_their_truth_are_no_test(said):
    log = log_of("random") | {"day": np.arange(3000) // 30}
    log["truth"] = np.where(log["day"] < 70, log["truth"], "")
    test = l2d.train(dataset=log, **ROLES, time="day").metrics["test"]
    assert (test["cases"], test["forecast"]["cases"]) == (420, 420)
    assert "latest 900 cases" in said.text


def test_no_decision_is_paid_for_and_leaves_the_case_with_the_model():
    log = log_of("useless", 1500)
    skips = np.random.default_rng(1).random(1500) < 0.5
    log = {name: log[name] for name in ("x0", "x1", "x2", "truth")} | {
        "part": ["train"] * 1000 + ["test"] * 500
    }
    log["ann"] = np.where(skips, "Pass", np.where(np.arange(1500) % 50, log["truth"], "a"))
    roles = {"label": "truth", "answer": "ann", "split": "part", "no_decision": "pass"}
    run = l2d.train(dataset=log, **roles, **QUICK, rule="bayes:0.1")
    queue = {name: column[1000:] for name, column in l2d.predict(run, log).items()}
    final = np.where(queue["deferred"] & ~skips[1000:], log["ann"][1000:], queue["prediction"])
    cost = (final != log["truth"][1000:]).mean() + 0.1 * queue["deferred"].mean()
    assert run.metrics["test"]["forecast"]["cost"] == pytest.approx(cost)
    assert run.metrics["test"]["system_cost"] == pytest.approx(cost)
    # Half of what is paid buys nothing, so asking takes a lead of twice the price.
    lead = queue["expert_confidence"] - queue["model_confidence"]
    assert lead[queue["deferred"]].min() == pytest.approx(0.2, abs=0.03)


def test_beating_a_bad_model_is_no_help_where_one_label_does_better():
    rng = np.random.default_rng(0)
    fraud = rng.random(3000) < 0.03
    log = {
        "truth": np.where(fraud, "fraud", "fine"),
        "p_fraud": rng.random(3000) * 0.9 + 0.1 * fraud,
    }
    log["ann"] = np.where(fraud ^ (rng.random(3000) < 0.2), "fraud", "fine")
    roles = {"label": "truth", "answer": "ann", "model_probs": "p_fraud", **QUICK}
    test = l2d.train(dataset=log, **roles).metrics["test"]
    assert test["forecast"]["baselines"]["model"]["accuracy_interval"][0] > 0
    assert test["helped"] is False
    assert "saying 'fine' of every case does better" in test["verdict"]


def test_compare_shows_the_forecast_where_it_is_not_the_replay(log_run, simulated_run):
    (row,) = l2d.compare(log_run.path).rows
    assert (
        row["metrics"]["forecast_accuracy"]["mean"]
        == log_run.metrics["test"]["forecast"]["accuracy"]
    )
    assert "forecast_accuracy" not in l2d.compare(simulated_run.path).metrics
    (row,) = l2d.compare(log_run.path, rules=["argmax"], metrics=["forecast_cost"]).rows
    expected = l2d.evaluate(log_run, rule="argmax")["test"]["forecast"]["cost"]
    assert row["metrics"]["forecast_cost"]["mean"] == pytest.approx(expected)


def test_a_guarantee_that_the_test_cases_refute_says_so(said):
    log = log_of("useless", 4000) | {"day": np.arange(4000)}
    log["truth"] = np.where(log["day"] < 3200, log["truth"], np.roll(log["truth"], 1))
    run = l2d.train(dataset=log, **ROLES, time="day", calibration=0.2, rule="guarantee:0.15")
    test = run.metrics["test"]
    assert test["guarantee"]["refuted"]
    assert any("guarantee is refuted" in warning for warning in test["warnings"])
    assert not any("support an error" in note for note in test["notes"])
    l2d.predict(run, log, rule="guarantee:0.2")
    assert "against the 20% promised" in said.text


@pytest.mark.slow
@pytest.mark.parametrize("own", [{}, {"model_label": "guess"}])
def test_audits_that_go_to_disagreements_are_weighted_away(own):
    rng = np.random.default_rng(1)
    world = STUDY["Desk"]("random", 12_000, rng)
    said, truth = (STUDY["CLASSES"][each] for each in (world.said[:, 0], world.truth))
    log = world.columns | {"who": np.full(12_000, "ann"), "said": said, "truth": truth}
    guess = np.array(list("abc"))[np.argmax([log[f"x{i}"] for i in range(3)], 0)]
    true = (guess == log["truth"]).mean()
    audited = rng.random(12_000) < np.where(said != guess, 0.9, 0.15)
    assert (guess == log["truth"])[audited].mean() < true - 0.2
    log |= {"truth": np.where(audited, log["truth"], "")} | ({"guess": guess} if own else {})
    forecast = l2d.train(dataset=log, **ROLES, **own).metrics["test"]["forecast"]
    assert forecast["baselines"]["model"]["accuracy"] == pytest.approx(true, abs=0.04)


def test_a_tiny_log_gives_no_impossible_figure():
    test = l2d.train(dataset=log_of("useless", 30), **ROLES).metrics["test"]
    for rival in test["forecast"]["baselines"].values():
        assert rival["accuracy_gain"] == pytest.approx(
            test["forecast"]["accuracy"] - rival["accuracy"]
        )
        assert -1 <= rival["accuracy_interval"][0] <= rival["accuracy_interval"][1] <= 1
