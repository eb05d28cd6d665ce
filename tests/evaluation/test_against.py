"""A run beside its predecessor, and a run that repeats one."""

import numpy as np
import pandas as pd
import pytest
import worlds
from worlds import ROLES

import l2d

COSTS = {"fraud": {"fine": 5}, "fine": {"fraud": 2}}


@pytest.fixture
def old():
    """Trained when north was the better. South is now."""
    return l2d.train(dataset=worlds.reviewed(skill=(0.9, 0.6)), **ROLES, costs=COSTS, runs="old")


def week(seed, n=1500):
    return worlds.reviewed(n, seed=seed, skill=(0.6, 0.9))


def test_the_difference_is_paired_on_the_same_cases_and_terms(old, cli):
    new, later = l2d.train(dataset=week(1)[::-1], **ROLES, rule="bayes"), week(2, 3000)
    pd.concat([week(1).set_index("case").drop(new.cases["case"]).reset_index(), later]).to_csv(
        "log.csv", index=False
    )
    ours = l2d.evaluate(new, dataset="log.csv", against=old, costs=COSTS)["test"]
    theirs = l2d.evaluate(old, dataset=later)["test"]["forecast"]
    other = ours["against"]
    assert ours["forecast"]["cases"] == 3000
    assert other["cost"] == pytest.approx(theirs["cost"], rel=0.03)
    assert other["cost_gain"] == pytest.approx(other["cost"] - ours["forecast"]["cost"])
    assert other["better"] and 0 < other["cost_interval"][0] < other["cost_gain"]
    shown = cli("evaluate", old.path, "--against", new.path, "--dataset", "log.csv").out
    assert "This run costs more than the other." in " ".join(shown.split())


def test_a_run_does_not_differ_from_itself(old):
    other = l2d.evaluate(old, dataset=week(1), against=old)["test"]["against"]
    assert (other["differ"], other["cost_gain"], other["cost_interval"]) == (0, 0, [0, 0])


def test_runs_with_other_teams_and_columns_are_compared(old):
    def renamed(log):
        return log.assign(who=log.who.replace({"north": "east"}), size=np.sqrt(log.amount))

    new, later = l2d.train(dataset=renamed(week(1)), **ROLES), renamed(week(2))
    other = l2d.evaluate(new, dataset=later, against=old, roster={"south": None})["test"]["against"]
    alone = l2d.evaluate(old, dataset=later, roster={"south": None}, costs={"fraud": {"fine": 1}})
    assert other["accuracy"] == pytest.approx(alone["test"]["forecast"]["accuracy"], abs=0.01)


def test_what_cannot_be_compared_is_refused(old):
    with pytest.raises(l2d.InputError, match="Give that log with --dataset"):
        l2d.evaluate(old, against=old)
    with pytest.raises(l2d.InputError, match="learned from every case"):
        learned = worlds.reviewed().set_index("case").drop(old.cases["case"]).reset_index()
        l2d.evaluate(old, dataset=learned, against=old)
    three = l2d.train(dataset=worlds.reviewed(classes=list("abc")), **ROLES)
    with pytest.raises(l2d.InputError, match="has the classes a, b"):
        l2d.evaluate(old, dataset=week(1), against=three)


def test_a_run_as_the_config_brings_its_roles_terms_and_features(old, said):
    log = week(1)
    stray = {"gender": np.resize(["f", "m"], 1500), "leak": log.truth}
    new = l2d.train(config=old, dataset=log.assign(**stray))
    assert new.config["costs"] == old.config["costs"] and new.config["features"] == ["amount"]
    assert "Not among the features, and ignored: gender, leak." in said.text
    assert l2d.predict(new, log[["amount"]])["deferred"].any()
    assert list(l2d.evaluate(new, group="gender")["test"]["groups"]) == ["f", "m"]
    assert l2d.train(config=new, dataset=log, epochs=1).config["surrogate"]
    with pytest.raises(l2d.InputError, match="has no column 'amount'"):
        l2d.train(config=old, dataset=log.rename(columns={"amount": "sum"}))


def test_a_run_is_repeated_from_its_own_files(cli):
    week(1).assign(note="x").to_csv("log.csv", index=False)
    first = l2d.train(dataset="log.csv", **ROLES, ignore="note", runs="first")
    again = cli("train", "--config", "first", "--json").json
    assert again["test"]["forecast"] == first.metrics["test"]["forecast"]
    network = l2d.train(dataset="gaussians:200", expert="topk:3", epochs=1, runs="network")
    assert l2d.train(config=network).metrics["test"] == network.metrics["test"]
