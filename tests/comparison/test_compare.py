"""Tables over runs, against SciPy's statistics."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import logs
import numpy as np
import pytest
from scipy import stats

import l2d
from l2d.core.parts.provenance import source_hash

TINY = {"dataset": "gaussians:200", "epochs": 4, "batch_size": 32}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    trained = {
        spec: [l2d.train(**TINY, surrogate=spec, seed=seed, runs=folder) for seed in range(3)]
        for spec in ("lova:0", "lova:8", "softmax")
    }
    return folder, trained


def accuracies(some):
    return [run.metrics["test"]["system_accuracy"] for run in some]


def test_groups_intervals_and_paired_differences(runs):
    folder, trained = runs
    table = l2d.compare(folder, baseline="lova:alpha=0")
    assert table.fields == ["dataset", "surrogate", "alpha"]
    assert [row["n"] for row in table.rows] == [3, 3, 3]
    row, ours, theirs = table.rows[1], accuracies(trained["lova:8"]), accuracies(trained["lova:0"])
    interval = stats.ttest_1samp(ours, 0).confidence_interval()
    assert row["metrics"]["system_accuracy"]["interval"] == pytest.approx(interval)
    interval = stats.ttest_rel(ours, theirs).confidence_interval()
    assert row["difference"]["system_accuracy"]["interval"] == pytest.approx(interval)


def test_any_rule_is_applied_to_the_stored_cases(runs):
    folder, trained = runs
    table = l2d.compare(
        folder, rules=["bayes", "budget:0.1"], metrics=["system_accuracy", "class_ece"]
    )
    for row in table.rows[:2]:
        tests = [l2d.evaluate(run, rule=row["group"]["rule"])["test"] for run in trained["lova:0"]]
        mean = np.mean([test["system_accuracy"] for test in tests])
        assert row["metrics"]["system_accuracy"]["mean"] == pytest.approx(mean)


def figures(rows):
    """A per-run CSV from (surrogate, alpha, seed, test accuracy, validation cost, loss)."""
    names = ("surrogate", "alpha", "seed", "system_accuracy", "validation_cost", "validation_loss")
    fixed = {"dataset": "a_b & <c>|=", "rule": "argmax", "criterion": "accuracy"}
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    return logs.write("runs.csv", columns | {k: [v] * len(rows) for k, v in fixed.items()})


def test_selection_looks_at_validation_and_never_at_the_test():
    options = [(0, 0.7, 0.3, 1), (1, 0.6, 0.1, 2), (2, 0.9, 0.2, 3)]
    path = figures([("lova", a, seed, *rest) for a, *rest in options for seed in (0, 1)])
    (row,) = l2d.compare(path, select="alpha", baseline="lova:0").rows
    assert (row["group"]["alpha"], row["verdict"]) == ("1", "worse")
    assert l2d.compare(path, select="alpha:loss").rows[0]["group"]["alpha"] == "0"


def test_a_method_is_better_only_where_the_interval_says_so():
    scores = {"base": [0.5, 0.7, 0.9], "lucky": [0.7, 0.68, 0.95], "steady": [0.51, 0.711, 0.909]}
    rows = [
        (name, 1, seed, a, 0, 0) for name, each in scores.items() for seed, a in enumerate(each)
    ]
    table = l2d.compare(figures([*rows, ("thin", 1, 0, 1, 0, 0)]), baseline="base")
    verdicts = ["baseline", "no clear difference", "better", "too few seeds"]
    assert [row["verdict"] for row in table.rows] == verdicts


def test_users_text_is_escaped_in_each_format(cli):
    path = figures([("=cmd", 1, 0, 0.5, 0, 0), ("[red]x", 1, 0, 0.5, 0, 0)])
    shown = {
        f: cli("compare", path, "--format", f).out for f in ("table", "csv", "markdown", "latex")
    }
    assert "[red]x" in shown["table"]
    assert ",'=cmd," in shown["csv"]
    assert r"a\_b \& \<c\>\|=" in shown["markdown"]
    assert r"a\_b \& \textless{}c\textgreater{}\textbar{}=" in shown["latex"]
    assert "n/a" in shown["table"]


def test_the_per_run_csv_redraws_the_table(runs):
    asked = {"rules": ["argmax", "bayes"], "select": "alpha", "baseline": "softmax"}
    Path("runs.csv").write_text(l2d.compare(runs[0], rules=asked["rules"]).render("runs"))
    redrawn, direct = (l2d.compare(source, **asked) for source in ("runs.csv", runs[0]))
    assert redrawn.render("markdown") == direct.render("markdown")


def test_per_run_csvs_keep_the_parameters_that_their_runs_share():
    for k in (1, 2):
        run = l2d.train(dataset="gaussians:100", expert=f"topk:{k}", surrogate="lova:2", epochs=1)
        Path(f"{k}.csv").write_text(l2d.compare(run).render("runs"))
        (row,) = csv.DictReader(Path(f"{k}.csv").read_text().splitlines())
        assert (row["expert.k"], row["expert.accuracy"], row["alpha"]) == (str(k), "0.7", "2")
    rows = l2d.compare(["1.csv", "2.csv"]).rows
    assert [row["group"]["expert.k"] for row in rows] == ["1", "2"]


def test_damaged_and_repeated_runs_are_named_and_left_out(runs):
    first, second, third = (
        shutil.copytree(r.path, f"runs/{i}") for i, r in enumerate(runs[1]["softmax"])
    )
    shutil.copytree(first, "runs/again")
    Path(third, "weights.safetensors").write_bytes(b"")
    table = l2d.compare("runs")
    assert table.rows[0]["runs"] == [first, second]
    assert "runs/2 is damaged" in table.warnings[0]
    assert "Left out runs/again: it repeats seed 0" in table.warnings[1]


def test_other_test_cases_are_warned_of():
    for test in (0.2, 0.3):
        l2d.train(backbone="linear", epochs=1, test=test)
    assert "saw different test cases" in l2d.compare().warnings[0]


def test_a_changed_plugin_source_makes_another_group():
    source = (
        "import l2d\nclass Mine(l2d.Surrogate):\n  def forward(_, s, y, a): return {} * s[:, 0]**2"
    )
    for factor in (1, 2):
        Path("changing.py").write_text(source.format(factor))
        l2d.train(**TINY, surrogate="changing.py:Mine")
    assert l2d.compare().fields == ["dataset", "surrogate.source"]


def test_a_changed_neighbour_of_a_plugin_changes_its_source():
    digests = set()
    for factor in (1, 2):
        Path(f"v{factor}").mkdir()
        Path(f"v{factor}/scale_of_mine.py").write_text(f"SCALE = {factor}")
        Path(f"v{factor}/mine.py").write_text(
            "import l2d\nfrom scale_of_mine import SCALE\nclass Mine(l2d.Surrogate): pass"
        )
        digests.add(source_hash(type(l2d.create("surrogate", f"v{factor}/mine.py:Mine"))))
        del sys.modules["scale_of_mine"]
    assert len(digests) == 2


def test_second_stages_are_grouped_by_their_first_stages(runs):
    for spec in ("lova:0", "softmax"):
        for first in runs[1][spec][:2]:
            l2d.train(frozen=first, epochs=1)
    table = l2d.compare()
    assert "frozen.surrogate" in table.fields
    assert [row["n"] for row in table.rows] == [2, 2]


@pytest.mark.slow
def test_compare_imports_no_torch(runs):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "l2d",
        "compare",
        runs[0],
        "--format",
        "json",
    ]
    ended = subprocess.run([*command, "--rule", "budget:0.2"], capture_output=True, text=True)
    assert len(json.loads(ended.stdout)["rows"]) == 3
    assert " torch" not in ended.stderr


def test_runs_that_a_rule_refuses_share_a_warning_and_the_rest_are_named(runs):
    folder, trained = runs
    table = l2d.compare([run.path for run in trained["softmax"]])
    assert "surrogate" not in table.fields and "Surrogate: softmax." in table.render("markdown")
    assert "Surrogate:" not in l2d.compare(folder).render("markdown")
    (warning,) = l2d.compare(folder, rules=["argmax", "guarantee:0.1"]).warnings
    assert "and 7 more under guarantee" in warning
