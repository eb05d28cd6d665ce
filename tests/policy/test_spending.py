"""Experts that are models: outcomes, prices, a spend and cascades, in a world of known truth."""

import gzip
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import logs
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import expit

import l2d
from l2d.models.words import Words
from l2d.tables.patterns import expert_columns
from l2d.tables.table import Table

TEAM = {"s": (0.3, 1.5, 0.1), "m": (1.0, 0.6, 0.4), "l": (1.8, 0.0, 1.0)}
ROLES = {"id": "id", "outcome": "right_*", "price": "cost_*"}


def world(n, seed, telling=1.0):
    """A log, the cases alone, and each simulated model's true chance of being right."""
    rng = np.random.default_rng(seed)
    x, size, luck = rng.normal(size=n).round(3), rng.integers(1, 4, n), rng.normal(size=n)
    cases = {"id": [f"{seed}-{i}" for i in range(n)], "x": x, "size": size}
    log, chances = dict(cases), {}
    for name, (skill, sway, price) in TEAM.items():
        chances[name] = expit(skill + telling * sway * x + luck + rng.normal(size=n))
        log[f"right_{name}"] = (rng.random(n) < chances[name]) * 1
        log[f"cost_{name}"] = (
            price * (size / 2 if telling else 1) * rng.uniform(0.8, 1.2, n)
        ).round(4)
        log[f"sure_{name}"] = np.log(chances[name]).round(4)
    return log, cases, chances


def unsure(log):
    return logs.without(log, "sure_s", "sure_m", "sure_l")


def picked(log, prefix, experts):
    return np.array([log[prefix + name][i] for i, name in enumerate(experts)])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    log, runs = world(5000, 0)[0], tmp_path_factory.mktemp("models")
    return l2d.train(dataset=log, **ROLES, expert_confidence="sure_*", spend=0.35, runs=runs)


def test_the_queue_delivers_the_forecast_at_the_spend(run):
    (log, cases, chances), test = world(20_000, 1), run.metrics["test"]
    queue = l2d.predict(run, cases)
    assert queue["deferred"].all() and not any(queue["prediction"])
    delivered = picked(chances, "", queue["expert"])
    low, high = test["forecast"]["accuracy_interval"]
    assert low < delivered.mean() < high and test["helped"] is True
    assert picked(log, "cost_", queue["expert"]).mean() == pytest.approx(0.35, rel=0.02)
    for name in TEAM:
        theirs = queue["expert"] == name
        assert queue["expert_confidence"][theirs].mean() == pytest.approx(
            delivered[theirs].mean(), abs=0.03
        )
    assert test["classifier_accuracy"] is None and "model" not in test["forecast"]["baselines"]


def test_the_figures_are_what_the_test_cases_really_gave_and_cost(run):
    log, rows, test = world(5000, 0)[0], run.cases, run.metrics["test"]
    tested = {name: np.asarray(v)[[int(i[2:]) for i in rows["id"]]] for name, v in log.items()}
    for figures, accuracy in ((test, "system_accuracy"), (test["forecast"], "accuracy")):
        assert figures["spend"] == pytest.approx(picked(tested, "cost_", rows["expert"]).mean())
        assert figures[accuracy] == pytest.approx(picked(tested, "right_", rows["expert"]).mean())
    right, cost = (
        [tested[prefix + name].mean() for name in TEAM] for prefix in ("right_", "cost_")
    )
    for point in test["frontier"]:
        best = linprog(np.negative(right), [cost], [max(point["spend"], min(cost))], [[1] * 3], [1])
        assert point["mix"] == pytest.approx(-best.fun)
    assert test["parity"]["expert"] == "l" and 0.5 < test["parity"]["share"] < 1


def test_a_spend_gains_what_the_linear_program_does(run):
    cases, prices = world(200, 2)[1], {"s": 1, "m": 4, "l": 10}
    q = [
        l2d.predict(run, cases, roster={name: None}, spend=None)["expert_confidence"]
        for name in TEAM
    ]
    roster = [{"expert": name, "price": price} for name, price in prices.items()]
    queue = l2d.predict(run, cases, roster=roster, spend=3)
    once = np.tile(np.eye(200), 3)
    best = linprog(-np.concatenate(q), [np.repeat([1, 4, 10], 200)], [600], once, np.ones(200))
    assert sum(map(prices.get, queue["expert"])) <= 600
    assert -best.fun - 0.3 < queue["expert_confidence"].sum() <= -best.fun + 1e-3


@pytest.mark.slow
@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    prices=st.lists(st.floats(1e-4, 1e4), min_size=3, max_size=3),
    more=st.floats(1.001, 20),
    capacity=st.integers(0, 50),
    explore=st.sampled_from([None, 0.3]),
)
def test_any_terms_hold_and_every_case_goes_to_someone(run, prices, more, capacity, explore):
    roster = [{"expert": n, "price": p} for n, p in zip(TEAM, sorted(prices), strict=True)]
    roster[2]["capacity"], spend = capacity, min(prices) * more
    queue = l2d.predict(run, world(50, 3)[1], roster=roster, spend=spend, explore=explore)
    loads = Counter(queue["expert"])
    assert "" not in loads and loads["l"] <= capacity
    assert sum(loads[seat["expert"]] * seat["price"] for seat in roster) <= 50 * spend * (1 + 1e-6)


def test_where_the_inputs_say_nothing_the_frontier_is_the_mixs():
    test = l2d.train(dataset=unsure(world(4000, 4, 0)[0]), **ROLES, spend=0.3).metrics["test"]
    assert (
        test["helped"] is None
        and "no clear difference beside the best random mix" in test["verdict"]
    )
    assert test["spend"] == pytest.approx(0.3, rel=0.03)
    assert max(abs(point["accuracy"] - point["mix"]) for point in test["frontier"]) < 0.025


@pytest.mark.slow
def test_a_cascade_beats_asking_once_in_predict_and_in_the_router(run):
    (log, cases, chances), rule = world(3000, 5), "consult:most=2"
    heard = {"id": cases["id"], **{f"sure_{name}": np.full(3000, np.nan) for name in TEAM}}
    queue, paid = l2d.predict(run, cases, rule=rule), 0
    while queue["deferred"].any():
        for name in TEAM:
            theirs = queue["expert"] == name
            heard[f"sure_{name}"][theirs] = log[f"sure_{name}"][theirs]
            paid += log[f"cost_{name}"][theirs].sum()
        queue = l2d.predict(run, cases, rule=rule, answers=heard)
    right = picked(chances, "", queue["answered_by"]).mean()
    assert right > picked(chances, "", l2d.predict(run, cases)["expert"]).mean() + 0.01
    assert paid / 3000 == pytest.approx(0.35, rel=0.03)
    forecast = l2d.evaluate(run, rule=rule)["test"]["forecast"]
    low, high = forecast["accuracy_interval"]
    assert low < right < high
    experts = forecast["experts"].values()
    first, calls = (sum(each[key] for each in experts) for key in ("first_cases", "cases"))
    assert first == forecast["cases"] < calls

    router, paid, final = l2d.Router(run, rule=rule, expected=600), 0, []
    for i in range(600):
        now = router.decide({name: values[i] for name, values in cases.items()})
        while name := now["expert"]:
            paid += (price := log[f"cost_{name}"][i])
            now = router.answer(now["id"], name, confidence=log[f"sure_{name}"][i], price=price)
        final.append(now["answered_by"])
    assert (
        picked(chances, "", final).mean()
        > picked(chances, "", queue["answered_by"][:600]).mean() - 0.01
    )
    assert paid / 600 == pytest.approx(0.35, rel=0.02)


def test_scores_count_as_they_are_in_a_row_for_each_call():
    rng = np.random.default_rng(0)
    x, rows = rng.integers(2, size=400), []
    for i, name in ((i, name) for i in range(400) for name in "ab"):
        score = 0.75 if (name == "a") == x[i] else 0.25
        rows.append({"id": i, "x": x[i], "model": name, "score": score, "usd": 2})
    log = {name: [row[name] for row in rows] for name in rows[0]}
    run = l2d.train(dataset=log, id="id", reviewer="model", outcome="score", price="usd", spend=2)
    for test in (run.metrics["test"], l2d.evaluate(run, rule="consult")["test"]):
        found = test["system_accuracy"], test["forecast"]["accuracy"], test["spend"]
        assert found == pytest.approx((0.75, 0.75, 2))


def test_outcomes_beside_a_model_of_ones_own():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1500)
    log = {
        "x": rng.normal(1.5 * y),
        "y": y,
        "ok": np.where(rng.random(1500) < 0.9, "right", "Wrong"),
    }
    terms = {"roster": [{"expert": "ok", "price": 10}], "spend": 3}
    test = l2d.train(dataset=log, label="y", outcome="ok", learner="linear", **terms).metrics[
        "test"
    ]
    assert test["coverage"] == pytest.approx(0.7, abs=0.01)
    assert test["system_accuracy"] > test["classifier_accuracy"] + 0.05


def test_with_prices_an_answer_that_is_no_class_is_wrong_and_paid_for():
    rng = np.random.default_rng(0)
    y = rng.choice(list("ABC"), 600)
    said = np.where(np.arange(600) % 4 == 0, np.where(np.arange(600) % 8, "I refuse", ""), y)
    said = np.where(np.arange(600) % 20 == 1, np.where(y == "A", "B", "A"), said)
    log = {
        "x": rng.normal(size=600),
        "y": y,
        "answer_m": said,
        "split": ["train"] * 400 + ["test"] * 200,
    }
    roles = {"label": "y", "answer": "answer_*", "split": "split", "learner": "linear"}
    priced = l2d.train(dataset=log | {"cost_m": [0.01] * 600}, price="cost_*", **roles).metrics[
        "test"
    ]
    assert (priced["system_accuracy"], priced["spend"]) == pytest.approx((0.7, 0.01))
    assert l2d.train(dataset=log, **roles).metrics["test"]["experts"]["m"]["answered"] == 150


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (
            {"right_m": [1] * 59 + [7]},
            [],
            "line 61: right_m is '7'. Write right or wrong, or a score",
        ),
        ({"cost_m": [-1] * 60}, [], "cost_m is '-1'. Write a price from 0"),
        ({"cost_xl": [1] * 60}, [], "'xl' is not one expert's name"),
        ({"right_xl": [1] * 60}, [], "matches no column for xl"),
        ({}, ["--outcome", "good_*"], "No column of log.csv matches 'good_*'"),
        ({}, ["--spend", 0.01], "below the cheapest expert"),
        ({}, ["--spend", -1], "spend should be greater than or equal to 0"),
        ({}, ["--rule", "budget:0.3"], "there is no model"),
        ({}, ["--rule", "panel:2"], "outcomes do not show that"),
        ({}, ["--surrogate", "ova"], "no model to train"),
        ({}, ["--answer", "x"], "--answer or --outcome, not both"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_run(cli, change, flags, message):
    logs.write("log.csv", unsure(world(60, 0)[0]) | change)
    ended = cli(
        "train",
        "--dataset",
        "log.csv",
        "--id",
        "id",
        "--outcome",
        "right_*",
        "--price",
        "cost_*",
        *flags,
    )
    assert (ended.code, message in ended.err) == (2, True), ended.err
    assert not list(Path().glob("runs/[!.]*"))


def test_a_spend_with_no_prices_is_refused(log_run):
    with pytest.raises(l2d.InputError, match="no expert has one"):
        l2d.evaluate(log_run, spend=1)


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    names=st.lists(
        st.text("abXY1.-_é()", min_size=1, max_size=6),
        min_size=1,
        max_size=4,
        unique_by=str.casefold,
    ),
    before=st.sampled_from(["right_", "Right ", "ok [1]:"]),
    after=st.sampled_from(["", "_score", " (%)", "?"]),
)
def test_what_the_star_matches_names_the_expert(names, before, after):
    table = Table({"id": [1], **{before + name + after: [1] for name in names}})
    assert list(expert_columns(table, [f"{before.lower()}*{after}"]).values()) == names


def test_words_are_scikit_learns_tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = ["The cat, the hat", "a CAT", "hat and a café", "", "café? the end"] * 3
    words = Words.fit(texts)
    theirs = TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True, vocabulary=words.vocabulary)
    assert sorted(words.vocabulary) == ["a", "café", "cat", "hat", "the"]
    assert words(texts)[:, :5] == pytest.approx(theirs.fit_transform(texts).toarray(), abs=1e-6)


@pytest.mark.slow
def test_a_compressed_log_with_text_trains_without_torch():
    example = Path(__file__).parents[2] / "docs/example"
    lines = (example / "models.csv").read_bytes().splitlines(keepends=True)
    Path("log.csv.gz").write_bytes(gzip.compress(b"".join(lines[:800])))
    roles = ROLES | {"text": "text", "text_encoder": "words", "expert_confidence": "logconf_*"}
    code = f"""import json, sys, l2d
run = l2d.train(dataset="log.csv.gz", spend=0.3, **{roles})
router = l2d.Router(run, roster={{"small": None}})
cases = [{{"id": t, "text": f"help with my {{t}}"}} for t in ("password reset", "contract clause")]
chances = [router.decide(case)["expert_confidence"] for case in cases]
print(json.dumps([*chances, "torch" in sys.modules]))"""
    out = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    easy, hard, torch = json.loads(out)
    assert easy > hard + 0.15 and not torch
