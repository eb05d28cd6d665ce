"""Runs on other cases or terms are set apart, and never judged against each other."""

import json
from pathlib import Path

import logs
import pytest
from worlds import ROLES, reviewed

import l2d

PRICED = [{"expert": "north", "price": 0.05}, {"expert": "south", "price": 0.05}]


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    for name, seed in (("old", 0), ("new", 1)):
        reviewed(300, seed=seed).to_csv(folder / f"{name}.csv", index=False)

    def train(log="old", **settings):
        return l2d.train(dataset=folder / f"{log}.csv", **ROLES, runs=folder / "runs", **settings)

    return train


@pytest.mark.parametrize(
    ("other", "field", "cause"),
    [
        ({"log": "new"}, "dataset", "data"),
        ({"test": 0.3}, "test", "test cases"),
        ({"costs": {"fraud": {"fine": 0.2}}}, "costs", "error costs"),
        ({"roster": PRICED}, "roster", "prices"),
        ({"rule": "bayes:price=0.1"}, "rule", "prices"),
    ],
)
def test_unlike_runs_get_no_difference_and_none_is_picked(train, other, field, cause):
    runs = [train(), train(**other)]
    plain = l2d.compare(runs)
    baseline = f"{field}={plain.rows[0]['group'][field]}"
    Path("runs.csv").write_text(plain.render("runs"))
    for source in (runs, "runs.csv"):
        table = l2d.compare(source, baseline=baseline, select=field, rank="cost")
        assert [(row["block"], row["rank"]) for row in table.rows] == [(1, 1), (2, 1)]
        assert [row["difference"] for row in table.rows] == [None, None]
        assert f"differ in their {cause}," in table.note


def test_grouping_by_method_ranks_nothing_across_terms(train, cli):
    paths = [train().path, train(costs={"fraud": {"fine": 0.2}}, calibrate=True).path]
    asked = ("compare", *paths, "--by", "calibrate", "--rank", "cost")
    assert [row["rank"] for row in cli(*asked, "--format", "json").json["rows"]] == [1, 1]
    for format in ("table", "markdown", "latex"):
        out = " ".join(cli(*asked, "--format", format).out.split())
        assert "Block 2 of 2" in out and "l2d evaluate RUN" in out
    assert "block 2" in cli(*asked, "--across", "team").out


@pytest.mark.slow
def test_the_report_sets_unlike_runs_apart(train):
    page = l2d.report([train().path, train("new").path], out="page.html").read_text("utf-8")
    assert "Block 2 of 2" in page and "l2d evaluate RUN --against OLD --dataset LOG" in page


def test_other_seeds_and_capacities_are_one_block(train):
    roster = [{"expert": "north", "capacity": 5}, {"expert": "south"}]
    runs = [train(), train(seed=1), train(roster=roster)]
    table = json.loads(l2d.compare(runs, baseline="roster=none").render("json"))
    assert table["note"] is None and sum(bool(row["difference"]) for row in table["rows"]) == 1


def test_a_candidate_without_a_validation_metric_is_not_picked():
    def study(costs):
        fixed = {"dataset": "toy", "surrogate": "lova", "rule": "argmax", "seed": 0}
        columns = {name: [value] * 2 for name, value in (fixed | {"criterion": "cost"}).items()}
        return logs.write("runs.csv", columns | {"alpha": [0, 1], "validation_cost": costs})

    table = l2d.compare(study(["", 0.3]), select="alpha")
    assert table.rows[0]["group"]["alpha"] == "1" and "alpha 0" in table.warnings[0]
    with pytest.raises(l2d.InputError, match="No value of alpha has a validation cost"):
        l2d.compare(study(["", ""]), select="alpha")
