"""What a cell or a column means depends on what it is for."""

from pathlib import Path

import duckdb
import logs
import numpy as np
import pandas as pd
import pytest

import l2d
from l2d.core.settings.config import checked
from l2d.tables.log import Log
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table
from l2d.tables.times import read_times
from l2d.training.table_source import table_source

ROLES = {"id": "ref", "label": "truth", "reviewer": "who", "answer": "said"}
TEAM = {"ann": 0.9, "bob": 0.8, "cy": 0.7}


def tickets(classes=("ok", "bad"), n=400, everyone=False):
    """A row for each review, by one simulated reviewer or by all three."""
    rng, k, classes = np.random.default_rng(0), len(classes), np.array(classes)
    truth = rng.integers(k, size=n)
    cases = pd.DataFrame(
        {"ref": [f"t{i}" for i in range(n)], "size": (truth + rng.normal(size=n)).round(3)}
    )
    turn, rows = rng.integers(3, size=n), []
    for j, (name, skill) in enumerate(TEAM.items()):
        said = (truth + (rng.random(n) > skill) * rng.integers(1, k, n)) % k
        rows.append(
            cases.assign(truth=classes[truth], who=name, said=classes[said])[(turn == j) | everyone]
        )
    return pd.concat(rows).sort_index(kind="stable").reset_index(drop=True)


def saved(frame, name="log.csv"):
    frame.to_csv(name, index=False)
    return name


def read(frame, **settings):
    return Log(checked(ROLES | {"dataset": saved(frame)} | settings))


def features(frame, **settings):
    source = table_source(checked(ROLES | {"dataset": saved(frame)} | settings))
    return [feature.name for feature in source.encoder.features]


def wide(frame):
    answers = frame.pivot(index="ref", columns="who", values="said")
    return frame.drop_duplicates("ref").drop(columns=["who", "said"]).join(answers, on="ref")


WIDE = {"reviewer": None, "answer": list(TEAM)}


@pytest.mark.parametrize("word", ["NA", "null", "N/A"])
@pytest.mark.parametrize("layout", ["long", "wide", "two files"])
def test_a_class_that_reviewers_give_is_a_class_whatever_it_spells(word, layout, said):
    frame = tickets((word, "EU", "APAC"), everyone=True)
    if layout == "two files":
        roles = {"reviews": saved(frame[["ref", "who", "said"]], "reviews.csv")}
        frame = frame.drop_duplicates("ref").drop(columns=["who", "said"])
    else:
        frame, roles = (wide(frame), WIDE) if layout == "wide" else (frame, {})
    log = read(frame, **roles)
    assert (sorted(log.classes), len(log.feedback.answers)) == (sorted([word, "EU", "APAC"]), 1200)
    assert f"--set missing={word}" in said.text
    assert sorted(read(frame, **roles, missing=word).classes) == ["APAC", "EU"]


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_gaps_as_r_writes_them_are_gaps(layout):
    frame, rng = tickets(), np.random.default_rng(1)
    unreviewed = rng.random(400) < 0.5
    frame.loc[np.where(unreviewed, rng.random(400) < 0.9, rng.random(400) < 0.3), "truth"] = None
    if layout == "wide":
        frame = wide(frame)
    frame.loc[unreviewed, list(TEAM) if layout == "wide" else ["who", "said"]] = None
    plain, r = (
        read(each, **(WIDE if layout == "wide" else {})) for each in (frame, frame.fillna("NA"))
    )
    assert (r.classes, r.experts) == (plain.classes, plain.experts)
    np.testing.assert_equal(
        (r.feedback.labels, r.feedback.said), (plain.feedback.labels, plain.feedback.said)
    )


def test_a_reviewer_and_ids_may_be_called_na():
    frame = tickets().replace({"who": {"ann": "NA"}})
    frame.loc[:2, "ref"] = ["NA", "null", "nan"]
    run = l2d.train(dataset=saved(frame), **ROLES, learner="linear")
    Path("roster.csv").write_text("expert,capacity\nNA,5\n")
    queue = l2d.predict(run, "log.csv", roster="roster.csv")
    assert (queue["expert"] == "NA").sum() == 5
    assert queue["ref"][:3].tolist() == ["NA", "null", "nan"]


def test_many_ids_of_na_are_gaps():
    frame = tickets()
    frame.loc[:49, "ref"] = "NA"
    assert (
        len(table_source(checked(ROLES | {"dataset": saved(frame)})).loaded.cases.ids.names) == 400
    )


@pytest.mark.parametrize(
    ("labels", "answers"), [("TRUE FALSE", "1 0"), ("1 0", "yes no"), ("Y N", "True False")]
)
def test_any_spelling_of_yes_and_no_matches(labels, answers):
    frame = tickets()
    spelled = {
        name: dict(zip(("ok", "bad"), words.split(), strict=True))
        for name, words in (("truth", labels), ("said", answers))
    }
    for log in (plain := read(frame), read(frame.replace(spelled))):
        right = (log.feedback.said == log.feedback.labels[:, None]).sum()
        assert (len(log.feedback.answers), right) == (400, (frame.said == frame.truth).sum())
    assert plain.warnings == []


def test_a_label_that_no_one_answers_looks_like_a_missing_truth():
    frame = tickets().assign(day=range(400))
    frame.loc[350:, "truth"] = "Open"
    (warning,) = read(frame, time="day").warnings
    assert "only the latest cases have it" in warning
    assert "--set missing='Open'" in warning
    assert (read(frame, missing="open").feedback.labels < 0).sum() == 50


@pytest.mark.parametrize("both", ["a#b", "b; a", "['a', 'b']"])
def test_two_labels_in_a_cell_are_pointed_out(both):
    frame = tickets(("a", "b", "c/d"))
    frame.loc[::9, "truth"] = both
    (warning,) = read(frame).warnings
    assert "several labels in one cell" in warning
    assert "c/d" not in warning


@pytest.mark.parametrize(
    "cells",
    [
        ["01122024", "29012025"],
        [1122024, 29012025],
        ["12012024", "01292025"],
        ["20241201", "20250129"],
    ],
)
def test_dates_without_marks(cells):
    times = read_times(Numbers(Table({"t": cells})), "t", "auto")
    assert times.astype("M8[D]").astype(str).tolist() == ["2024-12-01", "2025-01-29"]


def test_dates_without_marks_that_have_two_readings_are_asked_about_and_counters_are_none():
    with pytest.raises(l2d.InputError, match="dates=dmy or --set dates=mdy"):
        read_times(Numbers(Table({"t": ["01122024", "02012025"]})), "t", "auto")
    for cells in ([202412, 202501], list(range(150_090, 150_120))):
        assert read_times(Numbers(Table({"t": cells})), "t", "auto").tolist() == cells


@pytest.mark.parametrize("column", ["capacity", "price", "only_region"])
def test_a_gaps_word_in_a_roster_has_two_readings(log_run, column):
    with pytest.raises(l2d.InputError, match=f"row 2: {column} is 'N/A', which has two readings"):
        l2d.predict(
            log_run, logs.review_log(9), roster={"expert": ["ann", "bob"], column: ["", "N/A"]}
        )


def test_huge_numbers_are_refused_where_they_weigh_and_damped_where_they_do_not():
    frame = tickets().assign(w=1.0)
    frame.loc[[3, 4, 9], ["w", "size"]] = 1e308
    with pytest.raises(l2d.InputError, match="line 5: w is"):
        read(frame, weight="w")
    (size,) = table_source(checked(ROLES | {"dataset": frame, "ignore": "w"})).encoder.features
    assert (size.mean, size.spread) == pytest.approx((0.5, 1.1), abs=0.15)


def test_columns_that_differ_among_a_cases_reviews_describe_the_review(said):
    frame = tickets(everyone=True)
    frame = frame.assign(
        task=np.arange(1200) * 13,
        level=frame.who.map({"ann": "senior", "bob": "junior", "cy": "junior"}),
    )
    frame.loc[frame.who == "bob", "truth"] = None  # The truth stands on only some of a case's rows.
    log = read(frame)
    assert (len(log.rows), len(log.feedback.answers), log.feedback.labels.min()) == (400, 1200, 0)
    assert features(frame) == ["size"]
    assert "no features: level, task" in said.text
    assert len(read(frame, id_means="group").rows) == 1200


def test_an_id_whose_rows_are_different_cases_groups_them(said):
    frame = tickets()
    frame = frame.assign(ref=np.arange(400) // 4, age=np.arange(400) // 4 % 50)
    assert (len(read(frame).rows), features(frame)) == (400, ["age", "size"])
    assert "--set id_means=case" in said.text


def test_the_answers_and_rows_of_every_file_count(cli):
    frame = tickets(everyone=True)
    cases, flags = frame.drop_duplicates("ref").drop(columns=["who", "said"]), []
    for name, rows in frame.groupby("who"):
        flags += ["--reviews", saved(rows[["said", "ref", "who"]], f"by-{name}.csv")]
    flags += [
        "--dataset",
        saved(cases[:150], "a.csv"),
        "--dataset",
        saved(cases[150:].iloc[:, ::-1], "b.csv"),
    ]
    flags += [word for name, value in ROLES.items() for word in (f"--{name}", value)]
    result = cli("train", *flags, "--learner", "linear", "--json").json
    assert [each["answered"] for each in result["test"]["experts"].values()] == [80] * 3
    assert cli("predict", "runs", "a.csv", "--out", "b.csv").code == 2
    assert l2d.compare().rows[0]["group"]["dataset"] == "a.csv and 1 more"
    assert len(read(cases, reviews="by-*.csv").feedback.answers) == 1200
    saved(cases[150:].assign(size="big"), "b.csv")
    with pytest.raises(l2d.InputError, match=r"b\.csv, line 2: size is 'big'"):
        Numbers(Table(["a.csv", "b.csv"])).refuse("size", np.arange(400) >= 150, "a number")


@pytest.mark.parametrize(
    "words",
    [
        "train --label a --label b",
        "train --seed=1 --seed 2",
        "train --set lr=1 --set lr=2",
        "train --lr 1 --set lr=2",
        "predict r c --out a.csv --out b.csv",
        "compare --by a --by b",
    ],
)
def test_no_flag_given_twice_drops_a_value(cli, words):
    ended = cli(*words.split())
    assert (ended.code, "Keep one" in ended.err) == (2, True)


def test_tabs_with_bare_quotes_and_parquet_in_a_partition():
    Path("t.tsv").write_text('a\tb\n"as agreed\t1\nplain\t2\n5"\t3\n')
    assert Table("t.tsv", ["a"]).text("a").values().tolist() == ['"as agreed', "plain", '5"']
    Path("b=all").mkdir()
    duckdb.sql("SELECT 1 AS a, 'own' AS b").write_parquet("b=all/t.parquet")
    assert Table("b=all/t.parquet").text("b").names == ["own"]


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_what_a_review_or_an_audit_fills_in_is_no_feature(filler, said):
    frame, rng = tickets(), np.random.default_rng(1)
    reviewed, audited = rng.random((2, 400)) < 0.6
    frame = frame.assign(
        minutes=np.where(reviewed, rng.gamma(2, 3, 400), filler), wire=reviewed * 1
    )
    frame = frame.assign(auditor=np.where(audited, "dee", None), truth=frame.truth.where(audited))
    frame.loc[~reviewed, ["who", "said"]] = None
    assert features(frame) == ["size", "wire"]
    assert "minutes (filled in only where someone reviewed" in said.text


def test_labels_that_copy_the_answers_are_flagged_and_honest_ones_are_not():
    one, panel, keep = tickets(n=1000), tickets(everyone=True), np.arange(1000) % 20 == 0
    majority = panel.groupby("ref").said.transform(lambda said: said.mode()[0])
    for frame, words in (
        (one.assign(truth=one.truth.where(keep, one.said)), "a reviewer's own answer"),
        (
            panel.assign(said=panel.said.where(panel.who != "cy", panel.truth)),
            "cy 400 times in 400",
        ),
        (panel.assign(truth=majority.where(panel.index >= 30, panel.truth)), "the majority"),
    ):
        (warning,) = read(frame).warnings
        assert words in warning
    assert read(one).warnings == read(panel).warnings == []


@pytest.mark.parametrize("scale", [lambda p: p, lambda p: 100 * p, np.log])
def test_a_models_label_and_confidence_are_enough(scale):
    frame, classes = tickets(("a", "b", "c"), 3000), np.array(["a", "b", "c"])
    odds = np.exp(-0.5 * (frame[["size"]].to_numpy() - np.arange(3)) ** 2)
    frame = frame.assign(guess=classes[odds.argmax(1)], sure=scale(odds.max(1) / odds.sum(1)))
    run = l2d.train(dataset=frame, **ROLES, model_label="guess", model_confidence="sure")
    queue = l2d.predict(run, frame)
    assert queue["prediction"].tolist() == frame.guess.tolist()
    assert abs(queue["model_confidence"] - odds.max(1) / odds.sum(1)).mean() < 0.04
    with pytest.raises(l2d.InputError, match="row 1: guess is 'd'"):
        l2d.predict(run, frame.assign(guess="d"))


def test_a_tuned_threshold_stands_and_columns_may_be_named_as_classes():
    frame = tickets()
    frame = frame.assign(bad=1 / (1 + np.exp(0.5 - frame["size"]))).eval("ok = 1 - bad")
    frame["guess"] = np.where(frame.bad >= 0.2, "bad", "ok")
    roles = {"model_probs": ["ok", "bad"], "model_label": "guess"}
    assert features(frame, **roles) == ["size"]
    run = l2d.train(dataset=frame, **ROLES, **roles)
    assert l2d.predict(run, frame)["prediction"].tolist() == frame.guess.tolist()
    with pytest.raises(l2d.InputError, match="Give it to --model-probs"):
        read_as = {"model_label": "guess", "model_confidence": "bad", "ignore": "ok"}
        features(frame, **read_as)


def test_a_column_that_restates_the_review_is_no_feature(said):
    frame = tickets().eval("agreed = said == truth")
    frame = frame.assign(
        action=frame.said.map({"ok": "passed", "bad": "held"}), seat=frame.who.str.upper()
    )
    source = table_source(checked(ROLES | {"dataset": frame}))
    assert [feature.name for feature in source.encoder.features] == ["seat", "size"]
    assert "action (it restates the answer)" in said.text
    assert "--ignore 'seat'" in source.doubts[0]
