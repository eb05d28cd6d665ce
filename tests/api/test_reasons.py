"""The reasons of `predict --explain`, where a higher amount alone makes a fraud likelier."""

import re

import pandas as pd
import pytest
from worlds import ROLES, reviewed

import l2d


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return l2d.train(dataset=reviewed(), **ROLES, runs=tmp_path_factory.mktemp("reasons"))


def reasons(run, amounts, **terms):
    cases = pd.DataFrame({"case": range(len(amounts)), "amount": amounts})
    return pd.DataFrame(l2d.predict(run, cases, explain=True, **terms))


def test_a_label_that_costs_choose_is_not_called_sure(run):
    (row,) = reasons(run, [400], costs={"fraud": {"fine": 20}}).itertuples()
    stated = re.match(r"the model finds fraud (\d+)% likely, but says fraud because", row.reason)
    assert row.prediction == "fraud" and "missing it costs more" in row.reason
    assert int(stated[1]) == pytest.approx(18, abs=5)  # 1 / (1 + e^1.5)
    assert "amount" not in row.reason  # It makes a fraud less likely here.


def test_a_column_is_the_cause_of_confidence_or_else_of_doubt():
    log = reviewed(3000)
    log = log[(log.truth == "fine") | (log.index % 4 == 0)]
    low, high = reasons(l2d.train(dataset=log, **ROLES), [200, 650]).itertuples()
    assert (low.deferred, high.deferred) == (False, True)
    assert "sure of fine (mostly because of amount = 200)" in low.reason
    assert "sure of fine (its doubt comes most from amount = 650)" in high.reason


def test_a_sure_case_that_is_explored_shows_no_doubt(run):
    queue = reasons(run, [1000] * 40, explore=0.5)
    explored = queue.reason[queue.deferred]
    assert len(explored) and explored.str.contains("mostly because of amount.*at random").all()
