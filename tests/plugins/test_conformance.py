"""`l2d.testing` passes every built-in part, and catches parts that break their contract."""

from pathlib import Path

import numpy as np
import pytest
import torch
from marks import slow
from PIL import Image

import l2d
from l2d.testing import check_part

# What the data folder must hold for each real data set.
REAL = {
    "cifar10": ["cifar-10-*"],
    "cifar10n": ["cifar-10-*", "cifar10n/*"],
    "cifar10h": ["cifar-10-*", "cifar10h/*"],
    "cifar100": ["cifar-100-*"],
    "compas": ["compas/*"],
    "hatespeech": ["hatespeech/*"],
}
SPECS = {
    "topk": "topk:5",
    "confusion": {"confusion": {"matrix": (np.eye(10) + 1).tolist()}},
    "wrn": "wrn:10,width=1",
    "budget": "budget:0.2",
    "guarantee": "guarantee:0.9",
    "folder": "folder:images,size=8",
    "torchvision": "torchvision:shufflenet_v2_x0_5",
    "timm": "timm:test_resnet",
}
BUILT_IN = [(entry.kind, entry.name) for entry in l2d.list_parts() if entry.plugin == "l2d"]


@pytest.mark.parametrize(
    ("kind", "name"), [slow(*part) if part == ("learner", "auto") else part for part in BUILT_IN]
)
def test_built_in(kind, name, request, monkeypatch):
    spec, task = SPECS.get(name, name), None
    if name in REAL:
        folder = request.getfixturevalue("real_data")
        if not all(any(folder.glob(pattern)) for pattern in REAL[name]):
            pytest.skip(f"L2D_DATA does not hold {name}")
    if name == "hatespeech":  # The real encoder is a download, and takes minutes.
        lengths = lambda texts, _: np.float32([[len(text)] for text in texts])  # noqa: E731
        monkeypatch.setitem(vars(l2d), "embed_texts", lengths)
    if name == "folder":
        for shade, path in enumerate(map(Path, ("a/1.png", "a/2.png", "b/1.png", "b/2.png"))):
            ("images" / path).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (9, 7), 60 * shade).save("images" / path)
    if name == "superclass":
        task = l2d.Task(classes=("fish", "trees", "apple"), experts="a", input_shape=(5,))
    if kind == "callback":
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        pytest.importorskip(name, reason="needs the extra 'track'")
    if name == "mlflow":
        spec = {"name": name, "uri": f"sqlite:///{Path('mlflow.db').resolve()}"}
    check_part(kind, spec, task=task)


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


class Remembering(l2d.Surrogate):
    """A sound loss that uses all of its step."""

    uses_step = takes_missing_answers = True

    def prepare(self, task, n_features):
        self.head = torch.nn.Linear(n_features, task.n_experts)
        self.register_buffer("visits", torch.zeros(task.n_cases))

    def forward(self, scores, labels, answers, step):
        if self.training:
            self.visits[step.index] += 1
        g, d = scores.split([step.task.n_classes, step.task.n_experts], 1)
        experts = ((d - self.head(step.features)).square() * (answers >= 0)).sum(1)
        return g.square().sum(1) / (1 + self.visits[step.index]) + experts * step.epoch


class Forgetful(Remembering):
    def prepare(self, task, n_features):
        self.head = torch.nn.Linear(n_features, task.n_experts)
        self.visits = torch.zeros(task.n_cases)


class HearsSilence(Remembering):
    def forward(self, scores, labels, answers, step):
        return scores.square().sum(1)


class Ramped(l2d.Surrogate):
    uses_step = True

    def forward(self, scores, labels, answers, step):
        return scores.square().sum(1) * ((step.epoch - 1) / (step.epochs - 1))


class Centred(l2d.Surrogate):
    uses_step = True

    def forward(self, scores, labels, answers, step):
        return scores.square().sum(1) + (step.features - step.features.mean(0)).square().sum(1)


class NoNewcomers(Remembering):
    reads_records = True

    def rescore(self, scores, features, records):
        return scores


class PerCase(l2d.Metric):
    def measure(self, outcome):
        return outcome.right


class AmongDeferred(l2d.Metric):
    def measure(self, outcome):
        deferred = outcome.decisions.expert >= 0
        return np.average(outcome.right[deferred], weights=outcome.weights[deferred])


class NeedsProbs(l2d.Metric):
    def measure(self, outcome):
        return outcome.queue.class_probs.max()


class Sorting(l2d.Metric):
    def measure(self, outcome):
        outcome.cost.sort()
        return outcome.cost[-1]


class Accumulating(l2d.Metric):
    total = 0

    def measure(self, outcome):
        self.total += outcome.right.sum()
        return self.total


class NeedsNetwork(l2d.Callback):
    def on_epoch(self, figures, network):
        network.parameters()


class Misspelt(l2d.Callback):
    def on_finish(self, metrics):
        metrics["test"]["acuracy"]


class Meddling(l2d.Callback):
    def on_epoch(self, figures, network):
        if network is not None:
            next(network.parameters()).data.zero_()


def test_a_loss_with_parameters_and_a_memory_of_its_cases_passes():
    check_part("surrogate", Remembering())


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
        (Forgetful, "keep its state in buffers"),
        (HearsSilence, "-1 still counts"),
        (Ramped, "forward raised ZeroDivisionError"),
        (Centred, "depends on other cases"),
        (NoNewcomers, "each expert with a record"),
        (PerCase, "one number"),
        (AmongDeferred, "where no case is deferred, measure raised ZeroDivisionError"),
        (NeedsProbs, "where the loss gives no probabilities"),
        (Sorting, "changes the outcome"),
        (Accumulating, "two values"),
        (NeedsNetwork, "without-network, on_epoch raised AttributeError"),
        (Misspelt, "on_finish raised KeyError"),
        (Meddling, "changes the network"),
    ],
)
def test_a_faulty_part_is_caught(part, fault):
    with pytest.raises(AssertionError, match=fault):
        check_part(part.kind, part())


def test_wrn_28_4_has_the_published_number_of_parameters():
    task = l2d.Task(classes="0123456789", experts="a", input_shape=(3, 32, 32))
    network = l2d.create("backbone", "wrn:depth=28,width=4").build(task)
    assert sum(each.numel() for each in network.parameters()) == 5_849_307
