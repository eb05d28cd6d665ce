"""The training loop: its arithmetic, its randomness, and what it does when it is stopped."""

import copy
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from marks import slow
from torch._dynamo.testing import CompileCounter

import l2d
from l2d.runs import writing
from l2d.runs.folder import RunFolder
from l2d.training.checkpoint import Checkpoint
from l2d.training.job import Job
from l2d.training.loop import Trainer
from l2d.training.plan import make_plan

IMAGES = {"backbone": "wrn:10,width=1,dropout=0.1", "train_cases": 100, "batch_size": 32}
IMAGES |= {"augment": "crop-flip", "epochs": 3, "validation": 0.02, "test": 0.02}


def trainer(hardware=None, **settings):
    job = Job(make_plan({"device": "cpu", **settings}))
    return getattr(job.fitter, "_heads", job.fitter).trainer(**hardware or {})


def weights(run):
    return (run.path / "weights.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("name", "kind", "own"),
    [
        ("sgd", torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
        ("adamw", torch.optim.AdamW, {}),
        ("adamw:amsgrad=true,eps=0.1", torch.optim.AdamW, {"amsgrad": True, "eps": 0.1}),
    ],
)
def test_the_loop_takes_the_steps_of_a_plain_pytorch_loop(name, kind, own):
    recipe = {"lr": 0.02, "weight_decay": 0.01}
    ours = trainer(dataset="gaussians:100", optimizer=name, epochs=3, batch_size=32, **recipe)
    plain, loss = copy.deepcopy(ours.network.backbone), l2d.create("surrogate", "lova")
    optimizer = kind(plain.parameters(), **recipe, **own)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 3 * 4)
    training = ours.training.inputs[:100]
    for epoch in range(3):
        ours.epoch(epoch)
        for _, labels, answers, _, cases in ours.training.shuffled(32, epoch):
            optimizer.zero_grad()
            inputs = ours.training.inputs[ours.training.rows[cases]]
            scaled = (inputs - training.mean(0)) / training.std(0, correction=0)
            loss(plain(scaled), labels, answers).mean().backward()
            optimizer.step()
            schedule.step()
    torch.testing.assert_close(ours.network.backbone.state_dict(), plain.state_dict())


def test_one_seed_gives_one_result_and_leaves_the_callers_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (l2d.train(**IMAGES, seed=seed) for seed in (1, 1, 2))
    assert weights(first) == weights(again) != weights(other)
    assert first.metrics["test"] == again.metrics["test"]
    assert first.path != again.path
    assert torch.equal(state, torch.get_rng_state())


@pytest.fixture(scope="module", params=["sgd", slow("adamw")])
def never_stopped(request, tmp_path_factory):
    """Settings, and their run. Tests must not change it."""
    settings = IMAGES | {"optimizer": request.param, "checkpoint_seconds": 0}
    settings["redraw_answers"] = True
    return settings, l2d.train(**settings, runs=tmp_path_factory.mktemp("unbroken"))


@pytest.mark.parametrize("stop", ["first step", "third epoch", "results", "damaged checkpoint"])
def test_a_stopped_run_resumes_to_the_unbroken_result(stop, never_stopped, monkeypatch):
    (settings, unbroken), epoch = never_stopped, Trainer.epoch

    def interrupt(*args):
        if stop == "results" or args[1] == (0 if stop == "first step" else 2):
            raise KeyboardInterrupt
        return epoch(*args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            *((writing, "finish") if stop == "results" else (Trainer, "epoch")), interrupt
        )
        l2d.train(**settings)
    (folder,) = Path("runs").glob("digits*")
    with pytest.raises(l2d.InputError, match="--resume"):
        l2d.load_run(folder)
    with pytest.raises(l2d.InputError, match="changed since it began: lr"):
        l2d.train(resume=folder, lr=1)
    if stop == "damaged checkpoint":
        checkpoint = folder / "checkpoint.safetensors"
        checkpoint.write_bytes(checkpoint.read_bytes()[:-9] + b"different")
    resumed = l2d.train(resume=folder)
    assert weights(resumed) == weights(unbroken)
    assert resumed.metrics["test"] == unbroken.metrics["test"]


def test_a_loss_that_turns_nan_stops_with_advice_and_keeps_the_last_good_state():
    class Fragile(l2d.Surrogate):
        steps = 0

        def forward(self, scores, labels, answers):
            self.steps += self.training
            return scores.square().sum(1) * (math.nan if self.steps > 2 else 1)

    with pytest.raises(l2d.InputError, match=r"NaN or infinite in epoch 3.*--lr"):
        l2d.train(dataset="gaussians:100", surrogate=Fragile(), batch_size=100)
    state = Checkpoint.load(next(Path("runs").glob("*/checkpoint.safetensors")))
    assert len(state.history) == 2
    assert all(tensor.isfinite().all() for tensor in state.weights.values())


def test_patience_stops_training_and_the_best_epoch_is_kept():
    run = l2d.train(dataset="gaussians:40", backbone="mlp:256", epochs=300, patience=4, lr=0.05)
    losses = [epoch["validation_loss"] for epoch in run.history]
    best = run.history[np.argmin(losses)]
    assert len(losses) == best["epoch"] + 4
    assert run.metrics["validation"]["coverage"] == pytest.approx(best["validation_coverage"])
    assert run.metrics["epoch"] == best["epoch"]


@pytest.mark.parametrize("name", [entry.name for entry in l2d.list_parts("surrogate")])
def test_an_epoch_stays_on_the_device_and_reads_nothing_back(name):
    """Meta tensors hold no values, so any read fails, and so does any mix with CPU tensors."""
    settings = IMAGES | {"backbone": "cnn:2", "train_cases": 8}
    if name == "two_stage":
        settings = {"frozen": l2d.train(**settings).path}
    ours = trainer({"device": torch.device("meta"), "bf16": False}, **settings, surrogate=name)
    assert ours.epoch(0).device.type == "meta"


def test_neither_alpha_nor_a_short_batch_recompiles(monkeypatch):
    counter, compile = CompileCounter(), torch.compile
    monkeypatch.setattr(torch, "compile", lambda net, **kw: compile(net, backend=counter, **kw))
    for alpha in (0, 1):
        ours = trainer(**IMAGES, alpha=alpha, compile=True)
        ours.epoch(0)
        ours.validate()
    assert counter.frame_count == 1


def test_augmentation_is_a_shift_and_a_mirror_of_the_cases_own_image():
    ours = trainer(**IMAGES | {"dataset": "digits:8"})
    batch = next(ours.training.shuffled(100, 0))
    unmoved = next(
        trainer(**IMAGES | {"dataset": "digits:8", "augment": "none"}).training.shuffled(100, 0)
    )
    seen = set()
    for image, source in zip(
        batch.inputs[..., 0].numpy(), unmoved.inputs[..., 0].numpy(), strict=True
    ):
        padded = np.pad(source, 1, "reflect")
        moves = [(y, x, side) for y in range(3) for x in range(3) for side in (1, -1)]
        seen.add(
            next(m for m in moves if (padded[m[0] :, m[1] :][:8, :8][:, :: m[2]] == image).all())
        )
    assert len(seen) > 14


def test_sparse_answers_reach_a_batch_as_a_dense_table():
    job = Job(
        make_plan({"dataset": "gaussians:99", "experts": ["uniform"] * 9, "answers_per_case": 2})
    )
    ours = job.fitter.trainer()
    answers = next(ours.training.in_order(99)).answers.cpu().numpy()
    assert ((answers >= 0).sum(1) == 2).all()
    assert np.array_equal(answers[answers >= 0], job.problem.answers.dense()[:99][answers >= 0])


def test_a_second_stage_leaves_the_classifier_as_it_was(tmp_path):
    first = l2d.train(backbone="cnn:8", epochs=3, experts=[], surrogate="separate", validation=0.3)
    second = l2d.train(frozen=first, experts=["topk:5,accuracy=1"], epochs=5)
    before, after = first.metrics["test"], second.metrics["test"]
    assert after["classifier_accuracy"] == before["classifier_accuracy"]
    assert after["system_accuracy"] > before["system_accuracy"]
    assert RunFolder(second).header.splits["train"] < RunFolder(first).header.splits["validation"]
    images = l2d.create("dataset", "digits").load().inputs[:300]
    labels = l2d.predict(first, images)["prediction"]
    first.path.rename(tmp_path / "elsewhere")
    assert np.array_equal(l2d.predict(second, images)["prediction"], labels)


def test_a_backbone_that_does_not_compile_trains_all_the_same(monkeypatch, said):
    def broken(graph, inputs):
        raise RuntimeError("no compiler")

    compile, settings = torch.compile, {"dataset": "gaussians:99", "epochs": 1, "batch_size": 33}
    monkeypatch.setattr(torch, "compile", lambda net, **kw: compile(net, backend=broken, **kw))
    assert weights(l2d.train(**settings, compile=True)) == weights(l2d.train(**settings))
    assert said.text.count("did not compile") == 1


def test_a_losss_own_parameters_are_seeded_and_the_callers_instance_is_not_trained():
    Path("tempered.py").write_text(
        "import l2d, torch\n"
        "class Tempered(l2d.Surrogate):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.t = torch.nn.Parameter(torch.rand(()))\n"
        "    def forward(self, scores, labels, answers):\n"
        "        return (scores - self.t).square().sum(1)\n"
    )
    instance = l2d.create("surrogate", "tempered.py:Tempered")
    for loss in ("tempered.py:Tempered", instance):
        first, again = (l2d.train(dataset="gaussians:99", epochs=1, surrogate=loss) for _ in "12")
        assert weights(first) == weights(again)
