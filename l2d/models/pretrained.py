"""Frozen pretrained encoders for text and images, with their features cached on disk."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from l2d.base import progress
from l2d.base.errors import InputError, import_extra
from l2d.base.files import data_folder, write_whole

Encode = Callable[[list[Any]], np.ndarray]


def embed_texts(texts: Sequence[str], encoder: str) -> np.ndarray:
    """N×D features from a sentence-transformers model, by hub name or folder. They are cached."""
    # Texts of a similar length share a batch, so that little of it is padding.
    distinct = sorted(set(texts), key=lambda text: (len(text), text))
    position = {text: i for i, text in enumerate(distinct)}
    features = _cached(distinct, distinct, encoder, _text_encoder, 256)
    return features[[position[text] for text in texts]]


def embed_images(paths: Sequence[Path], encoder: str) -> np.ndarray:
    """N×D features from a timm model. Only one batch of images is in memory at a time."""
    return _cached(list(paths), list(map(_stamp, paths)), encoder, _image_encoder, 32)


def _cached(
    items: list[Any], identity: list[Any], name: str, load: Callable[[str], Encode], batch: int
) -> np.ndarray:
    weights = [_stamp(file) for file in sorted(Path(name).rglob("*")) if file.is_file()]
    key = hashlib.sha256(json.dumps([name, weights, identity]).encode()).hexdigest()[:32]
    path = data_folder() / "features" / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    encode, blocks = load(name), []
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


def _text_encoder(name: str) -> Encode:
    library = import_extra("sentence_transformers", "pretrained")
    import_extra("transformers", "pretrained").logging.disable_progress_bar()
    with _loading(name, "text_encoder"):
        model = library.SentenceTransformer(name, trust_remote_code=False)
    return lambda texts: model.encode(texts, batch_size=64, show_progress_bar=False)


def _image_encoder(name: str) -> Encode:
    timm = import_extra("timm", "pretrained")
    import torch
    from PIL import Image, ImageOps

    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    source = "local-dir:" if Path(name).is_dir() else "hf-hub:" if "/" in name else ""
    with _loading(name, "image_encoder"):
        model = timm.create_model(source + name, pretrained=True)
    model.reset_classifier(0)
    model.eval().to(device)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def pixels(path: Path) -> torch.Tensor:
        try:
            with Image.open(path) as image:
                return transform(ImageOps.exif_transpose(image).convert("RGB"))
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(
                f"{path} does not open as an image ({error}). Replace it, or remove its row."
            ) from error

    @torch.no_grad()
    def encode(paths: list[Path]) -> np.ndarray:
        return model(torch.stack(list(map(pixels, paths))).to(device)).cpu().numpy()

    return encode
