"""`l2d.testing` passes every built-in part, and catches parts that break their contract."""

import numpy as np
import pytest
import torch

import l2d
from l2d.testing import check_part

REAL = ("cifar10", "cifar10n", "cifar10h", "compas", "hatespeech")
SPECS = {
    "topk": "topk:5",
    "confusion": {"confusion": {"matrix": (np.eye(10) + 1).tolist()}},
    "wrn": "wrn:10,width=1",
    "budget": "budget:0.2",
    "guarantee": "guarantee:0.9",
}
BUILT_IN = [(entry.kind, entry.name) for entry in l2d.list_parts() if entry.plugin == "l2d"]


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_built_in(kind, name, request):
    if name in REAL:
        request.getfixturevalue("real_data")
    if name == "hatespeech":
        pytest.importorskip("sentence_transformers")
    check_part(kind, SPECS.get(name, name))


class Averaged(l2d.Surrogate):
    def forward(self, scores, labels, answers):
        return scores.square().mean()


class CountsSilence(l2d.Surrogate):
    takes_missing_answers = True

    def forward(self, scores, labels, answers):
        return scores.square().sum(1)


class Boastful(l2d.Surrogate):
    gives_class_probs = True
    forward = CountsSilence.forward


class Steep(l2d.Surrogate):
    def forward(self, scores, labels, answers):
        return scores.abs().sqrt().sum(1)


class Unseeded(l2d.Expert):
    def answer(self, inputs, labels, task, rng):
        return np.random.default_rng().integers(task.n_classes, size=len(labels))


class ClassesOnly(l2d.Backbone):
    def build(self, task):
        return torch.nn.Linear(task.input_shape[0], task.n_classes)


class Greedy(l2d.DeferralRule):
    def decide(self, queue):
        return l2d.Decisions(np.zeros(len(queue), int), queue.prediction)


class Shifting(l2d.Dataset):
    def load(self):
        inputs = np.random.default_rng().random((4, 2))
        return l2d.Data(inputs=inputs, labels=np.arange(4) % 2, classes="ab")


@pytest.mark.parametrize(
    ("part", "fault"),
    [
        (Averaged, "one loss for each case"),
        (CountsSilence, "-1 still counts"),
        (Boastful, "class_probs is declared"),
        (Steep, "not finite"),
        (Unseeded, "draw from rng"),
        (ClassesOnly, "n_scores"),
        (Greedy, "not available"),
        (Shifting, "two loads"),
    ],
)
def test_a_faulty_part_is_caught(part, fault):
    with pytest.raises(AssertionError, match=fault):
        check_part(part.kind, part())


def test_wrn_28_4_has_the_published_number_of_parameters():
    task = l2d.Task(classes="0123456789", experts="a", input_shape=(3, 32, 32))
    network = l2d.create("backbone", "wrn:depth=28,width=4").build(task)
    assert sum(each.numel() for each in network.parameters()) == 5_849_307
