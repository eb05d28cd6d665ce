"""Frozen pretrained encoders for text and images, with their features cached on disk."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from l2d.core import progress
from l2d.core.errors import InputError, import_extra
from l2d.core.files import data_folder, write_whole

Encode = Callable[[list[Any]], np.ndarray]


def embed_texts(texts: Sequence[str], encoder: str, *, device: str = "auto") -> np.ndarray:
    """N×D features from a sentence-transformers model, by hub name or folder. They are cached."""
    # Texts of a similar length share a batch, so that little of it is padding.
    distinct = sorted(set(texts), key=lambda text: (len(text), text))
    position = {text: i for i, text in enumerate(distinct)}
    identity = [distinct, "with cuts"]
    encoded = _cached(distinct, identity, encoder, lambda: _text_encoder(encoder, device), 256)
    rows = [position[text] for text in texts]
    features, cut_at = encoded[rows, :-1], encoded[rows, -1]
    if cut_at.any():
        progress.log.warning(
            f"{np.count_nonzero(cut_at):,} of {len(rows):,} texts are cut to the "
            f"{int(cut_at.max()):,} tokens that {encoder} reads. If the rest matters, "
            "shorten them or choose an encoder that reads more."
        )
    return features


def embed_images(
    paths: Sequence[Path], encoder: str, *, whole: bool = True, device: str = "auto"
) -> np.ndarray:
    """N×D features from a timm model. Only one batch of images is in memory at a time.

    Without `whole`, images get the model's own centre crop and Pillow's plain conversion to RGB.
    """
    stamps = list(map(_stamp, paths))
    identity = [stamps, "whole"] if whole else [stamps]
    return _cached(
        list(paths), identity, encoder, lambda: _image_encoder(encoder, whole, device), 32
    )


def _cached(
    items: list[Any], identity: list[Any], name: str, load: Callable[[], Encode], batch: int
) -> np.ndarray:
    """`identity` must tell apart both the items and the ways of preparing them."""
    weights = [_stamp(file) for file in sorted(Path(name).rglob("*")) if file.is_file()]
    key = hashlib.sha256(json.dumps([name, weights, *identity]).encode()).hexdigest()[:32]
    path = data_folder() / "features" / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    encode, blocks = load(), []
    with progress.meter("Encoding", len(items)) as meter:
        for start in range(0, len(items), batch):
            blocks.append(encode(items[start : start + batch]))
            meter.advance(len(blocks[-1]))
            meter.show(f"{start + len(blocks[-1]):,} of {len(items):,}")
    features, content = np.concatenate(blocks, dtype=np.float32), io.BytesIO()
    np.save(content, features)
    try:
        write_whole(path, content.getvalue())
    except InputError as error:
        progress.log.warning(f"The features are not cached. {error}")
    return features


def _stamp(path: Path) -> list[object]:
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns]


@contextmanager
def _loading(name: str, setting: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The encoder {name} did not load ({cause}). Check its name and the connection to "
            f"huggingface.co, or give a folder with --set {setting}=FOLDER."
        ) from error


def _text_encoder(name: str, device_name: str) -> Encode:
    """Gives a text's features and then one more column: the length it was cut to, or else 0."""
    library = import_extra("sentence_transformers", "pretrained")
    transformers = import_extra("transformers", "pretrained")
    from l2d.models.hardware import find_device, true_fp32

    transformers.logging.disable_progress_bar()
    device = find_device(device_name)
    with _loading(name, "text_encoder"):
        model = library.SentenceTransformer(name, device=str(device), trust_remote_code=False)
    tokenizer, limit = getattr(model, "tokenizer", None), model.max_seq_length
    prompt = model.prompts.get(model.default_prompt_name) or ""

    def cut_at(texts: list[str]) -> list[int]:
        if not limit or not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
            return [0] * len(texts)  # Static word vectors take any length.
        tokens = tokenizer([prompt + text for text in texts], truncation=False, verbose=False)
        return [limit if len(ids) > limit else 0 for ids in tokens["input_ids"]]

    def encode(texts: list[str]) -> np.ndarray:
        with true_fp32(device):
            features = model.encode(texts, batch_size=64, show_progress_bar=False)
        return np.column_stack([features, np.array(cut_at(texts), np.float32)])

    return encode


def _image_encoder(name: str, whole: bool, device_name: str) -> Encode:
    timm = import_extra("timm", "pretrained")
    import torch

    from l2d.models import images
    from l2d.models.hardware import find_device, true_fp32

    device = find_device(device_name)
    source = "local-dir:" if Path(name).is_dir() else "hf-hub:" if "/" in name else ""
    with _loading(name, "image_encoder"):
        model = timm.create_model(source + name, pretrained=True)
    model.reset_classifier(0)
    model.eval().to(device)
    config = timm.data.resolve_model_data_config(model)
    read = images.read_plain
    if whole:
        _, height, width = config["input_size"]
        margin = tuple(round(255 * mean) for mean in config["mean"])
        read = partial(images.read_whole, size=(width, height), margin=margin)
        config |= {"crop_pct": 1.0, "crop_mode": "squash"}  # It has the right size already.
    transform = timm.data.create_transform(**config)

    @torch.no_grad()
    def encode(paths: list[Path]) -> np.ndarray:
        pixels = torch.stack([transform(read(path)) for path in paths])
        with true_fp32(device):
            return model(pixels.to(device)).cpu().numpy()

    return encode
