"""Files of several row groups, which DuckDB reads side by side and may return in any order."""

import hashlib
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from marks import slow_but

import l2d
from l2d.core.settings.config import checked
from l2d.tables import loading, spreadsheet
from l2d.tables.log import Log
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table
from l2d.tables.times import read_times

ROWS = 2 * 122_880 + 5_000
ROW = np.arange(ROWS)
CLASSES = np.array(["fine", "fraud"], object)


@pytest.fixture(autouse=True)
def four_threads(monkeypatch):
    """On one thread the rows stay in order by luck."""
    monkeypatch.setattr(
        "l2d.tables.table.connect", lambda: loading.connect().execute("SET threads = 4")
    )


@pytest.fixture(scope="module")
def frame():
    """Every cell follows from its row's number."""
    return pd.DataFrame(
        {
            "case": [f"c{row}" for row in ROW],
            "amount": 100 + ROW % 899_999 / 1000,
            "share": ROW % 97 / 100,
            "day": (np.datetime64("2020-01-01") + ROW // 400).astype(str),
            "truth": CLASSES[ROW % 3 % 2],
        }
    )


def saved(frame, form):
    if form == "commas":
        frame.to_csv("log.csv", sep=";", decimal=",", float_format="%.3f", index=False)
        return "log.csv"
    if form == "two files":
        frame[:130_000].to_csv("a.csv", index=False)
        frame[130_000:].to_csv("b.csv", index=False)
        return ["a.csv", "b.csv"]
    if form != "frame":
        spreadsheet.write_columns(Path(form), {n: c.to_numpy() for n, c in frame.items()})
    return frame if form == "frame" else form


@pytest.mark.parametrize(
    "form", slow_but(["commas"], ["log.csv", "log.parquet", "commas", "two files", "frame"])
)
def test_every_reader_and_writer_keeps_each_cell_in_its_row(frame, form):
    table = Table(saved(frame, form))
    numbers = Numbers(table)
    numbers.parse(["amount", "share"])
    assert (table.words("case").values() == frame["case"].to_numpy()).all()
    np.testing.assert_allclose(numbers.read("amount"), frame["amount"])
    np.testing.assert_allclose(numbers.read("share"), frame["share"])
    assert (read_times(numbers, "day", "auto") == frame["day"].to_numpy("M8[D]")).all()
    hashes = table.row_hashes(["truth", "share"])
    assert (hashes[3 * 97 :] == hashes[: -3 * 97]).all()
    assert len(np.unique(hashes)) == 2 * 97


@pytest.mark.slow
def test_answers_in_another_file_and_order_join_their_own_cases(frame):
    reviews = pd.DataFrame({"case": frame["case"], "who": "ann", "said": CLASSES[ROW % 5 % 2]})
    reviews.sample(frac=1, random_state=0).to_csv("reviews.csv", index=False)
    roles = {"id": "case", "label": "truth", "reviewer": "who", "answer": "said"}
    log = Log(checked({"dataset": saved(frame, "log.csv"), "reviews": "reviews.csv", **roles}))
    assert (log.feedback.labels == ROW % 3 % 2).all()
    assert (log.feedback.said[:, 0] == ROW % 5 % 2).all()


def test_rows_sorted_by_reviewer_are_the_reviews_of_their_own_cases(frame):
    cases, row = frame[:70_000], ROW[:70_000]
    reviews = [cases.assign(who=f"r{n}", said=CLASSES[row % n % 2]) for n in (5, 7)]
    pd.concat(reviews).to_csv("log.csv", index=False)
    roles = {"id": "case", "label": "truth", "reviewer": "who", "answer": "said"}
    log = Log(checked({"dataset": "log.csv", **roles}))
    assert (log.feedback.said == np.column_stack([row % 5 % 2, row % 7 % 2])).all()


def test_a_long_file_with_decimal_commas_gets_the_same_queue(log_run):
    rng, n = np.random.default_rng(0), 130_000
    new = pd.DataFrame({"case": range(n), "amount": rng.uniform(100, 999, n).round(3)})
    new = new.assign(score=rng.random(n).round(3), region="north")
    plain, commas = (l2d.predict(log_run, each) for each in (new, saved(new, "commas")))
    assert (plain["model_confidence"] == commas["model_confidence"]).all()


@pytest.mark.slow
def test_a_large_file_trains_as_its_frame_does_in_a_process_that_has_imported_nothing():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers(10**7, 10**8, (1500, 800))).add_prefix("x")
    log["truth"] = CLASSES[(log.x0 > 5 * 10**7).astype(int)]
    log["ann"] = np.where(rng.random(1500) < 0.8, log.truth, "fine")
    log.to_csv("log.csv", index=False)
    assert Path("log.csv").stat().st_size > 10_000_000
    command = "-m l2d train --dataset log.csv --label truth --answer ann --learner linear --json"
    printed = json.loads(subprocess.check_output([sys.executable, *command.split()]))
    run = l2d.train(dataset=log, label="truth", answer="ann", learner="linear", runs="frame")
    assert printed["test"] == run.metrics["test"]


def test_the_digest_that_runs_store_takes_each_word_for_a_missing_value_as_empty():
    cells = ["NULL", "NA", "#N/A", "", "NULLS", "NAN A", "zoë", "\u0301"]
    rows = [["x", *each] for each in itertools.product(cells, repeat=4)]
    Path("log.csv").write_text("\n".join(map(",".join, ["eabcd", *rows])), "utf-8")
    total = 0
    for place, row in enumerate(rows):
        text = "\x1f".join([str(place), *("" if cell in cells[:3] else cell for cell in row[1:])])
        total ^= int.from_bytes(hashlib.md5(text.encode()).digest(), "little")
    assert Table("log.csv").digest(["a", "b", "c", "d"]) == str(total)


def test_a_wide_row_is_blank_or_totals_by_all_its_cells():
    rows = [[f"x{i}" for i in range(250)], ["1"] * 250, [""] * 250, [""] * 249 + ["2"]]
    rows.append([""] * 130 + ["Total"] + ["3"] * 119)
    Path("log.csv").write_text("\n".join(map(",".join, rows)))
    assert Table("log.csv").words("x249").values().tolist() == ["1", "2"]
