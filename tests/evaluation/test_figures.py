"""The forecast's figures and rivals, against a count by hand on the queue that `predict` writes."""

import logs
import numpy as np
import pytest

import l2d

PRICES = {"": 0, "ann": 0.1, "bob": 0.02}
TERMS = {"roster": {"expert": ["ann", "bob"], "price": [0.1, 0.02]}, "rule": "bayes:0.03"}


def answered_by_all(n, seed):
    log, rng = logs.review_log(n, seed), np.random.default_rng(seed)
    log |= {
        name: [said or rng.choice(logs.CLASSES) for said in log[name]] for name in ("ann", "bob")
    }
    return {name: np.array(cells) for name, cells in log.items()} | {"w": rng.choice([1, 9], n)}


NEW = answered_by_all(400, 1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    return l2d.train(
        dataset=answered_by_all(900, 0), **logs.ROLES, weight="w", epochs=10, runs=runs
    )


def final_answers(queue):
    who = queue["expert"]
    return np.select([who == "ann", who == "bob"], [NEW["ann"], NEW["bob"]], queue["prediction"])


def mean(values, among=slice(None)):
    return pytest.approx(np.average(values[among], weights=NEW["w"][among]))


def cost(queue):
    paid = np.array([PRICES[name] + 0.03 * bool(name) for name in queue["expert"]])
    return (final_answers(queue) != NEW["truth"]) + paid


def test_cost_loads_recall_and_precision(run):
    queue, forecast = (
        l2d.predict(run, NEW, **TERMS),
        l2d.evaluate(run, dataset=NEW, **TERMS)["test"]["forecast"],
    )
    assert forecast["cost"] == mean(cost(queue))
    assert forecast["loads"] == {name: mean(queue["expert"] == name) for name in ("ann", "bob")}
    for name, figures in forecast["classes"].items():
        called, true = final_answers(queue) == name, NEW["truth"] == name
        assert (figures["recall"], figures["precision"]) == (mean(called, true), mean(true, called))


def test_the_rivals_pay_the_same_prices_and_the_best_expert_is_the_better_one(run):
    rivals = l2d.evaluate(run, dataset=NEW, rule="bayes:0.3")["test"]["forecast"]["baselines"]
    queue = l2d.predict(
        run, NEW, roster={"expert": ["ann", "bob"], "price": [0.3, 0.3]}, rule="confidence"
    )
    assert rivals["threshold"]["cost"] == mean(
        (final_answers(queue) != NEW["truth"]) + 0.3 * queue["deferred"]
    )
    best = l2d.evaluate(run, dataset=NEW)["test"]["forecast"]["baselines"]["best_expert"]
    assert (best["name"], best["accuracy"]) == ("ann", mean(NEW["ann"] == NEW["truth"]))


def test_copies_of_a_case_narrow_no_interval_of_the_forecast(run):
    copies = {name: cells.repeat(9) for name, cells in NEW.items()}
    once, nine = (l2d.evaluate(run, dataset=log)["test"]["forecast"] for log in (NEW, copies))
    assert nine["accuracy_interval"] == pytest.approx(once["accuracy_interval"], abs=0.005)


def test_calibration_mends_a_networks_own_q():
    """After one slow epoch q is about a half, while the expert is right nine times in ten."""
    run = l2d.train(
        dataset="gaussians:3000", experts="uniform:0.9", surrogate="separate", epochs=1, lr=1e-5
    )
    raw, mended = (
        l2d.evaluate(run, skill="learned", calibrate=calibrate)["test"]["calibration"]["expert_ece"]
        for calibrate in (False, True)
    )
    assert mended < 0.05 < 0.3 < raw


def test_a_record_is_weighted_by_the_chance_of_each_review():
    """Ann is right on 95% of the easy cases and 55% of the hard ones, and gets mostly the hard."""
    rng = np.random.default_rng(0)
    hard, truth = rng.random(6000) < 0.5, rng.integers(2, size=6000)
    chance, right = np.where(hard, 0.9, 0.1), rng.random(6000) < np.where(hard, 0.55, 0.95)
    said = np.where(rng.random(6000) < chance, truth ^ ~right, np.nan)
    log = {"hard": hard * 1, "x": truth + rng.normal(size=6000), "truth": truth, "ann": said}
    run = l2d.train(dataset=log, label="truth", answer="ann", learner="linear", skill="estimated")
    assert l2d.predict(run, log)["expert_confidence"].mean() == pytest.approx(0.75, abs=0.03)
