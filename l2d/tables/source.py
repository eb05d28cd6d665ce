"""A log as a source of training cases, and new tables as inputs by the recipe that this stores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.base.progress import log
from l2d.data.splits import make_splits
from l2d.models.given import with_classifier
from l2d.parts.dataset import Data
from l2d.settings.config import Config
from l2d.tables import features, model_probs, suspects
from l2d.tables.log import Log
from l2d.tables.numbers import Numbers
from l2d.training.problem import Source, digest

Recipe = dict[str, Any]


def table_source(config: Config) -> Source:
    if not config.answer and config.experts is None:
        raise InputError(
            "A table needs its experts' answers: --label COL for the true class, and --answer COL "
            "for each expert or --reviewer COL with --answer COL."
        )
    read = Log(config)
    data, numbers = read.data, read.numbers
    splits = make_splits(data, config)
    train = splits["train"]
    rows, labels = read.rows[train], data.labels[train]
    counts = np.bincount(data.labels, minlength=len(data.classes))
    classes = listing(f"{name} {count:,}" for name, count in zip(data.classes, counts, strict=True))
    log.info(f"{len(data.labels):,} cases in {len(counts):,} classes: {classes}.")
    suspects.warn_of_typos("classes", data.classes, counts)
    suspects.warn_of_rare_classes(data.classes, counts)
    recipe: Recipe = {"features": features.fit_features(numbers, read.free_columns, rows, labels)}
    recipe["probs"] = {
        column: model_probs.scored_class(numbers, column, name, rows, labels, data.classes)
        if len(read.probs) == 1
        else name
        for column, name in read.probs.items()
    }
    numeric = [feature["name"] for feature in recipe["features"] if feature["kind"] == "number"]
    recipe["commas"] = numbers.saw_commas(numeric)
    recipe["warnings"] = read.warnings + [
        f"The column {feature['name']} all but gives away the label. If it is not known when a "
        f"case arrives, train again with --ignore {feature['name']!r}."
        for feature in recipe["features"]
        if feature["gives_away"]
    ]
    embedded = features.embeddings(numbers, config, read.rows)
    recipe["embedding"] = {
        "mean": embedded[train].mean(0).tolist(),
        "spread": np.maximum(embedded[train].std(0), 1e-6).tolist(),
    }
    _announce(recipe, config)
    inputs, probs = _inputs(numbers, recipe, read.rows, data.classes, embedded)
    source = Source(
        replace(data, inputs=inputs), splits, _fingerprint(read), {"table": recipe}, True
    )
    return source if probs is None else with_classifier(source, probs, probs.argmax(1))


def encoded_table(config: Config, recipe: Recipe | None) -> tuple[Data, str]:
    """A log's cases with the inputs that an earlier run's recipe gives, and their fingerprint."""
    read = Log(config)
    if recipe is None:
        return read.data, _fingerprint(read)
    inputs, _ = table_inputs(read.numbers, recipe, config, read.rows, read.classes)
    return replace(read.data, inputs=inputs), _fingerprint(read)


def table_inputs(
    numbers: Numbers, recipe: Recipe, config: Config, rows: np.ndarray, classes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The features of these table rows, and the user's own model's probabilities if it has any."""
    return _inputs(numbers, recipe, rows, classes, features.embeddings(numbers, config, rows))


def _inputs(
    numbers: Numbers, recipe: Recipe, rows: np.ndarray, classes: Sequence[str], embedded: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    inputs = features.encode(numbers, recipe["features"], rows)
    mean, spread = (np.array(recipe["embedding"][name], np.float32) for name in ("mean", "spread"))
    if embedded.shape[1] != len(mean):
        raise InputError(
            f"The encoder gives {embedded.shape[1]} features where it gave {len(mean)} in "
            "training. Use the encoder that the run was trained with."
        )
    if len(mean):
        inputs = np.hstack([inputs, (embedded - mean) / spread])
    if not recipe["probs"]:
        return inputs, None
    return inputs, model_probs.class_probs(numbers, recipe["probs"], classes, rows)


def needed_columns(recipe: Recipe, config: Config) -> list[str]:
    """The columns that a table of new cases must have."""
    encoded = filter(None, [config.text, config.image])
    return [*(feature["name"] for feature in recipe["features"]), *recipe["probs"], *encoded]


def _announce(recipe: Recipe, config: Config) -> None:
    kinds = {
        f"{word} features": [f["name"] for f in recipe["features"] if f["kind"] == kind]
        for kind, word in (("number", "numeric"), ("category", "categorical"))
    }
    kinds["columns of the model's probabilities"] = list(recipe["probs"])
    kinds["columns for a pretrained encoder"] = list(filter(None, [config.text, config.image]))
    if not any(kinds.values()):
        raise InputError(
            "No column is left to learn from. Add feature columns, or name a column with --text, "
            "--image or --model-probs."
        )
    for title, columns in kinds.items():
        if columns:
            log.info(f"{title.capitalize()} ({len(columns):,}): {listing(columns, 8)}.")


def _fingerprint(read: Log) -> str:
    """A digest, the same for any seed, of labels, weights and the cells that make inputs."""
    config, data = read.config, read.data
    columns = [
        *read.free_columns,
        *read.probs,
        config.text,
        config.image,
        config.time,
        config.split,
    ]
    named = [name for name in columns if name and name not in read.table.unnamed]
    cells = read.table.digest([config.label or "", *named])
    if config.image:
        paths = features.image_paths(read.table, config.image, read.rows)
        cells += str([path.stat().st_size for path in paths])
    return digest(cells, read.rows, data.labels, "" if data.weights is None else data.weights)
