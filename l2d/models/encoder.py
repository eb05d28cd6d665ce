"""Encoders: from cases to the numbers that a model takes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from l2d.core.errors import InputError
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.estimates import Inputs
from l2d.models import pretrained, words
from l2d.models.drift import Profile
from l2d.models.features import Category, Feature, Number, Numbers, Unusable
from l2d.models.words import Words
from l2d.tables.columns import ModelLabel, Schema

MAX_CELLS = 1_000_000_000


class Encoder(Protocol):
    def encode(self, cases: Cases) -> Inputs: ...


@dataclass(frozen=True)
class ArrayEncoder:
    """A registered data set's inputs are numbers already, each of this shape."""

    shape: tuple[int, ...]

    def encode(self, cases: Cases) -> Inputs:
        assert cases.inputs is not None
        return Inputs(cases.inputs)


@dataclass(frozen=True)
class Embedding:
    """The frozen encoders of a text and an image column, with their features standardised.

    `whole_images` is False for a format-1 run, which was trained on a crop of each image's centre.
    `words` is fitted where the text's encoder is that one. Its features are left as they are.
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

    def under(self, config: Config) -> "Embedding":
        """With the columns and the encoders that the settings name."""
        names = ("text", "image", "text_encoder", "image_encoder", "device")
        return replace(self, **{name: getattr(config, name) for name in names})

    def with_words(self, cases: Cases, train: np.ndarray) -> "Embedding":
        if not self.text or self.text_encoder != words.NAME:
            return self
        return replace(self, words=Words.fit(cases.texts[self.text].values()[train].tolist()))

    def fit(self, raw: np.ndarray) -> "Embedding":
        mean, spread = raw.mean(0), np.maximum(raw.std(0), 1e-6)
        if self.words is not None:
            mean[: self.words.width], spread[: self.words.width] = 0, 1
        return replace(self, mean=mean.tolist(), spread=spread.tolist())

    def raw(self, cases: Cases) -> np.ndarray:
        if not len(cases):
            return np.empty((0, len(self.mean)), np.float32)
        blocks = [np.empty((len(cases), 0), np.float32)]
        if self.text:
            texts = cases.texts[self.text].values().tolist()
            if (self.words is None) == (self.text_encoder == words.NAME):
                raise InputError(
                    "The text's encoder cannot change to or from words after training. "
                    "Leave text_encoder as it was."
                )
            blocks.append(
                self.words(texts)
                if self.words
                else pretrained.embed_texts(texts, self.text_encoder, device=self.device)
            )
        if self.image:
            paths = list(map(Path, cases.texts[self.image].values()))
            blocks.append(
                pretrained.embed_images(
                    paths, self.image_encoder, whole=self.whole_images, device=self.device
                )
            )
        return np.hstack(blocks)

    def standardised(self, raw: np.ndarray) -> np.ndarray:
        if raw.shape[1] != len(self.mean):
            raise InputError(
                f"The encoder gives {raw.shape[1]} features where it gave {len(self.mean)} in "
                "training. Use the encoder that the run was trained with."
            )
        return (raw - self._scale[0]) / self._scale[1]

    @cached_property
    def _scale(self) -> np.ndarray:
        return np.array([self.mean, self.spread], np.float32)


@dataclass(frozen=True)
class TableEncoder:
    """`probs` maps the columns of a user's own model to the classes that they score.

    `commas` says that the training file had decimal commas, and `profiles` what its columns held.
    For a model that gives only a label, `mistakes[label]` is what the truth was where that erred.
    """

    features: list[Feature]
    embedding: Embedding
    classes: Sequence[str]
    probs: dict[str, str]
    commas: bool
    model_label: ModelLabel | None = None
    mistakes: list[list[float]] = field(default_factory=list)
    profiles: dict[str, Profile] = field(default_factory=dict)

    @property
    def schema(self) -> Schema:
        """The columns that a table of new cases must have."""
        numbers = [each.name for each in self.features if isinstance(each, Number)]
        texts = [each.name for each in self.features if isinstance(each, Category)]
        texts += filter(None, [self.embedding.text])
        return Schema(numbers, texts, self.embedding.image, list(self.probs), self.model_label)

    def refitted(self, cases: Cases) -> "TableEncoder":
        """The same columns, with the categories that these cases hold."""
        features = list(self.features)
        for position, feature in enumerate(features):
            if isinstance(feature, Category):
                with suppress(Unusable):
                    features[position] = Category.fit(feature.name, cases.texts[feature.name])
        profiles = {each.name: Profile.of(each, cases) for each in features}
        return replace(self, features=features, profiles=profiles)

    def blocks(self) -> dict[str, slice]:
        """The inputs that each column becomes."""
        blocks, start = {}, 0
        for feature in self.features:
            blocks[feature.name], start = slice(start, start + feature.width), start + feature.width
        if embedded := " and ".join(filter(None, [self.embedding.text, self.embedding.image])):
            blocks[embedded] = slice(start, None)
        return blocks

    def encode(self, cases: Cases, embedded: np.ndarray | None = None) -> Inputs:
        """`embedded` is `embedding.raw(cases)`, for a caller who has it already."""
        width, numbers, categories = self._layout
        if len(cases) * width > MAX_CELLS:
            raise InputError(
                f"{len(cases):,} rows of {width:,} inputs exceed the limit of {MAX_CELLS:,} "
                "cells. Use fewer rows, or --ignore columns with many categories."
            )
        features = np.zeros((len(cases), width + len(self.embedding.mean)), np.float32)
        numbers.encode(cases, features)
        for category, block in categories:
            category.encode(cases, features[:, block])
        if self.embedding.text or self.embedding.image:
            embedded = self.embedding.raw(cases) if embedded is None else embedded
            features[:, width:] = self.embedding.standardised(embedded)
        if self.model_label is not None:
            labels = names.positions(cases.texts[self.model_label.label], self.classes)
            probs = self._class_probs(cases) if self.probs else self._spread(cases, labels)
            return Inputs(features, probs, labels)
        if not self.probs:
            return Inputs(features)
        probs = self._class_probs(cases)
        return Inputs(features, probs, probs.argmax(1))

    @cached_property
    def _layout(self) -> tuple[int, Numbers, list[tuple[Category, slice]]]:
        placed = list(zip(self.features, self.blocks().values(), strict=False))
        numbers = [(each, block.start) for each, block in placed if isinstance(each, Number)]
        return (
            sum(feature.width for feature in self.features),
            Numbers([each for each, _ in numbers], [start for _, start in numbers]),
            [(each, block) for each, block in placed if isinstance(each, Category)],
        )

    def _spread(self, cases: Cases, labels: np.ndarray) -> np.ndarray:
        """N×K from a label and its confidence. Calibration will say what those are worth."""
        assert self.model_label is not None
        column, k = self.model_label.confidence, len(self.classes)
        sure = (cases.numbers[column] if column else np.full(len(cases), 0.9))[:, None]
        return np.where(
            labels[:, None] == np.arange(k), sure, (1 - sure) * np.array(self.mistakes)[labels]
        )

    def _class_probs(self, cases: Cases) -> np.ndarray:
        """N×K. A lone column leaves the rest to the other of two classes."""
        scored = {name: cases.numbers[column] for column, name in self.probs.items()}
        rest = 1 - next(iter(scored.values()))
        return np.column_stack([scored.get(name, rest) for name in self.classes])
