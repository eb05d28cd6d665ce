"""`l2d bench`: suites, their stored results, and the leaderboard's arithmetic."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import stats

import l2d
from l2d.benchmarks.leaderboard import leaderboard_of, verdicts_of
from l2d.benchmarks.suite import THRESHOLD, Entry, Stored, Suite

TINY = {
    "seeds": [0, 1],
    "tuning": [{"lr": 1e-6}, {"lr": 0.1}],
    "losses": ["ova"],
    "shared": {"backbone": "linear", "epochs": 3},
    "tasks": {"small": {"dataset": "gaussians:400", "expert": "topk:3,accuracy=0.9"}},
}


def write_suite(**changes):
    Path("tiny.yaml").write_text(yaml.safe_dump(TINY | changes))
    return Suite.load("tiny.yaml")


def entry(*accuracy, cases=()):
    return Entry(accuracy=accuracy, coverage=[0.5] * len(accuracy), cases=cases)


def store(suite, cases=()):
    entries = {"small": {name: entry(0.25, 0.35, cases=cases) for name in suite.baselines}}
    stored = Stored(commit="abc1234", digests={"small": suite.digest("small")}, entries=entries)
    suite.results_path.write_text(stored.model_dump_json())


@pytest.mark.slow
def test_only_the_new_loss_is_trained_and_validation_tunes_it(cli):
    store(write_suite())
    board = cli("bench", "--surrogate=softmax", "--suite=tiny.yaml", "--format=json").json
    runs = [l2d.load_run(path) for path in Path("bench-runs").glob("[!.]*")]
    assert {run.config["surrogate"] for run in runs} == {"softmax:alpha=1"}
    tried = [run for run in runs if run.config["seed"] == 0]
    chosen = min(tried, key=lambda run: run.metrics["validation"]["system_cost"]).config["lr"]
    kept = [run.metrics["test"]["system_accuracy"] for run in runs if run.config["lr"] == chosen]
    (new,) = (row for row in board["tasks"]["small"]["rows"] if row["is_new"])
    assert (len(tried), len(kept), new["tuned"]) == (2, 2, {"lr": chosen})
    assert new["accuracy"]["mean"] == pytest.approx(np.mean(kept), abs=1e-5)
    assert new["from_best"]["mean"] == pytest.approx(np.mean(kept) - 0.3, abs=1e-5)
    assert board["commit"] == "abc1234"


@pytest.mark.slow
def test_a_suite_with_no_results_trains_its_baselines_on_the_same_cases():
    write_suite(tuning=[{"lr": 0.1}])
    board = l2d.bench(suite="tiny.yaml", workers=1)
    assert (set(board.ranks), board.commit) == ({"ova", THRESHOLD}, None)
    assert "commit" not in board.render()


@pytest.mark.parametrize(
    "change",
    [
        {"seeds": [0, 2]},
        {"tuning": [{"lr": 0.1}]},
        {"shared": {"backbone": "linear", "epochs": 4}},
        {"tasks": {"small": {"dataset": "gaussians:400", "expert": "topk:4"}}},
    ],
)
def test_results_of_a_task_that_has_changed_are_refused(change):
    store(write_suite())
    write_suite(**change)
    with pytest.raises(l2d.InputError, match=r"small has other settings than at abc1234.*retrain"):
        l2d.bench(suite="tiny.yaml")


@pytest.mark.slow
def test_results_on_other_test_cases_are_refused():
    store(write_suite(tuning=[{"lr": 0.1}]), cases=["other", "cases"])
    with pytest.raises(l2d.InputError, match="small has other test cases"):
        l2d.bench("softmax", suite="tiny.yaml", workers=1)


def test_differences_are_paired_and_ties_share_a_rank():
    suite = write_suite(seeds=[0, 1, 2], losses=["ova", "asm"])
    ova, new = [0.5, 0.7, 0.9], [0.52, 0.71, 0.92]
    first = {"ova": entry(*ova), "asm": entry(0.1, 0.2, 0.3), THRESHOLD: entry(0.3, 0.2, 0.1)}
    second = {name: entry(*[i / 10] * 3) for i, name in enumerate(first)}
    entries = {"a": first | {"new": entry(*new)}, "b": second | {"new": Entry(error="No.")}}
    board = leaderboard_of(suite, entries, None)
    top = board.tasks["a"]["rows"][0]
    expected = stats.ttest_rel(new, ova).confidence_interval()
    assert top["method"] == "new"
    assert [task["best"] for task in board.tasks.values()] == ["ova", "asm"]
    assert top["from_best"]["interval"] == pytest.approx(expected)
    assert board.ranks == {"new": 1, THRESHOLD: 2.25, "ova": 2.5, "asm": 2.75}
    text = board.render()
    assert "**+1.7 ± 1.4**" in text
    assert "Not for this task: new." in text
    assert "| new | 1.0 | 1 of 2 |" in text
    assert list(verdicts_of(board)) == ["Beside the best built-in loss, new is ahead on a."]
    assert board.render("latex").count(r"\toprule") == 3
    assert json.loads(board.render("json"))["ranks"] == board.ranks


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--suite=quik"], "quick"),
        (["--surrogate=softmx"], "softmax"),
        (["--format=html"], "latex"),
        (["--workers=0"], "1 or more"),
        (["--suite=tiny.yaml"], "In the suite tiny.yaml, seeds"),
    ],
)
def test_a_mistake_is_named_before_anything_trains(cli, flags, message):
    Path("tiny.yaml").write_text(yaml.safe_dump(TINY | {"seeds": [0]}))
    ended = cli("bench", *flags)
    assert ended.code == 2
    assert message in ended.err
    assert not Path("bench-runs").exists()


def test_a_task_of_the_quick_suite_separates_the_built_in_losses():
    board, losses = l2d.bench(), Suite.load("quick").losses
    assert not Path("bench-runs").exists()
    gaps = []
    for task in board.tasks.values():
        rows = [row for row in task["rows"] if row["method"] in losses and not row["error"]]
        rows = [row["accuracy"]["interval"] for row in rows]
        gaps.append(max(low for low, _ in rows) - min(high for _, high in rows))
    assert max(gaps) > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("task", Suite.load("quick").tasks)
def test_a_stored_result_is_what_todays_code_gives(task):
    suite = Suite.load("quick")
    stored = suite.stored().entries[task]["ova"]
    run = l2d.train(**suite.settings(task, "ova") | stored.tuned, seed=suite.seeds[0])
    assert run.metrics["test"]["system_accuracy"] == pytest.approx(stored.accuracy[0], abs=0.015)


@pytest.mark.parametrize("name", ["quick", "humans", "cifar"])
def test_each_shipped_suite_loads_with_results_for_all_its_baselines_or_none(name):
    suite = Suite.load(name)
    stored = suite.stored()
    assert (stored is None) == (name == "cifar")
    for own in stored.entries.values() if stored else ():
        assert list(own) == suite.baselines
