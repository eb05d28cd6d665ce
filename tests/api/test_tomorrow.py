"""Tomorrow's file, held against the training rows, and the queue that is written from it."""

import logging
from pathlib import Path

import duckdb
import logs
import numpy as np
import pandas as pd
import pytest

import l2d
from l2d.tables.table import Table

NEW = logs.without(logs.review_log(60, seed=1), "truth", "ann", "bob")
AMOUNT = np.array(NEW["amount"], float)


def warnings(said):
    return [each.message for each in said.records if each.levelno >= logging.WARNING]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"amount": [""] * 60}, "amount is empty in 100%"),
        ({"region": [None] * 60}, "region is empty in 100%"),
        ({"amount": [1900] * 60}, "amount has one value"),
        ({"region": ["west"] * 60}, "region has one value"),
        ({"amount": AMOUNT / 1000}, "amount lie far"),
        ({"amount": AMOUNT * 2.2}, "amount lie far"),
        ({"region": [name[0] for name in NEW["region"]]}, "region are new"),
    ],
)
def test_a_column_that_changed_is_named(log_run, said, change, words):
    l2d.predict(log_run, NEW | change)
    (warning,) = warnings(said)
    assert words in warning


@pytest.mark.slow
def test_plain_days_raise_no_alarm(said):
    """The log has a column of months, which is constant on any one day, and moves on."""
    log = logs.review_log(600) | {"month": np.arange(600) // 60}
    run = l2d.train(dataset=log, **logs.ROLES, learner="linear")
    said.clear()
    for seed, size in enumerate([1, 2, 5, 10, 30, 100, 1000] * 3, 1):
        l2d.predict(run, logs.review_log(size, seed) | {"month": [10] * size})
    assert warnings(said) == []


@pytest.mark.parametrize("out", ["queue.csv", "queue.xlsx", "queue.parquet"])
def test_a_quiet_day_replaces_yesterdays_queue(log_run, cli, out):
    l2d.predict(log_run, NEW, out=out)
    flags = ["--explore", 0.1, "--audit", 0.1, "--explain", "--with-inputs", "--rule", "budget:0.2"]
    ended = cli(
        "predict", log_run.path, logs.write("new.csv", dict.fromkeys(NEW, ())), "--out", out, *flags
    )
    assert (ended.code, "0 cases for the model" in ended.out) == (0, True)
    assert len(Table(out, ["case", "reason"], may_be_empty=True)) == 0


def test_identical_rows_of_one_id_are_one_case(log_run, cli):
    twice = {name: cells * 2 for name, cells in NEW.items()}
    once, queue = (l2d.predict(log_run, cases, roster={"ann": 4}) for cases in (NEW, twice))
    np.testing.assert_equal(queue, {name: np.tile(column, 2) for name, column in once.items()})
    files = (
        logs.write("new.csv", twice),
        "--roster",
        logs.write("roster.csv", {"expert": ["ann"], "capacity": [4]}),
    )
    assert "and 4 for the experts" in cli("predict", log_run.path, *files, "--out", "q.csv").out


def test_no_file_that_the_run_or_the_command_reads_is_its_output():
    files = {
        "costs": logs.write("costs.csv", {"true": ["fraud"], "ok": [5]}),
        "roster": logs.write("roster.csv", {"expert": ["ann"], "capacity": [4]}),
        "dataset": logs.write("log.csv", logs.review_log(100)),
    }
    run = l2d.train(**files, **logs.ROLES, learner="linear")
    answers = logs.write("answers.csv", {"case": ["c1-0"], "ann": ["ok"]})
    Path("link.csv").symlink_to("costs.csv")
    for out in (*files.values(), answers, "link.csv", run.path / "queue.csv"):
        with pytest.raises(l2d.InputError, match=r"one of the inputs|lies in the run"):
            l2d.predict(run, NEW, answers=answers, out=out)


def test_a_lone_carriage_return_stays_in_its_cell(log_run):
    l2d.predict(log_run, NEW | {"case": ["a\rb", *NEW["case"][1:]]}, out="queue.csv")
    assert [row["case"] for row in logs.read("queue.csv")] == ["a\rb", *NEW["case"][1:]]
    assert len(Table("queue.csv", ["case"])) == 60


@pytest.mark.slow
def test_a_very_long_cell_is_read_and_is_never_cut_in_silence(log_run):
    long = NEW | {"case": ["x" * 20_000_000, *NEW["case"][1:]]}
    assert len(l2d.predict(log_run, logs.write("new.csv", long))["case"][0]) == 20_000_000
    with pytest.raises(l2d.InputError, match="32,767 characters"):
        l2d.predict(log_run, long, out="queue.xlsx")


def test_columns_that_differ_only_in_letter_case_are_refused(log_run):
    frame = pd.DataFrame(NEW).assign(CASE="other")
    duckdb.from_df(frame.rename(columns={"CASE": "cas_"})).write_parquet("new.parquet")
    Path("new.parquet").write_bytes(Path("new.parquet").read_bytes().replace(b"cas_", b"CASE"))
    for source in (frame, logs.write("new.csv", frame.to_dict("list")), "new.parquet"):
        with pytest.raises(l2d.InputError, match="case and CASE: letter case"):
            l2d.predict(log_run, source)


def test_other_units_show_in_a_sorted_log_in_a_sparse_column_and_in_one_case(said):
    log = pd.DataFrame(logs.review_log(600)).astype({"amount": float}).sort_values("amount")
    log["fee"] = np.where(np.arange(600) % 7, 0, np.arange(600) % 5 + 1)
    run = l2d.train(dataset=log, **logs.ROLES, learner="linear")
    for cases, name in (
        (log.eval("amount = amount / 1000"), "amount"),
        (log.eval("fee = fee * 100"), "fee"),
        (log[:1].assign(amount=5e7), "amount"),
    ):
        said.clear()
        l2d.predict(run, cases)
        assert [f"{name} lie far" in warning for warning in warnings(said)] == [True]
