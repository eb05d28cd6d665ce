"""Encoders: from cases to the numbers that a model takes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from l2d.core.errors import InputError
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.estimates import Inputs
from l2d.data.schema import Schema
from l2d.models.drift import Profile
from l2d.models.embedding import Embedding
from l2d.models.features import Category, Feature, Number, Numbers, Unusable

MAX_CELLS = 1_000_000_000


class Encoder(Protocol):
    def encode(self, cases: Cases) -> Inputs: ...


@dataclass(frozen=True)
class ArrayEncoder:
    """A registered data set's inputs are numbers already, each of this shape."""

    shape: tuple[int, ...]

    @property
    def schema(self) -> Schema:
        return Schema(shape=self.shape)

    def encode(self, cases: Cases) -> Inputs:
        assert cases.inputs is not None
        return Inputs(cases.inputs)


@dataclass(frozen=True)
class TableEncoder:
    """From the columns that `schema` reads to a model's inputs.

    mistakes: for a model that gives only a label, what the truth was where each label erred.
    profiles: what each feature held in training.
    """

    schema: Schema
    features: list[Feature]
    embedding: Embedding
    classes: Sequence[str]
    mistakes: list[list[float]]
    profiles: dict[str, Profile]

    def refitted(self, cases: Cases) -> "TableEncoder":
        """The same columns, with the categories that these cases hold."""
        features = list(self.features)
        for position, feature in enumerate(features):
            if isinstance(feature, Category):
                with suppress(Unusable):
                    features[position] = Category.fit(feature.name, cases, np.arange(len(cases)))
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
        if self.schema.model_label is not None:
            labels = names.positions(cases.texts[self.schema.model_label.label], self.classes)
            probs = self._class_probs(cases) if self.schema.probs else self._spread(cases, labels)
            return Inputs(features, probs, labels)
        if not self.schema.probs:
            return Inputs(features)
        probs = self._class_probs(cases)
        return Inputs(features, probs, probs.argmax(1))

    @cached_property
    def _layout(self) -> tuple[int, Numbers, list[tuple[Category, slice]]]:
        placed = list(zip(self.features, self.blocks().values(), strict=False))
        numbers = [(each, block.start) for each, block in placed if isinstance(each, Number)]
        categories = [(each, block) for each, block in placed if isinstance(each, Category)]
        together = Numbers([each for each, _ in numbers], [start for _, start in numbers])
        return sum(feature.width for feature in self.features), together, categories

    def _spread(self, cases: Cases, labels: np.ndarray) -> np.ndarray:
        """N×K from a label and its confidence. Calibration will say what those are worth."""
        assert self.schema.model_label is not None
        column, k = self.schema.model_label.confidence, len(self.classes)
        sure = (cases.numbers[column] if column else np.full(len(cases), 0.9))[:, None]
        rest = (1 - sure) * np.array(self.mistakes)[labels]
        return np.where(labels[:, None] == np.arange(k), sure, rest)

    def _class_probs(self, cases: Cases) -> np.ndarray:
        """N×K. A lone column leaves the rest to the other of two classes."""
        scored = {name: cases.numbers[column] for column, name in self.schema.probs.items()}
        rest = 1 - next(iter(scored.values()))
        return np.column_stack([scored.get(name, rest) for name in self.classes])
