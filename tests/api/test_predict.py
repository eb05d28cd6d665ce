"""From a run and new cases to a queue."""

import shutil
from collections import Counter
from pathlib import Path

import duckdb
import logs
import numpy as np
import pytest
from python_calamine import CalamineWorkbook

import l2d

NEW = logs.without(logs.review_log(100, seed=1), "truth", "ann", "bob")
HEADER = ["case", "deferred", "expert", "prediction", "model_confidence", "expert_confidence"]


def test_a_moved_run_writes_a_row_for_each_case_matching_columns_by_name(log_run, cli):
    shutil.copytree(log_run.path, "däta folder/run")
    shuffled = {name.upper(): NEW[name] for name in reversed(NEW)} | {"other": ["x"] * 100}
    assert (
        cli("predict", "däta folder/run", logs.write("new.csv", shuffled), "--out", "q.csv").code
        == 0
    )
    rows, expected = logs.read("q.csv"), l2d.predict(log_run, NEW)
    assert list(rows[0]) == HEADER
    assert [row["case"] for row in rows] == NEW["case"]
    assert [row["expert"] for row in rows] == expected["expert"].tolist()
    assert all((row["deferred"] == "true") == (row["expert"] != "") for row in rows)
    assert {row["prediction"] for row in rows} == set(logs.CLASSES)


def test_cases_go_to_the_expert_who_knows_them(log_run):
    cases = {"amount": [1300, 2500], "score": [0.5, 0.5], "region": ["unseen", ""]}
    assert l2d.predict(log_run, cases, rule="confidence:0", roster={"bob": 5})[
        "expert"
    ].tolist() == ["", ""]
    assert l2d.predict(log_run, cases, rule="capacity:1")["expert"].tolist() == ["ann", "bob"]


def test_a_roster_a_budget_and_costs_combine(log_run):
    roster = logs.write(
        "roster.csv", {"Expert": ["ANN", "bob"], "capacity": [4, ""], "price": [0, 0.01]}
    )
    costs = logs.write("costs.csv", {"true": ["fraud"], "ok": [5], "café": [5]})
    queue = l2d.predict(log_run, NEW, roster=roster, rule="budget:0.1", costs=costs)
    assert Counter(queue["expert"]) == {"": 90, "ann": 4, "bob": 6}
    assert set(l2d.predict(log_run, NEW, roster={"bob": None})["expert"]) == {"", "bob"}
    nobody = l2d.predict(log_run, NEW, roster={"ann": 0})
    assert not nobody["deferred"].any()
    assert np.isnan(nobody["expert_confidence"]).all()


@pytest.mark.parametrize("skill", ["learned", "estimated"])
def test_a_new_reviewer_joins_as_good_as_their_answers(log_run, skill):
    truth = logs.CLASSES * 15
    reviews = {"expert": ["cy"] * 45 + ["di"] * 45, "truth": truth * 2}
    reviews["answer"] = truth + truth[1:] + truth[:1]
    loads = Counter(l2d.predict(log_run, NEW, reviews=reviews, skill=skill)["expert"])
    assert loads["cy"] > 80
    assert loads["di"] == 0


def test_users_text_stays_text_in_every_format(log_run):
    ids = ["=1+1", "007", "-5", "http://x", *NEW["case"][4:]]
    for name in ("q.csv", "q.xlsx", "q.parquet"):
        l2d.predict(log_run, NEW | {"case": ids}, out=name)
    assert [row["case"] for row in logs.read("q.csv")[:3]] == ["'=1+1", "007", "-5"]
    sheet = CalamineWorkbook.from_path("q.xlsx").get_sheet_by_index(0).to_python()
    stored = duckdb.read_parquet("q.parquet")
    assert sheet[0] == stored.columns == HEADER
    assert [row[0] for row in sheet[1:]] == [row[0] for row in stored.fetchall()] == ids
    assert [row[1] for row in sheet[1:]] == [row[1] for row in stored.fetchall()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"out": "new.csv"}, "one of the inputs"),
        ({"out": "queue.doc"}, "ends in .csv or"),
        ({"explore": 1.5}, "share from 0 to 1"),
        ({"roster": {"ann": -1}}, "capacity is '-1'"),
        ({"roster": {"ann": 0.2}}, "whole number"),
        ({"costs": {"froud": {"ok": 3}}}, "Did you mean 'fraud'"),
        ({"costs": [[0, 1], [1, 0]]}, "a row for each true class"),
        ({"reviews": {"expert": ["cy"], "answer": ["ok"]}}, "no label column"),
        ({"cases": logs.without(NEW, "amount")}, "no column 'amount'"),
        ({"cases": NEW | {"amount": NEW["region"]}}, "amount must hold numbers"),
        ({"epochs": 3}, "cannot change after training"),
    ],
)
def test_bad_input_writes_nothing(log_run, arguments, message):
    before = Path(logs.write("new.csv", NEW)).read_bytes()
    with pytest.raises(l2d.InputError, match=message):
        l2d.predict(log_run, **{"cases": "new.csv", "out": "queue.csv"} | arguments)
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_the_training_log_is_safe_from_any_folder(monkeypatch):
    run = l2d.train(dataset=logs.write("log.csv", logs.review_log(60)), **logs.ROLES, epochs=1)
    monkeypatch.chdir("runs")
    with pytest.raises(l2d.InputError, match="one of the inputs"):
        l2d.predict(run.path.name, NEW, out="../log.csv")


def test_other_units_and_a_thin_record_are_pointed_out(log_run, said):
    l2d.predict(log_run, NEW | {"amount": [float(cell) * 100 for cell in NEW["amount"]]})
    assert "amount lie far" in said.text
    truth = logs.CLASSES * 8
    l2d.predict(log_run, NEW, reviews={"expert": ["cy"] * 24, "answer": truth, "label": truth})
    assert "only 24 answers" in said.text
