"""What one more place is worth, against brute force, and the reasons that deferring did not pay."""

import itertools

import logs
import numpy as np
import pytest

import l2d
from l2d.cli.summary import print_result
from l2d.evaluation.staffing import place_values
from l2d.reporting.reasons import reasons
from l2d.reporting.wording import budget_rows


def best_total(gains, capacities, limit):
    n, j = gains.shape
    choices = np.array(list(itertools.product(range(j + 1), repeat=n)))
    loads = (choices[:, :, None] == np.arange(j)).sum(1)
    allowed = (loads <= capacities).all(1) & (loads.sum(1) <= (n if limit is None else limit))
    return np.pad(gains, ((0, 0), (0, 1)))[np.arange(n), choices[allowed]].sum(1).max()


@pytest.mark.parametrize("limit", [None, 2, 3])
def test_a_place_is_worth_what_trying_every_assignment_finds(limit):
    rng = np.random.default_rng(0)
    for _ in range(40):
        gains = np.where(rng.random((5, 3)) < 0.8, rng.normal(0.5, 1, (5, 3)), -np.inf)
        capacities = rng.choice([0, 1, 1, 2, np.inf], 3)
        more = [best_total(gains, capacities + one, limit) for one in np.eye(3)]
        expected = np.array(more) - best_total(gains, capacities, limit)
        assert place_values(gains, capacities, limit)[1] == pytest.approx(expected, abs=1e-6)


def roster(ann, bob, price=0.02):
    return logs.write(
        "roster.csv", {"expert": ["ann", "bob"], "capacity": [ann, bob], "price": [price] * 2}
    )


def test_a_roster_brings_staffing_and_its_curve_meets_the_forecast(log_run, capsys):
    assert l2d.evaluate(log_run)["test"]["staffing"] is None
    result = l2d.evaluate(log_run, roster=roster(5, 1000), rule="bayes")
    test = result["test"]
    ann, bob = test["staffing"]["experts"].values()
    assert (ann["capacity"], ann["used"], bob["worth"]) == (5, 5, 0) and ann["worth"] > 0
    curve = test["staffing"]["curve"]
    assert curve[0]["cost"] == pytest.approx(test["forecast"]["baselines"]["model"]["cost"])
    assert (np.diff([point["expected"] for point in curve])[:3] < 0).all()
    print_result(result, as_json=False, details=False)
    assert "One more saves" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("places", "price", "why", "remedy"),
    [(1000, 5, "once the price is paid", "lower prices"), (1, 0, "Over all cases", "more reviews")],
)
def test_the_summary_says_why_deferring_did_not_help(log_run, places, price, why, remedy):
    result = l2d.evaluate(log_run, roster=roster(places, places, price), rule="bayes")
    said = reasons(result["test"], result["config"])
    assert why in said[0] and remedy in said[1]
    assert reasons(result["test"] | {"helped": True}, result["config"]) == []


def test_budgets_show_no_totals_from_another_labelling_than_the_rules():
    curve = [{"budget": b, "system_accuracy": a} for b, a in ((0, 0.816), (0.05, 0.817))]
    test = {"criterion": "accuracy", "budget_curve": curve, "classifier_accuracy": 0.819}
    test["forecast"] = {}
    assert budget_rows(test)[1:] == [["Points gained", "+0.1"]]
    assert budget_rows(test | {"classifier_accuracy": 0.816})[1] == ["Accuracy", "81.7%"]
