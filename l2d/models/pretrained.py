"""Frozen pretrained encoders for text and images, with their features cached on disk."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from l2d.core import progress
from l2d.core.errors import InputError, import_extra
from l2d.core.files import data_folder, write_whole

Encode = Callable[[list[Any]], np.ndarray]

_PROBE_SIZE = 32

_SMALLER = "Use --device cpu, or a smaller encoder."


def embed_texts(texts: Sequence[str], encoder: str, *, device: str = "auto") -> np.ndarray:
    """Features of texts from a frozen sentence-transformers model. They are cached on disk.

    texts: N texts.
    encoder: the model's name on huggingface.co, or its folder.
    device: where it runs, such as `cpu` or `cuda`.

    Returns N×D features.

    >>> l2d.embed_texts(["a refund"], "intfloat/e5-small-v2").shape  # doctest: +SKIP
    (1, 384)
    """
    weights = [_stamp(file) for file in sorted(Path(encoder).rglob("*")) if file.is_file()]
    return TextEncoder(encoder, device)(texts, cache=weights)


@dataclass(eq=False)
class _Pretrained:
    """A model that is loaded on first use, and then kept."""

    name: str
    device: str
    whole: bool = True
    probe: ClassVar[Any] = None
    batch: ClassVar[int] = 32

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encode"}

    @cached_property
    def signature(self) -> list[float]:
        """The first features of a fixed input, which tell these weights from any others."""
        return self._encode([self.probe])[0, :_PROBE_SIZE].astype(float).round(5).tolist()

    @cached_property
    def _encode(self) -> Encode:
        raise NotImplementedError

    def _features(self, items: list[Any], cache: list[Any] | None) -> np.ndarray:
        """`cache` tells the items, their preparation and the weights apart. None keeps no file."""
        key = hashlib.sha256(json.dumps([self.name, cache]).encode()).hexdigest()[:32]
        path, blocks = data_folder() / "features" / f"{key}.npy", []
        if cache is not None:
            with suppress(OSError, ValueError, EOFError):
                return np.load(path)
        shown = progress.meter("Encoding", len(items))
        with nullcontext(progress.Meter()) if cache is None else shown as meter:
            for start in range(0, len(items), self.batch):
                blocks.append(self._encode(items[start : start + self.batch]))
                meter.advance(len(blocks[-1]))
                meter.show(f"{start + len(blocks[-1]):,} of {len(items):,}")
        features, content = np.concatenate(blocks, dtype=np.float32), io.BytesIO()
        if cache is not None:
            np.save(content, features)
            try:
                write_whole(path, content.getvalue())
            except InputError as error:
                progress.log.warning(f"The features are not cached. {error}")
        return features


class TextEncoder(_Pretrained):
    """A sentence-transformers model."""

    probe = "Was the parcel of 3 May refunded? The customer says that it never arrived."
    batch = 256

    def __call__(self, texts: Sequence[str], cache: list[Any] | None = None) -> np.ndarray:
        # Texts of a similar length share a batch, so that little of it is padding.
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        position = {text: i for i, text in enumerate(distinct)}
        encoded = self._features(distinct, None if cache is None else [cache, distinct])
        rows = [position[text] for text in texts]
        features, cut_at = encoded[rows, :-1], encoded[rows, -1]
        if cut_at.any():
            progress.log.warning(
                f"{np.count_nonzero(cut_at):,} of {len(rows):,} texts are cut to the "
                f"{int(cut_at.max()):,} tokens that {self.name} reads. If the rest matters, "
                "shorten them or choose an encoder that reads more."
            )
        return features

    @cached_property
    def _encode(self) -> Encode:
        return _text_encoder(self.name, self.device)


class ImageEncoder(_Pretrained):
    """A timm model. Without `whole`, images get its centre crop and Pillow's plain RGB."""

    def __call__(self, paths: Sequence[str], cache: list[Any] | None = None) -> np.ndarray:
        """Only one batch of images is in memory at a time."""
        files = list(map(Path, paths))
        return self._features(files, cache and [cache, self.whole, list(map(_stamp, files))])

    @cached_property
    def _encode(self) -> Encode:
        return _image_encoder(self.name, self.whole, self.device)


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
    from l2d.models.hardware import find_device, memory_advice, true_fp32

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
        with true_fp32(device), memory_advice(_SMALLER):
            features = model.encode(texts, batch_size=64, show_progress_bar=False)
        return np.column_stack([features, np.array(cut_at(texts), np.float32)])

    return encode


def _image_encoder(name: str, whole: bool, device_name: str) -> Encode:
    timm = import_extra("timm", "pretrained")
    import torch
    from PIL import Image

    from l2d.models import images
    from l2d.models.hardware import find_device, memory_advice, true_fp32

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
    def encode(paths: list[Path | None]) -> np.ndarray:
        probe = Image.radial_gradient("L").convert("RGB")
        pixels = torch.stack([transform(read(path) if path else probe) for path in paths])
        with true_fp32(device), memory_advice(_SMALLER):
            return model(pixels.to(device)).cpu().numpy()

    return encode
