"""Fitting the encoder of a review log's columns on its training rows."""

from dataclasses import replace

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.schema import ModelLabel, Schema
from l2d.models.drift import Profile
from l2d.models.embedding import Embedding
from l2d.models.encoder import TableEncoder
from l2d.models.features import Category, Feature, Number, Unusable
from l2d.tables import model_probs
from l2d.tables.log import Log

_MOST_PROFILED = 50_000


def fit_encoder(
    read: Log, schema: Schema, config: Config, cases: Cases, labels: np.ndarray, train: np.ndarray
) -> tuple[TableEncoder, np.ndarray]:
    """The encoder of the columns that can be used, and the embedding's features of all cases."""
    known = train[labels[train] >= 0]
    features = _fit_features(read, cases, train)
    probs = dict(read.probs)
    if len(probs) == 1:
        ((column, name),) = probs.items()
        scores = cases.numbers[column][known]
        probs[column] = model_probs.scored_class(column, name, scores, labels[known], read.classes)
    used = {each.name for each in features}
    numbers = [name for name in schema.numbers if name in used]
    categories = [name for name in schema.categories if name in used]
    schema = replace(schema, numbers=numbers, categories=categories, probs=probs)
    embedding, embedded = Embedding().under(config).fit(cases, train)
    seen = replace(cases, groups={}).take(np.sort(train)[-_MOST_PROFILED:])
    profiles = {each.name: Profile.of(each, seen) for each in features}
    mistakes = _mistakes(schema.model_label, cases, labels, known)
    _announce_columns(schema, config.has_classes)
    return TableEncoder(schema, features, embedding, read.classes, mistakes, profiles), embedded


def _fit_features(read: Log, cases: Cases, train: np.ndarray) -> list[Feature]:
    features: list[Feature] = []
    left_out = {}
    for name in read.free_columns:
        try:
            if name in cases.numbers:
                features.append(Number.fit(name, cases.numbers[name][train], len(read.table)))
            elif name in cases.texts:
                features.append(Category.fit(name, cases, train))
            elif not read.numbers.empty(name).all():
                left_out[name] = "no name"
        except Unusable as reason:
            left_out[name] = str(reason)
    if left_out:
        reasons = listing(f"{name} ({reason})" for name, reason in left_out.items())
        log.warning(f"Left out of the features: {reasons}.")
    return features


def _mistakes(
    own: ModelLabel | None, cases: Cases, labels: np.ndarray, rows: np.ndarray
) -> list[list[float]]:
    if own is None:
        return []
    counts = np.ones((len(own.classes), len(own.classes)))
    np.add.at(counts, (names.positions(cases.texts[own.label], own.classes)[rows], labels[rows]), 1)
    np.fill_diagonal(counts, 0)
    return (counts / counts.sum(1, keepdims=True)).tolist()


def _announce_columns(schema: Schema, has_model: bool) -> None:
    own = schema.model_label
    kinds = {
        "Numeric features": schema.numbers,
        "Categorical features": schema.categories,
        "Columns of your own model": [*schema.probs, own and own.label, own and own.confidence],
        "Columns for an encoder": [schema.text, schema.image],
    }
    named = {title: list(filter(None, columns)) for title, columns in kinds.items()}
    if has_model and not any(named.values()):
        raise InputError(
            "No column is left to learn from. Add feature columns, or name a column with --text, "
            "--image, --model-probs or --model-label."
        )
    for title, columns in named.items():
        if columns:
            log.info(f"{title} ({len(columns):,}): {listing(columns, 8)}.")
