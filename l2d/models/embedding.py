"""The features that frozen encoders make of a table's text and images."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from l2d.core.errors import InputError
from l2d.core.settings.config import Config
from l2d.data.cases import Cases
from l2d.models import words
from l2d.models.pretrained import ImageEncoder, TextEncoder
from l2d.models.words import Words

_MOST_UNCACHED = 1000  # No live request has more cases, so none leaves a file.
_TOLERANCE = 0.01  # Of a signature's length. Devices differ by far less, and weights by far more.


@dataclass(frozen=True)
class Embedding:
    """The encoders of a text and an image column, with their features standardised.

    whole_images: False for a format-1 run, which was trained on a crop of each image's centre.
    words: fitted where the text's encoder is that one. Its features are left as they are.
    signatures: by column, what its encoder made of a fixed input in training.
    """

    text: str | None = None
    image: str | None = None
    text_encoder: str = ""
    image_encoder: str = ""
    device: str = "auto"
    whole_images: bool = True
    mean: list[float] = field(default_factory=list)
    spread: list[float] = field(default_factory=list)
    words: Words | None = None
    signatures: dict[str, list[float]] = field(default_factory=dict)

    def under(self, config: Config) -> "Embedding":
        """With the columns and the encoders that the settings name."""
        names = ("text", "image", "text_encoder", "image_encoder", "device")
        return replace(self, **{name: getattr(config, name) for name in names})

    def fit(self, cases: Cases, train: np.ndarray) -> tuple["Embedding", np.ndarray]:
        """The embedding fitted on the rows `train`, and the `raw` features of all the cases."""
        own = self
        if self.text and self.text_encoder == words.NAME:
            own = replace(self, words=Words.fit(cases.texts[self.text].values()[train].tolist()))
        raw = own.raw(cases, cached=True)
        mean, spread = raw[train].mean(0), np.maximum(raw[train].std(0), 1e-6)
        if own.words is not None:
            mean[: own.words.width], spread[: own.words.width] = 0, 1
        signatures = {column: encoder.signature for column, encoder in own.encoders.items()}
        return replace(own, mean=mean.tolist(), spread=spread.tolist(), signatures=signatures), raw

    @cached_property
    def encoders(self) -> dict[str, TextEncoder | ImageEncoder]:
        """By column: loaded, and known to be those of training."""
        if self.text and (self.words is None) == (self.text_encoder == words.NAME):
            raise InputError(
                "The text's encoder cannot change to or from words after training. "
                "Leave text_encoder as it was."
            )
        encoders: dict[str, TextEncoder | ImageEncoder] = {}
        if self.text and self.words is None:
            encoders[self.text] = TextEncoder(self.text_encoder, self.device)
        if self.image:
            encoders[self.image] = ImageEncoder(self.image_encoder, self.device, self.whole_images)
        for column, encoder in encoders.items():
            now, then = np.array(encoder.signature), self.signatures.get(column, encoder.signature)
            allowed = _TOLERANCE * np.linalg.norm(then)
            if len(now) != len(then) or np.linalg.norm(now - then) > allowed:
                raise _other_encoder(f"{encoder.name} has other weights than in training")
        return encoders

    def raw(self, cases: Cases, cached: bool = False) -> np.ndarray:
        if not len(cases):
            return np.empty((0, len(self.mean)), np.float32)
        cached = cached or len(cases) > _MOST_UNCACHED
        blocks = [np.empty((len(cases), 0), np.float32)]
        if self.text and self.words:
            blocks.append(self.words(cases.texts[self.text].values().tolist()))
        for column, encoder in self.encoders.items():
            cells = cases.texts[column].values().tolist()
            blocks.append(encoder(cells, encoder.signature if cached else None))
        return np.hstack(blocks)

    def standardised(self, raw: np.ndarray) -> np.ndarray:
        if raw.shape[1] != len(self.mean):
            raise _other_encoder(f"gives {raw.shape[1]} features where it gave {len(self.mean)}")
        return (raw - self._scale[0]) / self._scale[1]

    @cached_property
    def _scale(self) -> np.ndarray:
        return np.array([self.mean, self.spread], np.float32)


def _other_encoder(difference: str) -> InputError:
    return InputError(
        f"The encoder {difference}. Give the one that the run was trained with, as in "
        "--set text_encoder=FOLDER, or train again."
    )
