"""The models of torchvision and timm as backbones."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import l2d
from l2d.training.plan import make_plan

TASK = l2d.Task(classes=["a", "b"], experts=["ann"], input_shape=(3, 32, 32))
TINY = {"dataset": "digits", "epochs": 1, "train_cases": 40, "batch_size": 20}


@pytest.fixture
def timm():
    return pytest.importorskip("timm", reason="needs the extra 'pretrained'")


def test_torchvisions_weights_get_the_images_that_they_were_trained_on(monkeypatch):
    from torchvision import models

    def no_download(*args, **kwargs):
        raise OSError("no connection")

    monkeypatch.setenv("TORCH_HOME", "torch")
    monkeypatch.setattr(torch.hub, "download_url_to_file", no_download)
    weights, original = models.SqueezeNet1_1_Weights.DEFAULT, models.squeezenet1_1().eval()
    backbone = l2d.create("backbone", "torchvision:squeezenet1_1,pretrained=true")
    with pytest.raises(
        l2d.InputError, match=r"no connection.*put https.* in torch/hub/checkpoints"
    ):
        backbone.build(TASK)
    backbone.rebuild(TASK)
    torch.save(original.state_dict(), Path("torch/hub/checkpoints", Path(weights.url).name))
    images = torch.rand(2, 3, 32, 32)
    normalised = weights.transforms(crop_size=32, resize_size=32)(images)
    features = backbone.build(TASK).eval().features(images)
    torch.testing.assert_close(features, original.features(normalised).mean((2, 3)))


@pytest.mark.parametrize("model", ["shufflenet_v2_x0_5", "googlenet"])
def test_a_torchvision_model_gives_one_tensor_of_scores_in_training(model):
    module = l2d.create("backbone", f"torchvision:{model}").build(TASK).train()
    assert module(torch.rand(2, 3, 32, 32)).shape == (2, 3)


@pytest.mark.parametrize("frozen", [True, False])
def test_a_frozen_body_keeps_its_weights_and_statistics(timm, frozen):
    start = timm.create_model("test_resnet").state_dict()
    safetensors.torch.save_file(start, "start.safetensors")
    run = l2d.train(**TINY, backbone=f"timm:test_resnet,weights=start.safetensors,frozen={frozen}")
    end = safetensors.torch.load_file(run.path / "weights.safetensors")
    for name in ("conv1.0.weight", "bn1.running_mean"):
        assert torch.equal(end[f"backbone.body.{name}"], start[name]) == frozen
    Path("start.safetensors").unlink()  # The run holds all its weights.
    assert len(l2d.predict(run, np.zeros((2, 1, 8, 8), np.uint8))["prediction"]) == 2


def test_a_pretrained_resnet_starts_from_the_published_features(timm):
    import huggingface_hub

    name = "resnet18.a1_in1k"
    try:
        file = huggingface_hub.hf_hub_download(
            f"timm/{name}", "model.safetensors", local_files_only=True
        )
    except OSError:
        pytest.skip(f"timm/{name} has not been downloaded, and tests use no network")
    original = timm.create_model(name, num_classes=0).eval()
    original.load_state_dict(safetensors.torch.load_file(file), strict=False)
    module = l2d.create("backbone", f"timm:{name}", weights=file).build(TASK).eval()
    images = torch.rand(2, 3, 32, 32)
    mean, std = (torch.tensor(original.pretrained_cfg[k]).view(3, 1, 1) for k in ("mean", "std"))
    torch.testing.assert_close(module.features(images), original((images - mean) / std))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": "torchvision:resnet19"}, "The nearest: .*resnet18"),
        ({"backbone": "torchvision:resnet18,weights=v9"}, "IMAGENET1K_V1"),
        ({"backbone": "torchvision:squeezenet1_1"}, r"8 × 8.*backbone\.size=224"),
        ({"backbone": "torchvision", "dataset": "gaussians"}, "takes images"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(settings, message):
    with pytest.raises(l2d.InputError, match=message):
        l2d.train(**TINY | settings)


def test_a_tuple_that_comes_only_in_training_gets_a_clear_message():
    class SideHead(nn.Linear):
        def forward(self, x):
            scores = super().forward(x.flatten(1))
            return (scores, scores) if self.training else scores

    class Mine(l2d.Backbone):
        def build(self, task):
            return SideHead(64, task.n_scores)

    with pytest.raises(l2d.InputError, match="returned a tuple"):
        l2d.train(**TINY, backbone=Mine())


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"dataset": "folder:x"}, ("adamw", 0.0005)),
        ({"dataset": "folder:x", "backbone.frozen": True}, ("adamw", 0.01)),
        ({"dataset": "folder:x", "backbone": "timm:resnet18,pretrained=true"}, ("adamw", 0.003)),
        ({"backbone": "timm:resnet18.tv_in1k,pretrained=true"}, ("adamw", 0.0005)),
        ({"backbone": "timm:resnet18.a1_in1k,weights=mine.safetensors"}, ("adamw", 0.003)),
        ({"backbone": "timm:resnet18,weights=mine.safetensors"}, ("adamw", 0.0005)),
        ({"backbone": "torchvision:resnet18,pretrained=true"}, ("adamw", 0.0005)),
        ({"backbone": "torchvision:resnet18,pretrained=true", "lr": 0.02}, ("sgd", 0.02)),
        ({"backbone": "torchvision:resnet18,pretrained=true", "preset": "thesis"}, ("sgd", 0.1)),
        ({"backbone": "torchvision:resnet18"}, ("sgd", 0.1)),
    ],
)
def test_pretrained_weights_bring_their_rate_unless_one_is_chosen(timm, settings, expected):
    config = make_plan({"dataset": "cifar10"} | settings).config
    assert (config.optimizer, config.lr) == expected
