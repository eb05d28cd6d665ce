"""What a column is, is settled in training. Each log here has a known right reading."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from worlds import ROLES, calls, flipped, reviewed

import l2d
from l2d.core.settings.config import checked
from l2d.tables import numerals
from l2d.tables.log import Log
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table
from l2d.tables.times import read_times
from l2d.training import ensemble_fitter
from l2d.training.table_source import table_source

READ = {name: ROLES[name] for name in ("id", "label", "reviewer", "answer")}


def saved(**tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    return [f"{name}.csv" for name in tables]


def log_of(*tables, **settings):
    files = saved(**{f"log{i}": table for i, table in enumerate(tables)})
    return Log(checked(READ | {"dataset": files} | settings))


def schema_of(log, **settings):
    return table_source(checked(READ | {"dataset": saved(log=log)} | settings)).encoder.schema


@settings(max_examples=20, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.from_regex(r"-?[0-9]{1,5}([.,][0-9]{1,4})?(e-?[0-9])?", fullmatch=True), min_size=30
    )
)
def test_the_fast_reading_of_plain_digits_is_the_grammars(cells):
    kinds, values = Table({"x": cells}).select([numerals.PLAIN_KIND, numerals.PLAIN_VALUE], ["x"])
    for cell, kind, value in zip(cells, kinds[:, 0], values[:, 0], strict=True):
        assert kind < 0 or (kind, value) == numerals.parse(cell)


def with_own_model(scale):
    log, rng = reviewed(), np.random.default_rng(1)
    sure = np.where(rng.random(len(log)) < 0.6, 1, rng.uniform(0.5, 1, len(log)))
    guess = log.truth.where(rng.random(len(log)) < 0.99 * sure, flipped(log.truth))
    log = log.drop(columns="amount").assign(guess=guess, sure=scale(sure))
    return l2d.train(dataset=log, **READ, model_label="guess", model_confidence="sure")


def confidence(run, sure):
    case = {"case": "a", "guess": "fraud", "sure": sure}
    alone = l2d.predict(run, case)["model_confidence"][0]
    assert l2d.Router(run).decide(case)["model_confidence"] == pytest.approx(alone)
    return alone


def test_a_logarithm_of_0_is_certainty_even_alone():
    run = with_own_model(lambda sure: np.log(sure).round(4))
    assert confidence(run, 0.0) == pytest.approx(0.99, abs=0.01)
    plain = with_own_model(lambda sure: sure)
    assert confidence(run, -0.3) == pytest.approx(confidence(plain, math.exp(-0.3)), abs=1e-3)
    with pytest.raises(l2d.InputError, match="as its logarithm as in training"):
        confidence(run, 0.9)


def test_a_confidence_in_per_cent_stays_in_per_cent():
    run = with_own_model(lambda sure: (100 * sure).round())
    assert confidence(run, 87) == confidence(run, "87%") > 0.6 > confidence(run, 1)
    with pytest.raises(l2d.InputError, match="in per cent as in training"):
        confidence(run, 0.87)


def by_area(spelled):
    """The truth follows 60 codes in no order, and each reviewer knows half of them."""
    log, rng = reviewed(3000), np.random.default_rng(1)
    area, (risky, north_knows) = rng.integers(60, size=3000), rng.random((2, 60)) < 0.5
    codes = rng.choice(np.arange(500, 9999), 60, replace=False)[area]
    truth = pd.Series(np.where(risky[area] ^ (rng.random(3000) < 0.1), "fraud", "fine"))
    right = rng.random(3000) < np.where((log.who == "north") == north_knows[area], 0.98, 0.6)
    said = truth.where(right, flipped(truth))
    return log.drop(columns="amount").assign(
        zip=list(map(spelled.format, codes)), truth=truth, said=said
    )


@pytest.mark.slow
def test_codes_in_digits_are_categories_as_they_are_with_a_letter():
    forms = [("z{:05d}", ()), ("{:05d}", ()), ("{}", "zip")]
    runs = [l2d.train(dataset=by_area(form), **ROLES, category=told) for form, told in forms]
    lettered, *others = (run.metrics["test"]["classifier_accuracy"] for run in runs)
    assert others == pytest.approx([lettered] * 2) and lettered > 0.87


def test_a_column_can_be_declared_a_number():
    log = reviewed(200).assign(fee=[f"{i % 40:03d}" for i in range(200)])
    assert (schema_of(log).categories, schema_of(log, number="FEE").categories) == (["fee"], [])
    with pytest.raises(l2d.InputError, match="--number and to --category"):
        schema_of(log, number="fee", category="fee")
    with pytest.raises(l2d.InputError, match="Unknown feature"):
        schema_of(log, category="truth")


def test_a_word_that_meant_missing_in_training_does_so_at_every_door():
    log = reviewed(400).astype({"amount": object})
    log.loc[::10, "amount"] = "unknown"
    run, cases = l2d.train(dataset=log, **ROLES), [{"case": i, "amount": "unknown"} for i in "abcd"]
    empty = l2d.Router(run).decide({"case": "a", "amount": None})["model_confidence"]
    assert l2d.Router(run).decide(cases[0])["model_confidence"] == empty
    assert l2d.predict(run, pd.DataFrame(cases))["model_confidence"] == pytest.approx([empty] * 4)


def test_classes_that_reviewers_keep_apart_by_letter_case_are_apart():
    log = reviewed(classes=("c", "C", "o", "O"))
    run = l2d.train(dataset=log, **ROLES, costs={"C": {"c": 5}})
    assert run.classes == ["C", "O", "c", "o"]
    assert run.config["costs"][0][2] == 5 and run.config["costs"][2][0] == 1
    router = l2d.Router(run)
    router.decide({"case": "a", "amount": 500})
    assert router.answer("a", "north", "C")["prediction"] == "C"
    estimator = l2d.DeferralClassifier(settings={"learner": "linear"})
    estimator.fit(log[["amount"]], log.truth, answers=log[["said"]])
    assert estimator.predict(pd.DataFrame({"amount": [300, 1000]})).tolist() == ["c", "O"]


def test_spellings_at_random_or_by_export_are_one_class(said):
    log, rng = reviewed(), np.random.default_rng(0)
    cells = log[["truth", "said"]]
    titled = cells.map(str.title)
    assert (
        len(log_of(log.assign(**cells.where(rng.random(cells.shape) < 0.6, titled))).classes) == 2
    )
    assert "two styles" not in said.text
    by_export = log.assign(**cells.where(np.indices(cells.shape)[0] < 900, titled))
    assert log_of(by_export).classes == ["fine", "fraud"]
    assert "literal=[Fraud,fraud]" in said.text
    assert len(log_of(by_export, literal=["Fraud", "fraud"]).classes) == 3


@pytest.mark.parametrize(("sentinel", "learner"), [(999_999_999, "auto"), (-9999, "linear")])
def test_a_sentinel_does_not_hide_the_pattern_in_a_column(sentinel, learner):
    log, rng = reviewed(1000), np.random.default_rng(1)
    days = rng.integers(0, 100, len(log))
    pattern = 3 * np.sin(days / 8) if learner == "auto" else (days - 50) / 10
    truth = pd.Series(np.where(pattern + rng.normal(size=len(log)) > 0, "fraud", "fine"))
    said = truth.where(log.said == log.truth, flipped(truth))
    log = log.assign(
        days=np.where(rng.random(len(log)) < 0.1, sentinel, days), truth=truth, said=said
    )
    run = l2d.train(dataset=log, **READ, learner=learner)
    assert run.metrics["test"]["classifier_accuracy"] > 0.8


def test_auto_goes_on_without_a_member_that_cannot_be_stored(monkeypatch, said):
    as_member, refused = ensemble_fitter.as_member, []

    def failing_once(name, *rest):
        if refused and name not in refused:
            return as_member(name, *rest)
        refused.append(name)
        raise l2d.InputError(f"{name} does not convert.")

    monkeypatch.setattr(ensemble_fitter, "as_member", failing_once)
    run = l2d.train(dataset=reviewed(300), **READ)
    assert f"Going on without {refused[0]}" in said.text
    assert refused[0] not in run.metrics["test"]["learner"].partition(".")[0]


def times_of(cells):
    return read_times(Numbers(Table({"t": cells})), "t", "auto")


def test_times_in_two_units_are_put_in_one():
    seconds = 1_735_689_600 + 3600 * np.arange(6)
    assert (times_of(seconds * [1000, 1000, 1, 1, 10**6, 10**9]) == seconds).all()
    assert times_of([5, 5000, 5 * 10**9]).tolist() == [5, 5000, 5 * 10**9]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d %I:%M:%S %p", "%Y/%m/%d %I:%M%p", "%m/%d/%Y %I:%M\u202f%p", "%b %d, %Y %I:%M %p"],
)
def test_afternoons_are_afternoons(form):
    times = pd.date_range("2025-03-13", periods=48, freq="30min")
    assert (times_of(list(times.strftime(form))) == times).all()


def test_times_in_named_zones():
    assert times_of(["2025-03-01 11:30 p.m. +02:00"]) == np.datetime64("2025-03-01T21:30")
    assert len(times_of(["2025-03-01 10:00:00 CET", "2025-06-01 10:00:00 CEST"])) == 2
    with pytest.raises(l2d.InputError, match="zones EST, PST"):
        times_of(["2025-03-01 10:00:00 EST", "2025-03-01 09:00:00 PST"])


@pytest.mark.parametrize("rounded", ["{:.5E}".format, float, lambda n: f"{n // 10**4}0000"])
def test_ids_that_a_spreadsheet_rounded_are_refused(rounded):
    ids = 1_294_030_472_427_835_393 + 10**9 * np.arange(200) + 12_345 * np.arange(200)
    log = reviewed(200).assign(case=list(map(rounded, ids.tolist())))
    with pytest.raises(l2d.InputError, match="has been rounded"):
        log_of(log[["case", "amount", "truth"]], reviews=log[["case", "who", "said"]])
    assert len(log_of(log.assign(case=ids)).rows) == 200


def facts(log):
    columns = [log.numbers.read("amount")[log.rows], log.feedback.labels, log.feedback.said]
    return sorted(np.column_stack(columns).tolist())


@pytest.mark.parametrize("roles", [{}, {"id": None}, {"reviewer": None}])
def test_exports_that_overlap_hold_each_case_once(roles):
    log = reviewed(300).drop(columns=["who"] * ("reviewer" in roles) + ["case"] * ("id" in roles))
    early = log.head(200).assign(truth=log.truth.where(log.index < 100), exported="May")
    early.loc[150:, ["said", *["who"] * ("who" in log)]] = None
    late, whole = log.assign(exported="June"), facts(log_of(log, **roles))
    assert facts(log_of(early, late, **roles)) == facts(log_of(late, early, **roles)) == whole
    assert facts(log_of(early, late[50:], **roles)) == whole


def test_a_later_export_corrects_a_truth_and_other_reviews_and_cases_stay():
    log = reviewed(300)
    corrected = log.assign(truth=log.truth.mask(log.index == 0, flipped(log.truth)))
    assert facts(log_of(log, corrected)) == facts(log_of(corrected))
    assert len(log_of(log.assign(who="north"), log.assign(who="south")).feedback.answers) == 600
    assert len(log_of(log, reviewed(300, seed=1).assign(case=log.case)).rows) == 600
    assert len(log_of(pd.concat([log.assign(truth=None), log])).rows) == 300


def test_each_file_has_its_own_decimal_mark():
    Path("a.csv").write_text("x;y\n1.500;0,5\n")
    Path("b.csv").write_text("x,y\n1.500,0.5\n")
    assert Numbers(Table(["a.csv", "b.csv"])).read("x").tolist() == [1500, 1.5]
    # The setting was for a training file in which y had commas.
    assert Numbers(Table("b.csv"), "comma", {"y": "comma"}).read("x").tolist() == [1.5]
    assert Numbers(Table("b.csv"), "comma", {"y": "point"}).read("x").tolist() == [1500]


def test_a_blank_cost_cell_goes_by_a_typical_cost(said):
    log = reviewed(600).assign(loss=np.random.default_rng(0).uniform(5, 7, 600).round(2))
    log.loc[::50, "loss"] = None
    run = l2d.train(dataset=log, **ROLES, ignore="loss", costs={"fraud": {"fine": "loss"}})
    new = pd.DataFrame({"case": list("abc"), "amount": 450, "loss": [None, 6, 0.1]})
    queue = l2d.predict(run, new, explain=True)
    assert queue["gain"][0] == pytest.approx(queue["gain"][1], rel=0.1) != queue["gain"][2]
    assert "loss is missing in 1 of 3 cases" in said.text
    assert l2d.Router(run).decide(new.iloc[0])["prediction"] == queue["prediction"][0] == "fraud"


def test_a_price_of_0_means_free_and_an_empty_one_the_logged_price():
    roles = {"id": "case", "reviewer": "model", "outcome": "score", "price": "usd"}
    run = l2d.train(dataset=calls(), **roles, spend=0.008)
    assert run.classes == []

    def to_large(price):
        roster = [{"expert": "small", "price": 0.001}, {"expert": "large", "price": price}]
        return (
            l2d.predict(run, calls()[["case", "x"]].head(200), roster=roster)["expert"] == "large"
        )

    assert (to_large(0) == to_large(1e-9)).all() and to_large(0).mean() > 0.8 > 0.45 > to_large(
        None
    ).mean()


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *(
            (name, "max_amount")
            for name in ("maximum_amount", "amount_max", "Amount limit", "maxAmount")
        ),
        *((name, "min_amount") for name in ("minimum amount", "minamount")),
        ("onyl_region", "only_region"),
        ("prize", "price"),
        ("Hours", "shift or minutes"),
    ],
)
def test_a_misspelled_limit_is_refused(log_run, name, meant):
    cases = {"case": ["a"], "amount": [1], "score": [1], "region": ["north"]}
    roster = [{"expert": "ann", "capacity": 9, "main office": "x", "admin": 1, "mins": 5}]
    l2d.predict(log_run, cases, roster=roster)
    with pytest.raises(l2d.InputError, match=f"Rename it {meant},"):
        l2d.predict(log_run, cases, roster=[roster[0] | {name: 400}])
