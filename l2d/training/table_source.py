"""A review log as a source of cases, with an encoder fitted on its training rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from l2d.core.digests import digest
from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.estimates import Inputs
from l2d.data.rare import without_rare_words
from l2d.data.schema import ModelLabel, Schema
from l2d.data.splits import make_splits
from l2d.data.truths import Truths, guiding_labels, is_agreement
from l2d.models.features import Feature, Number
from l2d.tables import roles, suspects
from l2d.tables.afterthoughts import leave_out_afterthoughts
from l2d.tables.columns import fit_schema
from l2d.tables.corrected import corrected_labels, marked_checks
from l2d.tables.log import Log
from l2d.tables.terms import read_terms
from l2d.training.source import Loaded, Source
from l2d.training.table_encoder import fit_encoder
from l2d.training.truths.agreement import for_agreement

_MOST_TESTED_PAIRS = 4_000_000


def table_source(config: Config, for_ensemble: bool = False) -> Source:
    """`for_ensemble`, scikit-learn is imported while DuckDB works."""
    if not config.replies and config.experts is None:
        raise InputError(
            "A table needs its experts' answers: --answer COL for each expert, or --reviewer COL "
            "with --answer COL. Add --label COL if it has the true class. If the log says only "
            "whether each was right, give --outcome PATTERN."
        )
    read = _read(config, for_ensemble)
    read.warnings += marked_checks(read)
    leave_out_afterthoughts(read)
    named = [name for name in read.free_columns if name not in read.table.unnamed]
    schema = replace(fit_schema(read.numbers, named, read.config, read.classes), probs=read.probs)
    loaded = _loaded(read, schema)
    cases, labels = loaded.cases, guiding_labels(loaded.feedback, loaded.cases.times)
    if is_agreement(Truths(loaded.feedback, loaded.audit).given):
        config = for_agreement(config)
    if labels is not loaded.feedback.labels:
        config = _with_small_tests(config, len(cases) * len(loaded.recorded))
    splits = make_splits(cases, labels, loaded.splits, config)
    if config.has_classes:
        _announce_classes(read, labels)
    train = splits["train"]
    known = train[labels[train] >= 0]
    with ThreadPoolExecutor(1) as aside:
        fingerprint = aside.submit(_fingerprint, read, cases)
        encoder, embedded = fit_encoder(read, schema, config, cases, labels, train)
        doubts = [*read.warnings, *_leaks(encoder.features, cases, labels, known)]
    loaded = replace(loaded, fingerprint=fingerprint.result())
    del read  # Its cells take more memory than the inputs that come next.
    inputs = encoder.encode(cases, embedded)
    _check_confidence(schema.model_label, inputs)
    if config.answer:
        doubts += corrected_labels(inputs, loaded.feedback, doubts)
    return Source(loaded, splits, encoder, inputs, inputs.features, doubts)


def load_table(config: Config, schema: Schema) -> Loaded:
    """A log's cases with the columns that an earlier run's encoder reads."""
    return loaded_from(Log(config), schema)


def loaded_from(read: Log, schema: Schema) -> Loaded:
    loaded = _loaded(read, schema)
    return replace(loaded, fingerprint=_fingerprint(read, loaded.cases))


def _read(config: Config, for_ensemble: bool) -> Log:
    # The import ends with this block, since two threads must not import from one package.
    with ThreadPoolExecutor(1) as aside:
        if for_ensemble:
            aside.submit(import_module, "sklearn.linear_model")
        read = Log(config)
        read.numbers.parse(read.free_columns)
    return read


def _loaded(read: Log, schema: Schema) -> Loaded:
    """With no fingerprint yet."""
    terms = read_terms(read.config, read.classes)
    others = [*read.config.ignore, *filter(None, [read.config.weight])]
    kept = [name for name in others if read.numbers.census(name).numeric_share == 1]
    return Loaded(
        cases=without_rare_words(read.cases(schema, terms, kept), terms),
        feedback=read.feedback,
        classes=tuple(read.classes),
        description=read.table.name,
        fingerprint="",
        splits=read.splits,
        terms=terms,
        recorded=read.experts,
        audit=read.audit,
    )


def _with_small_tests(config: Config, pairs: int) -> Config:
    """The summary weighs each held-out case with each expert, and a large crowd has no room for
    that. With no truths, more such cases would only sharpen a figure that is inferred."""
    scale, usual = min(_MOST_TESTED_PAIRS / (config.test * pairs), 1), Config()
    names = [
        name for name in ("test", "validation") if getattr(config, name) == getattr(usual, name)
    ]
    return config.model_copy(update={name: scale * getattr(config, name) for name in names})


def _leaks(
    features: list[Feature], cases: Cases, labels: np.ndarray, train: np.ndarray
) -> list[str]:
    doubts = []
    for feature in features:
        if isinstance(feature, Number):
            values = cases.numbers[feature.name]
        else:
            column = cases.texts[feature.name]
            values = names.positions(column, names.distinct(column, train))
        if suspects.leaks_label(values[train], labels[train]):
            doubts.append(
                f"The column {feature.name} all but gives away the label. If it is not known when "
                f"a case arrives, train again with --ignore {feature.name!r}."
            )
    return doubts


def _check_confidence(own: ModelLabel | None, inputs: Inputs) -> None:
    """Refuse a confidence that is usually under 0.5, which shows it to be one class's score."""
    if own is None or own.confidence is None or inputs.probs is None or len(own.classes) > 2:
        return
    for label, name in enumerate(own.classes):
        sure = inputs.probs[inputs.labels == label, label]
        if len(sure) >= 10 and np.mean(sure < 0.5) > 0.95:
            raise InputError(
                f"{own.confidence} is nearly always under 0.5 where {own.label} is {name!r}, so it "
                "looks like the probability of the other class. Give it to --model-probs instead."
            )


def _announce_classes(read: Log, labels: np.ndarray) -> None:
    """`labels` are the truths, or answers in their place."""
    counts = np.bincount(labels[labels >= 0], minlength=len(read.classes))
    classes = listing(f"{name} {count:,}" for name, count in zip(read.classes, counts, strict=True))
    by = "" if labels is read.feedback.labels else ", by an answer to each"
    log.info(f"{counts.sum():,} cases in {len(counts):,} classes{by}: {classes}.")
    if unlabelled := int((labels < 0).sum()):
        log.info(f"{unlabelled:,} more cases have no {'answer' if by else 'truth'}.")
    suspects.warn_of_typos("classes", read.classes, counts)
    suspects.warn_of_rare_classes(read.classes, counts)


def _fingerprint(read: Log, cases: Cases) -> str:
    """A digest, the same for any seed, of the labels, the inputs' cells and what was read."""
    config = read.config
    own_model = [config.model_label, config.model_confidence]
    others = [config.text, config.image, config.time, config.split, *own_model]
    columns = [config.label, *roles.free_columns(read.table, config), *read.probs, *others]
    named = [name for name in columns if name and name not in read.table.unnamed]
    cells = read.table.digest(named) if named else ""
    if config.image:
        cells += str([Path(path).stat().st_size for path in cases.texts[config.image].values()])
    known = read.feedback.labels >= 0
    weights = "" if cases.weights is None else cases.weights[known]
    answers = read.feedback.answers
    of_answers = (
        answers.propensity,
        answers.confidence,
        answers.score,
        answers.price,
        answers.minutes,
    )
    recorded = [each for each in (read.feedback.audit_probs, *of_answers) if each is not None]
    recorded += vars(read.audit).values() if read.audit else []
    recorded += [answers.case, answers.said] * (not known.any())
    return digest(cells, read.rows[known], read.feedback.labels[known], weights, *recorded)
