"""Text and image columns, through tiny encoders that the tests save as folders."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

import l2d
from l2d.models import images, pretrained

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
    cached = list(l2d.data_folder().glob("features/*"))
    monkeypatch.setattr(pretrained, "write_whole", None)
    l2d.train(dataset=table, text="note", text_encoder="encoder", **ROLES, seed=1)
    assert len(cached) == 1


def test_texts_that_are_cut_are_counted_from_the_cache_too(monkeypatch, said):
    library = pytest.importorskip("sentence_transformers", reason="needs the extra 'pretrained'")
    from transformers import BertConfig, BertModel, BertTokenizer

    vocabulary = {word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a"])}
    BertTokenizer(vocabulary, model_max_length=8).save_pretrained("encoder")
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=9, intermediate_size=4, **sizes)).save_pretrained("encoder")
    l2d.embed_texts(["a " * 6], "encoder")
    assert "cut" not in said.text
    texts = ["a " * 7, "a", "a " * 7, "a " * 6, "a " * 50]
    features = l2d.embed_texts(texts, "encoder", device="cpu")
    direct = library.SentenceTransformer("encoder").encode(texts)
    np.testing.assert_allclose(features, direct, atol=1e-5)
    monkeypatch.setattr(pretrained, "_text_encoder", None)
    assert np.array_equal(l2d.embed_texts(texts, "encoder"), features)
    assert said.text.count("3 of 5 texts are cut to the 8 tokens") == 2


@pytest.fixture
def image_model():
    """Also saved in the folder `encoder`."""
    timm = pytest.importorskip("timm", reason="needs the extra 'pretrained'")
    model = timm.create_model("test_resnet")
    Path("encoder").mkdir()
    safetensors.torch.save_model(model, "encoder/model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": {"input_size": [3, 32, 32]}}
    Path("encoder/config.json").write_text(json.dumps(config))
    return timm.create_model("local-dir:encoder", pretrained=True).eval()


def test_images_are_read_from_paths_beside_the_table(image_model):
    for i, y in enumerate(Y):
        Image.new("L" if y else "RGB", (20 + i, 30), 255 if y else (i, 0, 0)).save(f"{i}.png")
    table = LOG | {"photo": [f"{i}.png" for i in range(80)]}
    run = l2d.train(dataset=table, image="photo", image_encoder="encoder", **ROLES)
    assert run.metrics["test"]["classifier_accuracy"] == 1
    Path("3.png").write_text("not a picture")
    for name, message in (("3.png", "does not open as an image"), ("x.png", "there is no image")):
        with pytest.raises(l2d.InputError, match=message):
            l2d.predict(run, {"photo": [name]})


def test_a_run_loads_its_encoder_once_and_refuses_other_weights(image_model, monkeypatch):
    for i, y in enumerate(Y):
        Image.new("L", (20, 30), 200 * int(y) + i % 50).save(f"{i}.png")
    table = LOG | {"photo": [f"{i}.png" for i in range(80)]}
    run = l2d.train(dataset=table, image="photo", image_encoder="encoder", **ROLES)
    load, loads, files = pretrained._image_encoder, [], list(l2d.data_folder().rglob("*"))
    monkeypatch.setattr(pretrained, "_image_encoder", lambda *how: loads.append(how) or load(*how))
    router = l2d.Router(run)
    decided = [router.decide({"id": i, "photo": f"{i}.png"}) for i in range(3)]
    assert len(loads) == 1 and list(l2d.data_folder().rglob("*")) == files
    Path("0.png").unlink()
    assert router.answer(0, run.experts[0], run.classes[0])["prediction"] == run.classes[0]

    Path("encoder").rename("moved")
    with_moved = l2d.Router(run, image_encoder="moved").decide({"id": 1, "photo": "1.png"})
    assert with_moved == decided[1]
    other = {
        name: each.flip(0) if each.ndim else each for name, each in image_model.state_dict().items()
    }
    safetensors.torch.save_file(other, "moved/model.safetensors")
    with pytest.raises(l2d.InputError, match="other weights than in training"):
        l2d.predict(run, {"photo": ["1.png"]}, image_encoder="moved")


def test_a_turned_jpeg_with_a_mistyped_tag_is_upright():
    def entry(tag, kind, count, value):
        return struct.pack("<HHI4s", tag, kind, count, value)

    # The orientation, and the horizontal resolution as text where a fraction belongs.
    entries = entry(0x0112, 3, 1, b"\6\0\0\0") + entry(0x011A, 2, 3, b"72\0\0")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    Image.new("RGB", (30, 20)).save("turned.jpg", exif=exif)
    assert l2d.read_image("turned.jpg").size == (20, 30)


def test_the_edges_count_unless_the_centre_crop_is_asked_for(image_model):
    import timm

    pixels = np.zeros((40, 120, 3), np.uint8)
    Image.fromarray(pixels).save("plain.png")
    pixels[:, :15] = 255
    Image.fromarray(pixels).save("marked.png")
    paths = [Path("plain.png"), Path("marked.png")]
    cropped = pretrained.ImageEncoder("encoder", "cpu", whole=False)(paths)
    whole = pretrained.ImageEncoder("encoder", "cpu")(paths)
    assert not np.allclose(*whole)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(image_model))
    image_model.reset_classifier(0)
    with torch.no_grad():
        timms = image_model(torch.stack([transform(Image.open(paths[0]))] * 2))
    assert np.array_equal(cropped, timms)
    with pytest.raises(l2d.InputError, match="There is no device cuda:99"):
        pretrained.ImageEncoder("encoder", "cuda:99")(paths[:1])


SHAPE = np.zeros((32, 32), bool)
SHAPE[4:20, 8:14] = True


def seen(image, name="image.png", **options):
    image.save(name, **options)
    return np.asarray(images.read_whole(Path(name), (32, 32), (1, 2, 3))).astype(int)


def contrast(pixels):
    """How much lighter the shape is than the rest."""
    return np.median(pixels[SHAPE]) - np.median(pixels[~SHAPE])


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(("ink", "lighter_by"), [(0, -255), (128, -127), (255, 255)])
def test_a_shape_drawn_in_transparency_shows(mode, ink, lighter_by):
    if mode == "P":
        image = Image.fromarray(SHAPE.astype(np.uint8))
        image.putpalette([ink] * 6)
        image.info["transparency"] = 0
    else:
        image = Image.new(mode, (32, 32), (ink,) * len(mode))
        image.putalpha(Image.fromarray(SHAPE))
    assert contrast(seen(image)) == lighter_by


def test_dark_and_light_shapes_show_side_by_side():
    pixels = np.zeros((32, 32, 4), np.uint8)
    pixels[:8], pixels[-8:] = (0, 0, 0, 255), 255
    assert seen(Image.fromarray(pixels))[[0, 16, 31], 0, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize(
    ("dtype", "ground", "shape", "stray"),
    [
        ("<u2", 1000, 26_500, 1000),
        ("<u2", 30_000, 30_010, 65_535),
        (">u2", 1000, 1100, 0),
        ("i4", -1000, 40, -1000),
        ("f4", 0.5, 0.501, np.nan),
        ("f4", -3e-9, 1e-9, np.inf),
        ("f4", 10, 200, 1e30),
    ],
)
def test_a_scan_shows_whatever_its_range_and_stray_pixels(dtype, ground, shape, stray):
    values = np.where(SHAPE, shape, ground).astype(dtype)
    values[0, 0] = stray
    assert contrast(seen(Image.fromarray(values), "scan.tiff")) >= 85


@pytest.mark.parametrize("levels", [np.arange(1024).reshape(32, 32) // 8, np.full((32, 32), 200)])
def test_a_picture_looks_the_same_in_8_bits_16_bits_and_floats(levels):
    for values in (levels.astype("u1"), (257 * levels).astype("u2"), (levels / 255).astype("f4")):
        assert np.array_equal(seen(Image.fromarray(values), "scan.tiff")[..., 0], levels)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_an_image_is_upright_and_keeps_its_proportions(dtype):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be shown turned clockwise.
    upright = (SHAPE[:, 8:24] * np.iinfo(dtype).max).astype(dtype)
    pixels = seen(Image.fromarray(np.rot90(upright)), exif=exif)
    assert np.array_equal(pixels[:, 8:24, 0], 255 * SHAPE[:, 8:24])
    assert (pixels[:, :8] == (1, 2, 3)).all()


def test_a_thin_strip_is_not_lost():
    assert seen(Image.new("1", (5000, 2), 1))[15].min() == 255


def test_the_module_loads_no_torch():
    code = "import sys, l2d.models.pretrained; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(l2d.InputError, match=r'pip install "\.\[pretrained\]"'):
        l2d.embed_texts(["a"], "any")
