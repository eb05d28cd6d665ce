"""What a log's columns mean, and what is reported of it."""

import logs
import numpy as np
import pytest

import l2d
from l2d.core.settings.config import checked
from l2d.training.problem import Problem
from l2d.training.table_source import table_source

LOG = logs.review_log(200)
CASES = logs.without(LOG, "ann", "bob")
LONG = {"reviewer": "who", "answer": "said"}


def problem(table, **roles):
    config = checked(logs.ROLES | {"dataset": table} | roles)
    return Problem(table_source(config), [], config)


def long_form(columns):
    rows = [(i, who) for i in range(200) for who in ("ann", "bob")]
    table = {name: [LOG[name][i] for i, _ in rows] for name in columns}
    return table | {"who": [who for _, who in rows], "said": [LOG[who][i] for i, who in rows]}


def test_three_layouts_of_answers_are_one_problem():
    wide = problem(LOG)
    for other in (
        problem(long_form(CASES), **LONG),
        problem(CASES, reviews=long_form(["case"]), **LONG),
    ):
        assert other.task == wide.task
        np.testing.assert_array_equal(other.answers.dense(), wide.answers.dense())
        np.testing.assert_array_equal(other.inputs.features, wide.inputs.features)


def test_whatever_is_left_out_is_counted(said):
    extra = {"case": ["c0-0", "c0-1", "nobody", "c0-2"], "who": ["ANN", "cy", "ann", ""]}
    extra["said"] = ["ok", "dunno", "ok", "ok"]
    reviews = {name: cells + extra[name] for name, cells in long_form(["case"]).items()}
    reviews["said"][0] = "fraud"
    read = problem(CASES | {"truth": [*LOG["truth"][:-1], ""]}, reviews=reviews, **LONG)
    for words in (
        "1 more cases have no truth",
        "'dunno' ×1",
        "'nobody'",
        "(no reviewer)",
        "1 differ",
    ):
        assert words in said.text
    assert read.task.experts == ("ann", "bob", "cy")
    assert read.answers.dense()[0, 0] == 1


def test_no_column_with_a_role_is_a_feature_and_suspects_are_named(said):
    more = {
        "day": range(200),
        "w": np.arange(200) % 3 + 1,
        "note": ["a", "b"] * 100,
        "n": range(200),
    }
    more |= {
        "leak": [f"was {label}" for label in LOG["truth"]],
        "ref": [f"r{i}" for i in range(200)],
    }
    read = problem(LOG | more, time="day", weight="w", ignore=["note"])
    features = [feature.name for feature in read.source.encoder.features]
    assert features == ["amount", "leak", "region", "score"]
    (warning,) = read.source.doubts
    assert "leak all but gives away" in warning
    for words in ("n (unique per row)", "ref (unique per row"):
        assert words in said.text


def test_test_rows_shape_no_feature():
    split = ["train"] * 150 + ["test"] * 50
    moved = LOG | {
        "amount": LOG["amount"][:150] + ["9e9"] * 50,
        "region": LOG["region"][:150] + ["x"] * 50,
    }
    first, second = (problem(table | {"s": split}, split="s") for table in (LOG, moved))
    assert first.source.encoder == second.source.encoder


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({"ann": LOG["truth"], "bob": [""] * 200}, {}, "independent"),
        ({"ann": ["y"] * 200, "bob": ["n"] * 200}, {}, "No answer .* is one of the classes"),
        ({"truth": ["ok"] * 200}, {}, "two classes"),
        ({"s": ["train", "later"] * 100}, {"split": "s"}, "row 2: s is 'later'"),
        ({"s": ["train", "test"] * 100, "case": ["a"] * 200}, {"split": "s"}, "another split"),
        ({"w": [1, -1] * 100}, {"weight": "w"}, "row 2: w is '-1'"),
        ({}, {"answer": ["truth"]}, "two roles"),
        ({}, {"model_probs": "p_*"}, "No column .* matches"),
        ({"p_ok": [0.5] * 200, "p_fraud": [0.5] * 200}, {"model_probs": "p_*"}, "for: Café"),
        ({f"p_{c}": [0.5] * 200 for c in logs.CLASSES}, {"model_probs": "p_*"}, "add up to 1.5"),
    ],
)
def test_a_log_that_cannot_be_trusted_is_refused(change, roles, message):
    with pytest.raises(l2d.InputError, match=message):
        problem(LOG | change, **roles)


def test_too_many_classes_are_refused():
    with pytest.raises(l2d.InputError, match="limit is 1,000"):
        problem({"case": range(1001), "truth": range(1001), "ann": range(1001), "bob": range(1001)})


def test_awkward_teams_and_classes_train():
    """Reviewers who never overlap, one who never answers, and a class of a single case."""
    table = LOG | {"truth": ["rare", *LOG["truth"][1:]], "cy": [""] * 200}
    table |= {"ann": LOG["ann"][:100] + [""] * 100, "bob": [""] * 100 + LOG["bob"][100:]}
    run = l2d.train(dataset=table, **logs.ROLES | {"answer": ["ann", "bob", "cy"]}, epochs=3)
    test = run.metrics["test"]
    assert (test["experts"]["cy"]["answered"], test["experts"]["cy"]["accuracy"]) == (0, None)
    assert "to whom is not" in test["notes"][0]
    assert "cy" not in l2d.predict(run, table)["expert"]


def scored_log(n, seed=0):
    """A yes/no log with the scores of a model that was trained with class weights."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.1
    odds = np.exp(2 * (2 * y + rng.normal(size=n)) - 2)
    score = np.append([0, 1], (odds / (1 + odds))[2:])
    words = np.array(["no", "yes"])
    return {"truth": words[y * 1], "ann": words[(y ^ (rng.random(n) < 0.1)) * 1], "score": score}


@pytest.mark.parametrize("surrogate", ["separate", "lova", "realizable"])
def test_a_given_model_keeps_its_labels_and_gets_calibrated(surrogate):
    roles = {"label": "truth", "answer": "ann", "model_probs": "score", "epochs": 2}
    run, new = (
        l2d.train(dataset=scored_log(3000), **roles, surrogate=surrogate),
        scored_log(3000, 1),
    )
    queue = l2d.predict(run, {"score": new["score"]})
    np.testing.assert_array_equal(queue["prediction"] == "yes", new["score"] > 0.5)
    yes = queue["prediction"] == "yes"
    assert queue["model_confidence"][yes].mean() == pytest.approx(
        (new["truth"][yes] == "yes").mean(), abs=0.05
    )
    priced = l2d.predict(run, {"score": new["score"]}, costs={"no": {"yes": 9}, "yes": {"no": 1}})
    assert (priced["prediction"] == "yes").sum() < yes.sum() / 2


def test_time_gives_figures_for_each_period():
    days = (np.datetime64("2024-01-01") + 2 * np.arange(200)).astype(str)
    run = l2d.train(dataset=LOG | {"day": days}, **logs.ROLES, time="day", epochs=1)
    periods = run.metrics["test"]["periods"]
    assert next(iter(periods)) == "week of 2024-11-11"
    assert sum(period["cases"] for period in periods.values()) == 40


def test_next_months_log_is_scored_and_old_cases_are_noticed(log_run, said):
    new = logs.review_log(300, seed=1)
    test = l2d.evaluate(log_run, dataset=new, group="Region")["test"]
    right = l2d.predict(log_run, new)["prediction"] == np.array(new["truth"])
    assert (test["cases"], test["classifier_accuracy"]) == (300, pytest.approx(right.mean()))
    assert list(test["groups"]) == ["north", "süd", "west"]
    assert "learned from" not in said.text
    again = l2d.evaluate(log_run, dataset=logs.review_log(600))["test"]
    assert "Left out 480 cases that the run learned from" in said.text
    assert again["classifier_accuracy"] == log_run.metrics["test"]["classifier_accuracy"]


def test_a_later_log_needs_no_column_that_only_shaped_training(said):
    extra = {"w": np.arange(200) % 2 + 1, "note": ["a", "b"] * 100, "day": range(200)}
    roles = {"weight": "w", "ignore": "note", "time": "day"}
    run = l2d.train(dataset=LOG | extra, **logs.ROLES, **roles, epochs=1)
    assert l2d.evaluate(run, dataset=logs.review_log(50, seed=1))["test"]["cases"] == 50
    assert "each row counts once" in said.text


def test_likely_typos_are_pointed_out(said):
    reviews = long_form(["case"])
    reviews["who"] = ["Anne Lee"] + [who.replace("ann", "Ann Lee") for who in reviews["who"][1:]]
    problem(CASES | {"truth": ["frauds", *LOG["truth"][1:]]}, reviews=reviews, **LONG)
    for words in ("'Anne Lee' beside 'Ann Lee'", "'frauds' beside 'fraud'", "'frauds' ×1"):
        assert words in said.text


def test_y_is_yes():
    table = scored_log(100)
    short = table | {"ann": [word[0].upper() for word in table["ann"]]}
    full, brief = (problem(each, id=None, answer="ann").answers.dense() for each in (table, short))
    np.testing.assert_array_equal(full, brief)


def test_reviews_of_one_case_with_no_id_cast_doubt_on_a_given_split(said):
    table = logs.without(long_form(CASES), "case")
    table["part"] = [["train", "train", "test"][i % 3] for i in range(len(table["truth"]))]
    run = l2d.train(dataset=table, label="truth", **LONG, split="part", epochs=1)
    assert "--id" in l2d.evaluate(run)["test"]["warnings"][0]
    l2d.predict(run, CASES)
    assert "From training: Many rows" in said.text


def test_a_score_whose_name_says_the_opposite_is_refused():
    table = scored_log(300)
    table["p_not_yes"] = 1 - table.pop("score")
    with pytest.raises(l2d.InputError, match="rename it p_no"):
        problem(table, id=None, answer="ann", model_probs="p_not_yes")


def test_a_known_id_after_the_logs_end_is_a_new_case():
    log = logs.review_log(600) | {"day": np.arange(600)}
    run = l2d.train(dataset=log, **logs.ROLES, time="day", learner="linear")
    later = l2d.evaluate(run, dataset=log | {"day": np.arange(600) + 300})
    assert later["test"]["cases"] == 600 - 300
