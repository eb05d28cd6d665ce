"""The schema: what each column of a case is. It is fitted in training, and only applied later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from l2d.core.errors import listing
from l2d.core.progress import log
from l2d.data import names
from l2d.data.cases import Cases, Column
from l2d.data.terms import LARGEST, Terms

Marks = Mapping[str, str]
Scale = Literal["probability", "per cent", "logarithm"]

_RANGES = {"probability": "from 0 to 1", "per cent": "in per cent", "logarithm": "as its logarithm"}


class Cells(Protocol):
    """The cells of some cases, from a file, a data frame or JSON. Paths start at `folder`."""

    folder: Path

    def __len__(self) -> int: ...

    def numbers(self, names: Sequence[str], schema: "Schema", strict: bool) -> list[np.ndarray]:
        """Columns with NaN for a missing value. With `strict`, no other text passes for one."""

    def words(self, name: str) -> Column:
        """A column as it was typed, with "" for an empty cell."""

    def refuse(self, name: str, wrong: np.ndarray, wanted: str) -> None:
        """Stop at the first case that is `wrong`, and say what is `wanted` in its cell."""


@dataclass(frozen=True)
class ModelLabel:
    """The columns with the label of a user's own model, and with its confidence in that.

    scales: how the confidence is given. It is the first of these that makes it a probability.
    least: the lowest confidence above 0 that is believed. 0.9 is seldom meant as 0.9 per cent.
    """

    label: str
    confidence: str | None
    classes: Sequence[str]
    scales: Sequence[Scale] = ("probability",)
    least: float = 0.0


@dataclass(frozen=True)
class Schema:
    """The columns that a run reads of a case, each by its role.

    numbers, categories: the features.
    text, image: the columns for a pretrained encoder.
    probs: the columns of a user's own model, each with the class that it scores.
    marks: the decimal mark that a column showed in training.
    missing: the words that stood for a missing value in a column of numbers.
    shape: that of a case which is an array, and has no columns.
    """

    numbers: Sequence[str] = ()
    categories: Sequence[str] = ()
    text: str | None = None
    image: str | None = None
    probs: Mapping[str, str] = field(default_factory=dict)
    model_label: ModelLabel | None = None
    marks: Marks = field(default_factory=dict)
    missing: Mapping[str, Sequence[str]] = field(default_factory=dict)
    shape: tuple[int, ...] | None = None

    def number_columns(self, terms: Terms) -> list[str]:
        """All that are read as numbers, under these terms."""
        own = [*self.numbers, *self.probs, getattr(self.model_label, "confidence", None)]
        return _each_once([*own, *(term.column for term in terms.on_numbers)])

    def word_columns(self, terms: Terms) -> list[str]:
        """All that are read as text, under these terms."""
        own = [*self.categories, self.text, self.image, getattr(self.model_label, "label", None)]
        return _each_once([*own, *terms.on_words.values()])

    def read(self, cells: Cells, terms: Terms, kept: Sequence[str] = ()) -> Cases:
        """The cases, under the schema's spelling of each name. `kept` are further numbers."""
        numbers = dict(zip(self.numbers, cells.numbers(self.numbers, self, False), strict=True))
        worded = filter(None, [*self.categories, self.text])
        texts = {name: cells.words(name).without(names.MISSING_WORDS) for name in worded}
        if self.probs:
            numbers |= zip(self.probs, self._probs(cells), strict=True)
        if own := self.model_label:
            labels = names.positions(cells.words(own.label), own.classes)
            cells.refuse(own.label, labels < 0, f"the model's label, one of {listing(own.classes)}")
            texts[own.label] = Column(labels, list(own.classes))
            if own.confidence:
                numbers[own.confidence] = self._confidence(cells, own.confidence, own)
        if self.image:
            texts[self.image] = _image_paths(cells, self.image)
        others = self._of_terms(cells, terms)
        if kept:
            others |= zip(kept, cells.numbers(kept, self, False), strict=True)
        if not others.keys() <= numbers.keys():
            numbers |= {n: others[n] for n in _each_once([*numbers, *others]) if n not in numbers}
        # As typed, since a roster may name the value NA.
        texts |= {heading: cells.words(column) for heading, column in terms.on_words.items()}
        return Cases(np.arange(len(cells)), numbers=numbers, texts=texts)

    def _probs(self, cells: Cells) -> np.ndarray:
        """A row for each column. Several probabilities in per cent show that by their sum."""
        columns = list(self.probs)
        probs = np.array(cells.numbers(columns, self, True))
        if len(columns) > 1:
            probs /= np.where(abs(probs.sum(0) - 100) <= 5, 100, 1)
        for name, values in zip(columns, probs, strict=True):
            wanted = "the model's probability, from 0 to 1 and with 0.5 as its threshold"
            cells.refuse(name, ~_is_probability(values), wanted)
        total = probs.sum(0)
        if len(columns) > 1 and (wrong := abs(total - 1) > 0.05).any():
            found = f"{listing(columns)} add up to {total[wrong][0]:.3g}"
            cells.refuse(columns[0], wrong, f"probabilities that add up to 1: {found}")
        return probs

    def _confidence(self, cells: Cells, name: str, own: ModelLabel) -> np.ndarray:
        (values,), words = cells.numbers([name], self, True), cells.words(name)
        has_sign = np.array(["%" in word or "％" in word for word in words.names], bool)[
            words.codes
        ]
        found = np.where(has_sign, values, np.nan)
        for scale in own.scales:
            read = values / 100 if scale == "per cent" else values
            read = np.exp(values.clip(max=1)) if scale == "logarithm" else read
            fits = _is_probability(read) & ((read == 0) | (read >= own.least))
            found = np.where(np.isnan(found) & fits, read, found)
        wanted = f"the probability of the model's label, {_RANGES[own.scales[0]]} as in training"
        cells.refuse(name, ~_is_probability(found), wanted)
        return found.clip(0, 1)

    def _of_terms(self, cells: Cells, terms: Terms) -> dict[str, np.ndarray]:
        columns = list(dict.fromkeys(term.column for term in terms.on_numbers))
        numbers = dict(zip(columns, cells.numbers(columns, self, True), strict=True))
        for amount in terms.amounts:
            value = amount.slope * numbers[amount.column] + amount.base
            if np.count_nonzero(wrong := (value < 0) | (value > LARGEST)):
                wanted = f"a number that makes {amount.spelled()} 0 or more"
                cells.refuse(amount.column, wrong, wanted)
        for name in dict.fromkeys(amount.column for amount in terms.amounts):
            if blank := np.count_nonzero(np.isnan(numbers[name])):
                log.warning(
                    f"{name} is missing in {blank:,} of {len(cells):,} cases. Their costs and "
                    f"prices go by a typical {name} from training."
                )
        return numbers


def _each_once(columns: Sequence[str | None]) -> list[str]:
    """In the first spelling of each."""
    spelled: dict[str, str] = {}
    for name in filter(None, columns):
        spelled.setdefault(names.key(name), name)
    return list(spelled.values())


def _is_probability(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values <= 1 + 1e-6)


def _image_paths(cells: Cells, name: str) -> Column:
    column = cells.words(name)
    paths = [cells.folder / cell for cell in column.names]
    lost = np.array([not path.is_file() for path in paths], bool)[column.codes]
    wanted = f"an absolute path, or one from {cells.folder.resolve()}"
    cells.refuse(name, lost, f"{wanted}: there is no image for {lost.sum():,} of the cases")
    return Column(column.codes, list(map(str, paths)))
