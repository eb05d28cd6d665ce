"""What other devices need, as far as a CPU can show it."""

import os

import numpy as np
import pytest
import torch
from torch._dynamo.backends.common import aot_autograd

import l2d
from l2d.cli.main import main
from l2d.models import hardware, network
from l2d.training.job import Job
from l2d.training.plan import make_plan

IMAGES = {"dataset": "digits:8", "backbone": "wrn:10,width=1", "train_cases": 64, "epochs": 1}


def trainer(**settings):
    job = Job(make_plan(IMAGES | settings))
    return job.fitter.trainer()


@pytest.mark.skipif("L2D_TEST_GPU" in os.environ, reason="the GPU was asked for")
def test_tests_see_no_gpu(monkeypatch):
    assert not torch.cuda.is_available()
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert hardware.find_device("auto").type == "cpu"
    assert hardware.find_device("mps").type == "mps"
    monkeypatch.delenv("L2D_DEVICE")
    assert hardware.find_device("auto").type == "mps"


def test_on_mps_no_layer_sees_channels_last(monkeypatch):
    def layouts_and_loss():
        ours, seen = trainer(), set()
        for layer in ours.network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.register_forward_pre_hook(lambda _, args: seen.add(args[0].is_contiguous()))
        return seen, ours.epoch(0).item()

    usual, loss = layouts_and_loss()
    as_mps = hardware.takes_channels_last(torch.device("mps"))
    monkeypatch.setattr(network, "takes_channels_last", lambda device: as_mps)
    assert usual == {False}
    assert layouts_and_loss() == ({True}, pytest.approx(loss, rel=0.02))


def test_a_backward_pass_that_does_not_compile_trains_all_the_same(monkeypatch, said):
    def broken(graph, inputs):
        raise RuntimeError("no kernel for the gradient")

    backend = aot_autograd(fw_compiler=lambda graph, inputs: graph, bw_compiler=broken)
    compile, settings = torch.compile, {"backbone": "cnn:2", "batch_size": 31}
    monkeypatch.setattr(torch, "compile", lambda net, **kw: compile(net, backend=backend, **kw))
    failed, eager = trainer(**settings, compile=True), trainer(**settings)
    assert failed.epoch(0) == eager.epoch(0)
    torch.testing.assert_close(failed.network.state_dict(), eager.network.state_dict())
    assert said.text.count("did not compile") == 1


def test_estimates_are_true_fp32_and_the_callers_settings_return():
    ours, seen, backends = trainer(), set(), torch.backends
    inputs = ours.training.inputs[:50]
    exact = ours.network.estimate(inputs, None)
    operations = backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.matmul
    ours.network.register_forward_hook(lambda *_: seen.update(o.fp32_precision for o in operations))
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu", torch.bfloat16):
            estimates = ours.network.estimate(inputs, None)
        assert torch.get_float32_matmul_precision() == "medium"
        assert backends.cudnn.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")
    assert seen == {"ieee"}
    assert np.array_equal(estimates.scores, exact.scores)


def test_bf16_is_asked_of_the_runs_own_gpu(monkeypatch):
    cards = {"cuda:0": (7, 5), "cuda:1": (8, 0)}
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: cards[str(device)])
    assert [hardware.has_bf16(torch.device(name)) for name in cards] == [False, True]


def test_no_batch_of_images_exceeds_the_batch_size(monkeypatch):
    sizes, standardise = set(), network.Network.standardise

    def noted(self, inputs, overwrite=False):
        sizes.add(len(inputs))
        return standardise(self, inputs, overwrite)

    monkeypatch.setattr(network.Network, "standardise", noted)
    run = l2d.train(**IMAGES, batch_size=16)
    l2d.predict(run, np.zeros((100, 1, 8, 8), np.uint8))
    assert max(sizes) == 16
    assert trainer(batch_size=16).network.place(torch.device("meta")).rows_at_once == 16


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("MPS backend out of memory"),
        None,
    ],
)
def test_running_out_of_memory_gets_advice(error, monkeypatch, capsys):
    def too_large(self, inputs, overwrite=False):
        if len(inputs) > 2:
            raise error or torch.empty(2**60, dtype=torch.uint8)  # The CPU's own error.
        return standardise(self, inputs, overwrite)

    run, standardise = l2d.train(**IMAGES), network.Network.standardise
    monkeypatch.setattr(network.Network, "standardise", too_large)
    with pytest.raises(MemoryError, match="--device cpu"):
        l2d.predict(run, np.zeros((9, 1, 8, 8), np.uint8))
    with pytest.raises(SystemExit, match="2"):
        main(["train", "--batch-size", "48"])
    assert "--batch-size below 48" in capsys.readouterr().err


def test_a_wrong_default_device_is_named(monkeypatch):
    monkeypatch.setenv("L2D_DEVICE", "tpu")
    with pytest.raises(l2d.InputError, match="Unknown device 'tpu'"):
        hardware.find_device("auto")


@pytest.mark.parametrize(
    ("settings", "threads"),
    [
        ({}, 1),
        ({"dataset": "gaussians:300"}, 1),
        ({"threads": 3}, 3),
        ({"backbone": "wrn:16,width=4"}, 4),
        ({"dataset": "gaussians:300", "backbone": "mlp:1024,depth=3", "batch_size": 128}, 4),
        ({"dataset": "gaussians:300", "backbone": "linear", "batch_size": 128}, 1),
        ({"dataset": "gaussians:300", "backbone": "linear", "batch_size": 100_000}, 4),
    ],
)
def test_only_a_small_network_is_held_to_one_thread(settings, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    assert Job(make_plan(settings)).fitter.hardware["threads"] == threads
