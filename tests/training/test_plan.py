"""Which setting wins, and what is refused before any data is loaded."""

from pathlib import Path

import pytest

import l2d
from l2d.training.plan import is_table, make_plan


def test_flags_beat_the_file_which_beats_the_preset(cli):
    Path("c.yaml").write_text("dataset: gaussians:100\nlr: 5e-4\nbatch-size: 16\nepochs: 7\n")
    config = cli("train", "--preset", "table", "--config", "c.yaml", "--epochs", 1, "--json").json
    settings = [config["config"][name] for name in ("epochs", "lr", "batch_size", "surrogate")]
    assert settings == [1, 0.0005, 16, "separate"]


def test_the_thesis_preset_is_the_thesis_recipe():
    plan = make_plan({"preset": "thesis"})
    recipe = {"optimizer": "sgd", "momentum": 0.9, "nesterov": True, "weight_decay": 5e-4}
    recipe |= {"lr": 0.1, "schedule": "cosine", "batch_size": 1024, "epochs": 200, "patience": 50}
    recipe |= {"augment": "none", "validation": 0.1, "keep": "best", "dataset": "cifar10"}
    assert plan.config.model_dump(include=set(recipe)) == recipe
    assert (plan.backbone.depth, plan.backbone.width, plan.backbone.dropout) == (28, 4, 0)


@pytest.mark.parametrize(
    ("file", "flags", "alpha"),
    [
        ({"surrogate": "lova:3"}, {"alpha": 2}, 2),
        ({"alpha": 2}, {"surrogate": "lova"}, 2),
        ({"alpha": 2}, {"surrogate": "lova:3"}, 3),
        ({"surrogate": "lova", "alpha": 2}, {"surrogate": "softmax"}, 1),
    ],
)
def test_alpha_belongs_to_its_surrogate(file, flags, alpha):
    assert make_plan(file, flags).surrogate.alpha == alpha


def test_a_registered_name_beats_a_file():
    Path("digits").touch()
    assert not is_table("digits")
    assert is_table("./digits")


def test_a_data_sets_default_rule_gives_way_to_a_loss_that_cannot_feed_it():
    assert type(make_plan({"dataset": "compas", "surrogate": "ww"}).rule).__name__ == "Argmax"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"surrogate": "ww", "answers_per_case": 1, "experts": ["uniform"] * 2}, "no missing"),
        ({"surrogate": "ova:hinge", "rule": "bayes"}, "needs class probabilities"),
        ({"surrogate": "realizable", "experts": ["uniform"] * 2}, "exactly one expert"),
        ({"rule": "guarantee:0.1"}, "needs a calibration split"),
        ({"backbone": "cnn"}, "takes images"),
        ({"augment": True}, "Only images"),
        ({"label": "truth"}, "describes a table"),
    ],
)
def test_what_cannot_work_is_refused_before_training(settings, message):
    with pytest.raises(l2d.InputError, match=message):
        l2d.train(dataset="gaussians:100", **settings)
    assert not Path("runs").exists()
