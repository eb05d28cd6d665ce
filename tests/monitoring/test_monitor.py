"""`l2d monitor`: quiet while nothing changes, and naming what does."""

import json

import logs
import numpy as np
import pytest
from scipy.special import expit

import l2d
from l2d.monitoring.evidence import Trials, change_in, offset_belief

TEAM = {"ann": 0.9, "<b>bob": 0.8}
ROLES = {"id": "case", "time": "day", "label": "truth", "reviewer": "who", "answer": "said"}


def log(n, seed, slips=None):
    """Half of the cases go to a random simulated reviewer. One may slip in the second half."""
    rng = np.random.default_rng(seed)
    y, who = rng.integers(2, size=n), rng.choice([*TEAM, "", ""], n)
    skill = np.array([TEAM.get(name, 0.0) for name in who])
    skill[(who == slips) & (np.arange(n) >= n / 2)] -= 0.25
    classes = np.array(["no", "yes"])
    return {
        "case": [f"{seed}-{i}" for i in range(n)],
        "day": np.arange(n) * 20 // n,
        "x": (1.5 * y + rng.normal(size=n)).round(3),
        "shop": rng.choice(["a", "b", "c"], n),
        "who": who,
        "said": np.where(who == "", "", classes[y ^ (rng.random(n) > skill)]),
        "truth": classes[y],
    }


def alarms(result):
    return {(c["kind"], c["name"]) for c in result["checks"] if c["status"] == "alarm"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    path = logs.write(folder / "log.csv", log(1500, 0))
    return l2d.train(dataset=path, **ROLES, learner="linear", runs=folder)


@pytest.mark.slow
def test_looking_often_at_a_forecast_from_few_cases_raises_few_alarms():
    rng, raised, n = np.random.default_rng(0), 0, 4000
    for _ in range(100):
        record = Trials.counted(rng.binomial(60, 0.85) / 60, 60)
        belief, forecast = offset_belief(record, 0.1), np.full(n, record.forecast[0])
        trials = Trials(np.arange(n), rng.random(n) < 0.85, forecast, np.ones(n))
        looks = (change_in(trials.between(0, stop), belief) for stop in range(200, n, 200))
        raised += any(look.evidence >= np.log(20) for look in looks)
    assert raised <= 5


def test_a_change_is_dated_and_harder_cases_are_none():
    rng, n = np.random.default_rng(0), 4000
    late, belief = np.arange(n) >= 3000, offset_belief(Trials.counted(0.8, 200), 0.1)
    odds = rng.normal(2, 1, n) - 1.5 * late
    hit = rng.random(n) < expit(odds)
    foreseen = change_in(Trials(np.arange(n), hit, expit(odds), np.ones(n)), belief)
    change = change_in(Trials(np.arange(n), hit, expit(odds + 1.5 * late), np.ones(n)), belief)
    assert foreseen.evidence < 0 < 20 < change.evidence
    assert abs(change.start - 3000) < 250
    assert change.expected - change.observed == pytest.approx(0.24, abs=0.05)


def test_an_unchanged_log_is_quiet_and_the_runs_own_cases_are_left_out(run, cli):
    ended = cli("monitor", run.path, run.config["dataset"], logs.write("b.csv", log(2000, 1)))
    assert ended.code == 0 and ended.out.startswith("No alarm:")
    assert "Left out 1,500 cases" in ended.out and "has 2,000 cases" in ended.out


def test_the_reviewer_who_slips_is_named_and_stays_text(run, cli, tmp_path):
    path = logs.write("log.csv", log(3000, 2, slips="<b>bob"))
    ended = cli("monitor", run.path, path, "--json", "--out", "page.html")
    result, page = json.loads(ended.out), (tmp_path / "page.html").read_text("utf-8")
    assert (ended.code, result["retrain"], alarms(result)) == (1, True, {("reviewer", "<b>bob")})
    assert "&lt;b&gt;bob is right less often" in page and "<b>" not in page
    assert "data:image/png" in page


def test_drift_in_columns_and_in_the_model_is_named(run):
    columns = log(2000, 3)
    columns["x"][1000:] += 1.5
    columns["shop"][1500:] = "z"
    found = alarms(l2d.monitor(run, logs.write("log.csv", columns)))
    assert found >= {("column", "x"), ("column", "shop"), ("model", "the model")}
    assert "reviewer" not in dict(found)


@pytest.mark.parametrize("recorded", [True, False])
def test_audits_that_favour_some_answers_are_weighed_back(run, recorded):
    columns = log(4000, 4)
    differs = (columns["said"] != "") & ((columns["said"] == "yes") != (columns["x"] > 0.75))
    chance = np.where(differs, 1, 0.2)
    columns["truth"][np.random.default_rng(0).random(4000) > chance] = ""
    queue = dict.fromkeys(["deferred", "prediction", "model_confidence"], [""] * 4000)
    columns |= queue | {"audit_prob": chance} if recorded else {}
    result = l2d.monitor(run, logs.write("log.csv", columns))
    seen = {
        c["name"]: c["observed"]
        for c in result["checks"]
        if c["name"] in TEAM and c["kind"] == "reviewer"
    }
    assert not result["alarm"] and seen == pytest.approx(TEAM, abs=0.04)


def test_a_sorted_log_without_times_is_no_drift(run):
    columns = logs.without(log(2000, 5), "day")
    order = np.lexsort((columns["shop"], columns["truth"]))
    columns = {name: np.array(values)[order] for name, values in columns.items()}
    assert not l2d.monitor(run, logs.write("log.csv", columns))["alarm"]


@pytest.mark.parametrize(
    ("n", "blank", "note"),
    [
        (100, ["truth"], "No case has a truth yet"),
        (100, ["said"], "No case has an answer yet"),
        (100, ["who", "said", "truth"], "No case has a truth yet"),
        (1, [], "Nothing can be judged"),
    ],
)
def test_a_young_log_says_what_cannot_be_judged(run, cli, n, blank, note):
    columns = log(n, 6) | {name: [""] * n for name in blank}
    ended = cli("monitor", run.path, logs.write("log.csv", columns))
    assert ended.code == 0 and note in ended.out


def test_a_few_answers_that_are_all_right_are_no_error(run):
    columns = log(12, 7)
    columns["said"] = np.where(columns["who"] == "", "", columns["truth"])
    assert not l2d.monitor(run, logs.write("log.csv", columns))["alarm"]


def test_bad_input_exits_with_2(run, cli):
    path = logs.write("log.csv", logs.without(log(50, 8), "x"))
    for words in ([path], ["none.csv"], [path, "--out", "a.txt"]):
        assert cli("monitor", run.path, *words).code == 2
