"""The `words` encoder: a text as its commonest words, weighted by TF-IDF, and its length."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from l2d.data.rare import FEWEST

NAME = "words"

_MOST_WORDS = 1000
_MOST_READ = 50_000
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")


@dataclass(frozen=True)
class Words:
    """`usual` and `spread` standardise the length in characters, in words, and its logarithm."""

    vocabulary: Sequence[str]
    idf: Sequence[float]
    usual: Sequence[float]
    spread: Sequence[float]

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Self:
        texts = list(map(_composed, texts[:: 1 + len(texts) // _MOST_READ]))
        words = list(map(_words, texts))
        counts = Counter(word for each in words for word in dict.fromkeys(each))
        common = [(word, n) for word, n in counts.most_common(_MOST_WORDS) if n >= FEWEST]
        idf = [float(np.log((1 + len(texts)) / (1 + n)) + 1) for _, n in common]
        lengths = np.array(list(map(_lengths, texts, words)))
        spread = np.where(lengths.std(0) > 1e-9, lengths.std(0), 1)
        return cls([word for word, _ in common], idf, lengths.mean(0).tolist(), spread.tolist())

    @property
    def width(self) -> int:
        return len(self.vocabulary) + len(self.usual)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text. Its words have the length 1, and a count c weighs 1 + ln c."""
        inputs, size = np.zeros((len(texts), self.width), np.float32), len(self.vocabulary)
        for row, text in zip(inputs, map(_composed, texts), strict=True):
            words = _words(text)
            counts = Counter(self._places[word] for word in words if word in self._places)
            row[list(counts)] = 1 + np.log(list(counts.values()))
            row[size:] = _lengths(text, words)
        weights = inputs[:, :size]
        weights *= self._idf
        weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-12)
        inputs[:, size:] = (inputs[:, size:] - self.usual) / self.spread
        return inputs

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.vocabulary)}

    @cached_property
    def _idf(self) -> np.ndarray:
        return np.array(self.idf, np.float32)


def _composed(text: str) -> str:
    """Text in NFC with plain line ends, so that no accent ends a word or line end counts twice."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n"))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _lengths(text: str, words: Sequence[str]) -> tuple[float, float, float]:
    return len(text), len(words), float(np.log1p(len(text)))
