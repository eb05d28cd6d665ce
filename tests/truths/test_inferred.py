"""Logs with several answers for a case, and no truth."""

import numpy as np
import pandas as pd
import pytest

import l2d
from l2d.data.feedback import Answers
from l2d.reporting.summary import summary_of
from l2d.training.truths import dawid_skene
from l2d.training.truths.dawid_skene import DawidSkene


def accuracies(run):
    return {name: each["accuracy"] for name, each in run.metrics["test"]["experts"].items()}


def test_labels_are_nearly_as_right_as_bayes_with_the_true_confusions(crowd, inferred):
    logs = 1.4 * crowd.cases[["a", "b", "c"]].to_numpy()
    for name, skill in {"north": 0.92, "south": 0.8, "west": 0.6}.items():
        says = crowd.said[name].to_numpy()[:, None] == np.array(inferred.classes)
        logs = logs + np.log(np.where(says, skill, (1 - skill) / 2))
    best = np.mean(np.array(inferred.classes)[logs.argmax(1)] == crowd.truth)
    found = l2d.labels(inferred)
    right = found["label"] == crowd.truth.to_numpy()
    assert list(found) == ["id", "label", "confidence", "source"]
    assert list(found["id"]) == list(crowd.cases.case) and set(found["source"]) == {"inferred"}
    assert right.mean() > best - 0.01
    assert found["confidence"].mean() == pytest.approx(right.mean(), abs=0.02)
    assert found["confidence"][~right].mean() < found["confidence"][right].mean() - 0.1


def test_experts_and_the_forecast_are_what_the_hidden_truth_shows(crowds, crowd, inferred):
    real = crowd.said.eq(crowd.truth, axis=0).mean().to_dict()
    assert accuracies(inferred) == pytest.approx(real, abs=0.025)
    low, high = inferred.metrics["test"]["forecast"]["accuracy_interval"]
    assert low < crowds(20_000, seed=9).accuracies(inferred)[0] < high


def test_inferred_labels_are_named_and_back_no_verdict(inferred, tmp_path):
    test = inferred.metrics["test"]
    assert test["truth"] == {"source": "inferred", "audited": 0, "inferred": 1200}
    assert test["helped"] is None and "helped" not in test["verdict"]
    assert "inferred labels" in summary_of(test, inferred.config).lead[0]
    assert "inferred labels" in l2d.compare(inferred.path).render("markdown")
    assert "(inferred labels)" in l2d.report(inferred, out=tmp_path / "page.html").read_text()


@pytest.mark.parametrize("rule", ["guarantee:0.05", "conformal:0.1"])
def test_inferred_labels_back_no_promise(crowd, fit, inferred, rule):
    with pytest.raises(l2d.InputError, match="inferred labels cannot back"):
        fit(crowd.cases, crowd.reviews, rule=rule, calibration=0.2)
    with pytest.raises(l2d.InputError, match="inferred labels cannot back"):
        l2d.predict(inferred, crowd.cases, rule=rule)


@pytest.mark.parametrize("rule", ["budget:0.3", "confidence", "consult:0.02", "panel:3"])
def test_other_rules_work(inferred, rule):
    test = l2d.evaluate(inferred, rule=rule)["test"]
    assert test["system_accuracy"] > test["classifier_accuracy"] + 0.05 and test["helped"] is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"learner": "trees"},
        {"learner": "kernel:50", "refit": True},
        {"learner": "network", "surrogate": "lova:alpha=1", "epochs": 15},
    ],
    ids=str,
)
def test_every_learner_learns_from_them(crowds, crowd, fit, settings):
    system, model = crowds(5000, seed=9).accuracies(fit(crowd.cases, crowd.reviews, **settings))
    assert model > 0.68 and system > 0.9  # Bayes' classifier has 0.74, and north 0.92.


@pytest.mark.slow
def test_a_second_stage_and_a_given_model_need_no_truth(crowd, fit, inferred, tmp_path):
    second = l2d.train(frozen=inferred.path, epochs=3, runs=tmp_path)
    probs = np.exp(1.4 * crowd.cases[["a", "b", "c"]]).set_axis(
        ["p_bird", "p_cat", "p_dog"], axis=1
    )
    cases = probs.div(probs.sum(axis=1), axis=0).assign(case=crowd.cases.case)
    for run in (second, fit(cases, crowd.reviews, model_probs="p_*")):
        assert run.metrics["test"]["truth"]["source"] == "inferred"
        assert accuracies(run)["north"] == pytest.approx(0.92, abs=0.03)


def test_answers_that_stand_alone_do_not_flatter_their_reviewer(crowds, fit):
    crowd = crowds(4000, signal=0.3)
    reviews, number = crowd.reviews, crowd.reviews.case.str[1:].astype(int)
    loner = reviews[(number >= 3000) & (reviews.who == "west")].assign(who="loner")
    kept = reviews[(number < 400) | ((number < 3000) & (reviews.who == "west"))]
    run = fit(crowd.cases, pd.concat([kept, loner]))
    assert accuracies(run)["west"] == pytest.approx(0.6, abs=0.07)
    assert accuracies(run)["loner"] is None
    assert pd.Series(l2d.predict(run, crowd.cases)["expert"]).mode()[0] == "north"


@pytest.mark.slow
def test_second_opinions_on_one_answer_alone_mislead_no_routing(crowds, fit):
    crowd = crowds(6000)
    first = crowd.one_each
    again = crowd.reviews.case.isin(first.case[first.said == "cat"])
    run = fit(crowd.cases, pd.concat([first, crowd.reviews[again]]).drop_duplicates())
    assert accuracies(run) == pytest.approx({"north": 0.92, "south": 0.8, "west": 0.6}, abs=0.05)
    assert crowds(5000, seed=9).accuracies(run)[0] > 0.91


def test_cases_with_no_answer_get_the_models_label(crowd, fit):
    run = fit(crowd.cases, crowd.reviews[crowd.reviews.case.isin(crowd.cases.case[::2])])
    right = l2d.labels(run)["label"] == crowd.truth.to_numpy()
    assert right[::2].mean() > 0.9 and right[1::2].mean() > 0.68
    assert run.metrics["test"]["verdict"].startswith("On inferred labels, deferring seems to pay")


def test_test_cases_have_no_say(crowd, fit):
    cases = crowd.cases.assign(part=np.resize(["train"] * 7 + ["validation", "test", "test"], 1500))
    tested = crowd.reviews.case.isin(cases.case[cases.part == "test"])
    other = crowd.reviews.assign(said=crowd.reviews.said.mask(tested, "cat"))
    first, second = (
        l2d.predict(fit(cases, each, split="part"), cases) for each in (crowd.reviews, other)
    )
    for name in first:
        np.testing.assert_array_equal(first[name], second[name])


def test_a_truth_that_was_not_named_is_no_feature(crowd, fit, caplog):
    run = fit(crowd.cases.assign(verdict=crowd.truth.to_numpy()), crowd.reviews)
    assert "add --label 'verdict'" in caplog.text
    assert run.metrics["test"]["classifier_accuracy"] < 0.85


def test_a_later_log_is_judged_by_what_it_has(crowds, inferred):
    later = crowds(seed=5)
    log = {"dataset": later.cases, "reviews": later.reviews}
    truths = later.truth.rename("label").reset_index().sample(300, random_state=0)
    tests = [
        l2d.evaluate(inferred, **log | more)["test"]
        for more in ({}, {"truths": truths}, {"reviews": later.one_each})
    ]
    assert [test["truth"]["source"] for test in tests] == ["inferred", "given", "agreement"]
    assert [test["helped"] for test in tests] == [None, True, None]
    for test in tests[:2]:
        assert test["forecast"]["accuracy"] == pytest.approx(
            later.accuracies(inferred)[0], abs=0.025
        )


def test_the_monitor_watches_a_log_with_no_truth(crowds, inferred):
    later = crowds(seed=5)
    later.cases["case"] += "x"
    reviews = later.one_each.assign(case=lambda rows: rows.case + "x")
    found = l2d.monitor(inferred, log=later.cases, reviews=reviews)
    assert (found["cases"], found["truths"]) == (1500, 0)


def test_a_case_is_weighed_by_counts_that_leave_it_out(monkeypatch):
    rng = np.random.default_rng(0)
    said, beliefs = rng.integers(-1, 3, (40, 4)), rng.dirichlet(np.ones(3), 40)
    monkeypatch.setattr(dawid_skene, "_CELLS_AT_ONCE", 20)
    monkeypatch.setattr(dawid_skene, "_expected_confusion", lambda counts: 0 * counts + 1 / 3)
    crowd = DawidSkene(Answers.from_dense(said), 3)
    found = crowd.likelihoods(beliefs)
    for case in range(len(said)):
        others, expected = np.arange(len(said)) != case, np.ones(3)
        for theirs in said.T[said[case] >= 0]:
            alike, asked = others & (theirs == theirs[case]), others & (theirs >= 0)
            expected *= (beliefs[alike].sum(0) + 5 / 3) / (beliefs[asked].sum(0) + 5)
        np.testing.assert_allclose(found[case], expected / expected.sum(), rtol=1e-4)


def test_specialists_are_found_without_a_truth(crowds, fit):
    def crowd_of(n, seed):
        skills = (
            {"north": 0.97, "south": 0.6, "west": 0.7},
            {"north": 0.6, "south": 0.97, "west": 0.7},
        )
        crowd, other = (crowds(n, seed, skill=skill) for skill in skills)
        crowd.cases["channel"] = np.resize(["card", "wire"], n)
        crowd.said[1::2] = other.said[1::2]
        return crowd

    crowd = crowd_of(3000, 0)
    reviews = crowd.said.reset_index().melt("case", var_name="who", value_name="said")
    run = fit(crowd.cases, reviews.groupby("case").sample(2, random_state=0))
    assert crowd_of(5000, 9).accuracies(run)[0] > 0.955


@pytest.mark.parametrize("seed", [0, 1])
def test_errors_do_not_pass_for_a_rare_class(seed, tmp_path):
    rng = np.random.default_rng(seed)
    truth, log = rng.random(2000) < 0.03, {}
    for j, accuracy in enumerate([0.9, 0.85, 0.7]):
        said = np.where(truth == (rng.random(2000) < accuracy), "fraud", "fine")
        log[f"by_{j}"] = np.where((np.arange(2000) - j) % 6 < 3, said, "").astype(object)
    log["by_0"][:2] = "fruad", "see note"
    log["x"] = rng.normal(size=2000) + 1.5 * truth
    run = l2d.train(dataset=log, answer="by_*", learner="linear", runs=tmp_path)
    assert run.classes == ["fine", "fraud"]
    assert np.mean((l2d.labels(run, dataset=log)["label"] == "fraud") == truth) > 0.965


def test_a_few_truths_do_not_silence_the_answers(crowd, fit):
    run = fit(crowd.with_truths(0.025), crowd.reviews, label="truth")
    assert run.metrics["test"]["truth"]["inferred"] > 1000


def test_a_stores_truths_count_in_the_next_run(crowd, fit):
    cases = crowd.with_truths(0.2).rename(columns={"truth": "label"})
    run = fit(cases.assign(run="first", decided_at="2025-07-01"), crowd.reviews)
    assert run.metrics["test"]["truth"]["source"] == "given"
