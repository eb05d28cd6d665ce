import numpy as np
import pytest

import l2d

TASK = l2d.Task(classes="0123456789")
LABELS = np.arange(100_000) % 10
INPUTS = np.random.default_rng(1).normal(size=(100_000, 1))


def answers(spec, task=TASK, labels=LABELS):
    return l2d.create("expert", spec).answer(INPUTS, labels, task, np.random.default_rng(0))


def accuracy_by_class(spec):
    return np.bincount(LABELS, answers(spec) == LABELS) / 10_000


def test_topk_knows_its_classes_and_guesses_elsewhere():
    assert accuracy_by_class("topk:5") == pytest.approx([0.7] * 5 + [0.1] * 5, abs=0.015)
    wrapped = accuracy_by_class("topk:3,accuracy=1,start=8")
    assert wrapped == pytest.approx([1] + [0.1] * 7 + [1, 1], abs=0.015)
    assert np.bincount(answers("topk:5")[LABELS == 9]) / 10_000 == pytest.approx(0.1, abs=0.015)


def test_uniform_has_one_accuracy():
    assert accuracy_by_class("uniform:0.6") == pytest.approx(0.6, abs=0.015)


def test_confusion_follows_its_matrix():
    labels = LABELS % 2
    said = answers("confusion:[[9,1],[3,7]]", l2d.Task(classes="ab"), labels)
    assert np.bincount(labels, said) / 50_000 == pytest.approx([0.1, 0.7], abs=0.01)


def test_region_depends_on_the_input():
    right = answers("region:0.5,elsewhere=0.2") == LABELS
    sides = sorted(right[side].mean() for side in (INPUTS[:, 0] > 0, INPUTS[:, 0] < 0))
    assert sides == pytest.approx([0.2, 0.9], abs=0.015)


def test_a_crowd_draws_from_its_votes_and_is_silent_without_any():
    said = answers(l2d.CrowdExpert("crowd", [[3, 0, 1], [0, 0, 0]] * 50_000))
    assert np.bincount(said[::2]) / 50_000 == pytest.approx([0.75, 0, 0.25], abs=0.01)
    assert (said[1::2] == -1).all()
