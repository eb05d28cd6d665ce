"""Logs with one answer for each case, and no truth."""

import numpy as np
import pandas as pd
import pytest

import l2d
from l2d.reporting.summary import summary_of


def test_the_guaranteed_agreement_holds_on_new_cases(crowds, agreed):
    _, run = agreed
    new, test = crowds(20_000, seed=9, signal=3, skill={"team": 0.98}), run.metrics["test"]
    queue = l2d.predict(run, new.cases)
    kept = ~queue["deferred"]
    assert test["truth"]["source"] == "agreement" and test["helped"] is None
    assert kept.mean() > 0.5 and kept.mean() == pytest.approx(
        test["agreement"]["coverage"], abs=0.04
    )
    assert np.mean(queue["prediction"][kept] == new.said.team[kept]) > 0.95
    shares = [level["coverage"] for level in test["agreement"]["levels"]]
    assert shares == sorted(shares) and shares[0] == 0 and shares[-1] > 0.99


def test_nobody_is_ranked_and_nothing_is_called_accuracy(crowds, fit, tmp_path):
    crowd = crowds(3000)
    run = fit(crowd.cases, crowd.one_each)
    test, queue = run.metrics["test"], l2d.predict(run, crowd.cases)
    assert {each["accuracy"] for each in test["experts"].values()} == {None}
    loads = pd.Series(queue["expert"][queue["deferred"]]).value_counts(normalize=True)
    assert loads.to_numpy() == pytest.approx([1 / 3] * 3, abs=0.03)
    summary = str(summary_of(test, run.config))
    page = l2d.report(run, out=tmp_path / "page.html").read_text()
    assert "agreement" in summary and "l2d audit" in summary
    assert "ccura" not in summary + page and "north" not in summary + page


def test_an_audit_turns_agreement_into_a_verdict(crowds, fit, tmp_path):
    crowd = crowds(3000)
    run = fit(crowd.cases, crowd.one_each)
    crowd.filled(l2d.audit(run, count=900)).to_csv(tmp_path / "truths.csv", index=False)
    checked = l2d.train(config=run.path, truths=tmp_path / "truths.csv", runs=tmp_path)
    assert checked.metrics["test"]["helped"] and checked.config["rule"].startswith("bayes")
    assert set(checked.cases["case"]) <= set(run.cases["case"])
    assert crowds(5000, seed=9).accuracies(checked)[0] > 0.9


def test_labels_show_the_answers_that_the_team_would_not_usually_give(agreed):
    crowd, run = agreed
    found = l2d.labels(run)
    assert list(found["label"]) == list(crowd.one_each.set_index("case").said[found["id"]])
    wrong = found["label"] != crowd.truth.to_numpy()
    assert (
        np.median(found["confidence"][wrong]) < 0.1 < 0.9 < np.median(found["confidence"][~wrong])
    )


def test_a_network_learns_the_teams_answer(agreed, fit):
    crowd, _ = agreed
    run = fit(
        crowd.cases,
        crowd.one_each,
        learner="network",
        surrogate="lova",
        epochs=5,
        rule="guarantee:0.1",
    )
    assert run.metrics["test"]["agreement"]["coverage"] > 0.9
