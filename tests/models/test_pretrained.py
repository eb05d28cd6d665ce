"""Text and image columns, through tiny encoders that the tests save as folders."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
from PIL import Image

import l2d
from l2d.models import pretrained

Y = np.arange(80) % 2
LOG = {"truth": Y, "ann": np.where(np.arange(80) % 5, Y, 1 - Y)}
ROLES = {"label": "truth", "answer": "ann", "epochs": 30}


def test_text_is_encoded_once_and_learned_from(monkeypatch):
    library = pytest.importorskip("sentence_transformers", reason="needs the extra 'pretrained'")
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({"?": 0, "good": 1, "bad": 2}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    words = StaticEmbedding(tokenizer, np.eye(3, dtype=np.float32))
    library.SentenceTransformer(modules=[words]).save("encoder", create_model_card=False)
    table = LOG | {"note": [f"{['good', 'bad'][y]} {i}" for i, y in enumerate(Y)]}
    run = l2d.train(dataset=table, text="note", text_encoder="encoder", **ROLES)
    assert l2d.predict(run, {"note": ["bad one", "good one"]})["prediction"].tolist() == ["1", "0"]
    monkeypatch.setattr(pretrained, "_text_encoder", None)
    assert l2d.embed_texts(table["note"], "encoder").shape == (80, 3)


def test_images_are_read_from_paths_beside_the_table():
    timm = pytest.importorskip("timm", reason="needs the extra 'pretrained'")
    model = timm.create_model("test_resnet")
    Path("encoder").mkdir()
    safetensors.torch.save_model(model, "encoder/model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": {"input_size": [3, 32, 32]}}
    Path("encoder/config.json").write_text(json.dumps(config))
    for i, y in enumerate(Y):
        Image.new("L" if y else "RGB", (20 + i, 30), 255 if y else (i, 0, 0)).save(f"{i}.png")
    table = LOG | {"photo": [f"{i}.png" for i in range(80)]}
    run = l2d.train(dataset=table, image="photo", image_encoder="encoder", **ROLES)
    assert run.metrics["test"]["classifier_accuracy"] == 1
    Path("3.png").write_text("not a picture")
    for name, message in (("3.png", "does not open as an image"), ("x.png", "there is no image")):
        with pytest.raises(l2d.InputError, match=message):
            l2d.predict(run, {"photo": [name]})


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(l2d.InputError, match=r'pip install "\.\[pretrained\]"'):
        l2d.embed_texts(["a"], "any")
