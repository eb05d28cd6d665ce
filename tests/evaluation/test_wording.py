"""The summary's sentences agree with each other and with its tables."""

import copy
import textwrap

import pytest

import l2d
from l2d.reporting import wording
from l2d.reporting.reasons import reasons


@pytest.fixture
def unclear(log_run):
    """A summary of 400 test cases, whose lead of 11 points may be chance."""
    result = copy.deepcopy(l2d.evaluate(log_run))
    test, forecast = result["test"], result["test"]["forecast"]
    test |= {"helped": None, "verdict": "Deferring made no clear difference."}
    forecast |= {"cases": 400, "accuracy_interval": [0.8, 0.9], "cost": test["system_cost"] + 0.1}
    forecast["baselines"]["model"] |= {"accuracy_gain": 0.11, "accuracy_interval": [-0.11, 0.33]}
    return test, result["config"]


def test_a_gain_that_gives_no_verdict_comes_with_its_doubt(unclear):
    why, remedy = reasons(*unclear)
    assert "gains 11.0 points. That may be chance" in why
    assert "from a loss of 11.0 points to a gain of 33.0." in why
    assert "about 1,600 test cases" in remedy


def test_the_best_expert_is_the_one_that_the_table_names(unclear):
    test, config = unclear
    test["forecast"]["baselines"]["best_expert"] |= {"name": "ann", "deferred": 0.2}
    test["experts"]["ann"] |= {"accuracy": 0.8, "answered": 50}
    test["experts"]["bob"] |= {"accuracy": 0.9, "answered": 50}
    assert "the best expert, ann, on 80.0%" in reasons(test, config)[0]
    test["experts"]["ann"]["answered"] = 3
    assert "the expert bob on 90.0%" in reasons(test, config)[0]


def test_the_default_summary_fits_a_screen_and_its_table_says_who_is_ahead(cli, log_run):
    short, long = (cli("evaluate", log_run.path, *more).out for more in ([], ["--details"]))
    lines = [part for line in short.splitlines() for part in textwrap.wrap(line, 100) or [""]]
    assert len(lines) <= 30 and len(long) > len(short)
    (row,) = (line for line in short.splitlines() if line.startswith("Model alone"))
    assert row.split()[-1] == {True: "ahead", None: "unclear"}[log_run.metrics["test"]["helped"]]


def test_matching_the_best_expert_names_the_spend_that_it_takes():
    alone = {"large": {"accuracy": 0.9, "spend": 2.0}}
    sentence = wording.parity_sentence(
        {"parity": {"expert": "large", "share": 0.3}, "alone": alone}
    )
    assert sentence.endswith("at a spend of 0.6, which is 30% of the cost.")


def test_consult_is_not_advised_for_what_leaving_a_budget_would_gain(log_run):
    notes = l2d.evaluate(log_run, rule="budget:0.02")["test"]["forecast"]["notes"]
    assert not any("consult" in note for note in notes)
