"""From a table's free columns to the network's inputs. All is fitted on training rows alone."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.base.progress import log
from l2d.models import pretrained
from l2d.settings.config import Config
from l2d.tables import names, suspects
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table

MAX_CATEGORIES = 200
MAX_CELLS = 1_000_000_000

# A JSON object for each column: its name, its kind, and what that kind has fitted.
Feature = dict[str, Any]

_MOSTLY = 0.8
_FAR = 4  # About five standard deviations.
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}\b")


def fit_features(
    numbers: Numbers, columns: Sequence[str], train: np.ndarray, labels: np.ndarray
) -> list[Feature]:
    """Type each column by the table rows `train`, whose labels are `labels`."""
    features, left_out = [], {}
    for name in columns:
        if name in numbers.table.unnamed:
            if numbers.census(name).empty < len(numbers.table):
                left_out[name] = "no name"
            continue
        numeric = numbers.census(name).numeric_share >= _MOSTLY
        feature, values = (_fit_number if numeric else _fit_category)(numbers, name, train)
        if isinstance(feature, str):
            left_out[name] = feature
            continue
        features.append(feature | {"gives_away": suspects.gives_away(values, labels)})
    if left_out:
        reasons = listing(f"{name} ({reason})" for name, reason in left_out.items())
        log.warning(f"Left out of the features: {reasons}.")
    return features


def encode(numbers: Numbers, features: Sequence[Feature], rows: np.ndarray) -> np.ndarray:
    """The inputs of these table rows."""
    widths = [1 + f["gaps"] if f["kind"] == "number" else len(f["values"]) for f in features]
    if len(rows) * sum(widths) > MAX_CELLS:
        raise InputError(
            f"{len(rows):,} rows of {sum(widths):,} inputs exceed the limit of {MAX_CELLS:,} "
            "cells. Use fewer rows, or --ignore columns with many categories."
        )
    inputs = np.zeros((len(rows), sum(widths)), np.float32)
    for feature, start in zip(features, np.cumsum([0, *widths]), strict=False):
        name = feature["name"]
        if feature["kind"] == "number":
            values = _numbers_or_gaps(numbers, name)[rows]
            # Near the mean this is the z-score; far from it, it grows as the logarithm does.
            z = 3 * np.arcsinh((values - feature["mean"]) / feature["spread"] / 3)
            if (abs(z) > _FAR).sum() > max(4, (~np.isnan(z)).sum() / 2):
                log.warning(
                    f"Most values of {name} lie far from those of training, which were around "
                    f"{feature['mean']:.4g}. Check its units."
                )
            inputs[:, start] = np.nan_to_num(z, posinf=100, neginf=-100)
            if feature["gaps"]:
                inputs[:, start + 1] = np.isnan(values)
        else:
            position = names.positions(numbers.table.text(name), feature["values"])[rows]
            known = np.flatnonzero(position >= 0)
            inputs[known, start + position[known]] = 1
            if other := int((position == -2).sum()):
                log.info(f"{other:,} of the cells of {name} hold a category that is rare or new.")
    return inputs


def embeddings(numbers: Numbers, config: Config, rows: np.ndarray) -> np.ndarray:
    """The pretrained encoders' features for the text and the image column, where there are any."""
    table, blocks = numbers.table, [np.empty((len(rows), 0), np.float32)]
    if config.text:
        texts = table.text(config.text).values()[rows]
        blocks.append(pretrained.embed_texts(texts.tolist(), config.text_encoder))
    if config.image:
        paths = image_paths(table, config.image, rows)
        blocks.append(pretrained.embed_images(paths, config.image_encoder))
    return np.hstack(blocks)


def image_paths(table: Table, name: str, rows: np.ndarray) -> list[Path]:
    paths = [table.folder / cell for cell in table.text(name).values()[rows]]
    if lost := [i for i, path in enumerate(paths) if not path.is_file()]:
        raise InputError(
            f"{table.where(rows[lost[0]])}: there is no image {paths[lost[0]]} ({len(lost):,} "
            "missing in all). Give paths relative to the table's folder, or absolute ones."
        )
    return paths


def _fit_number(numbers: Numbers, name: str, train: np.ndarray) -> tuple[Feature | str, np.ndarray]:
    values = numbers.read(name)[train]
    known = values[~np.isnan(values)]
    gaps = len(known) < len(values)
    if not len(known) or (np.ptp(known) == 0 and not gaps):
        return "one value", values
    if len(known) >= 50 and (known % 1 == 0).all() and len(np.unique(known)) == len(values):
        if np.ptp(known) < 2 * len(numbers.table):
            return "unique per row", values
        log.warning(f"The column {name} is unique per row. If it names cases, give it to --id.")
    # One mistyped value must not squeeze all the others into a point.
    usual = known.clip(*np.quantile(known, [0.005, 0.995], method="nearest"))
    spread = float(usual.std() or known.std() or 1)
    fitted = {"mean": float(usual.mean()), "spread": spread, "gaps": gaps}
    return {"name": name, "kind": "number", **fitted}, values


def _fit_category(
    numbers: Numbers, name: str, train: np.ndarray
) -> tuple[Feature | str, np.ndarray]:
    column = numbers.table.text(name)
    values = [names.key(value) for value in names.distinct(column, train)]
    position = names.positions(column, values)[train]
    counts = np.bincount(position[position >= 0], minlength=len(values))
    if not len(values) or counts.max() == len(train):
        return "one value" if len(values) else "empty", position
    if len(values) > 12 and all(map(_DATE.match, values)):
        return "dates; give them to --time", position
    if (counts == 1).sum() > 0.9 * counts.sum():
        return "unique per row; if it is an id or free text, give it to --id or --text", position
    if numbers.census(name).numeric_share > 0.3 and len(values) > 20:
        example = column.values()[numbers.unreadable(name)[0]]
        log.warning(
            f"The column {name} mixes numbers with text such as {example!r}, so it counts as "
            "categories. Empty those cells if it is a number."
        )
    common = np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, int((counts > 1).sum()))]
    return {
        "name": name,
        "kind": "category",
        "values": [values[i] for i in sorted(common)],
    }, position


def _numbers_or_gaps(numbers: Numbers, name: str) -> np.ndarray:
    if len(bad := numbers.unreadable(name)):
        table = numbers.table
        example = f"{table.where(bad[0])} has {table.text(name).values()[bad[0]]!r}"
        if numbers.census(name).numeric_share < 0.5 and len(bad) > 2:
            raise InputError(f"{name} must hold numbers, as it did in training, but {example}.")
        log.warning(
            f"{len(bad):,} of the cells of {name} are no numbers and count as gaps: {example}."
        )
    return numbers.read(name)
