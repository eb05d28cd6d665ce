"""Loading a plan's cases: from a registered data set or a table, or through a frozen run."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from l2d.core.errors import InputError
from l2d.core.files import files_of
from l2d.core.parts.dataset import Dataset
from l2d.data.estimates import Inputs
from l2d.data.splits import divide, make_splits
from l2d.data.truths import guiding_labels
from l2d.models.encoder import ArrayEncoder, TableEncoder
from l2d.models.scorer import FrozenEncoder
from l2d.runs.folder import RunFolder
from l2d.tables.terms import read_terms
from l2d.training.datasets import load_dataset
from l2d.training.plan import Plan
from l2d.training.source import Loaded, Source
from l2d.training.table_source import load_table, table_source
from l2d.training.truths.labelling import labelled

# The share of a first stage's validation cases that validates the second; the rest trains it.
_SECOND_VALIDATION = 0.25
# A smaller file is read at once, so a fault in it should wait for no import. A larger one needs
# the most memory while it is read, and the import would add to that.
_BYTES_TO_IMPORT_BESIDE = range(10_000_000, 200_000_000)


def load_source(plan: Plan, first_stage: RunFolder | None) -> Source:
    if first_stage is not None:
        return labelled(_second_stage(plan, first_stage), plan)
    if plan.dataset is None:
        return labelled(table_source(plan.config, _imports_ensemble_early(plan)), plan)
    loaded = _load(plan, plan.dataset)
    cases, features = loaded.cases, loaded.cases.inputs
    assert features is not None
    splits = make_splits(cases, loaded.feedback.labels, loaded.splits, plan.config)
    return Source(loaded, splits, ArrayEncoder(features.shape[1:]), Inputs(features), features)


def _imports_ensemble_early(plan: Plan) -> bool:
    config, files = plan.config, map(Path, files_of(plan.config.dataset))
    is_given = config.model_probs or config.model_label or not config.has_classes
    size = sum(each.stat().st_size for each in files if each.is_file())
    return size in _BYTES_TO_IMPORT_BESIDE and not (is_given or plan.learner.trains_network)


def _load(plan: Plan, dataset: Dataset) -> Loaded:
    # A caller's own instance may have changed since the last run.
    loaded = load_dataset(dataset, isinstance(plan.config.dataset, Dataset), plan.config)
    return replace(loaded, terms=read_terms(plan.config, loaded.classes))


def _second_stage(plan: Plan, first: RunFolder) -> Source:
    """The cases that the first stage did not train on, seen through its frozen model."""
    if first.model().scaling is not None:
        raise InputError(
            f"The classifier of {first.path} was itself given. Freeze the run that trained it, "
            "or pass the same --model-probs."
        )
    encoder = FrozenEncoder.load(first, plan.config, layer=None)
    reader, loaded = encoder.scorer.reader, None
    if plan.dataset is not None:
        loaded = _load(plan, plan.dataset)
    elif isinstance(reader, TableEncoder):
        loaded = load_table(plan.config, reader.schema)
    if loaded is None or loaded.fingerprint != first.header.hashes.data:
        raise InputError(
            f"{first.path} was trained on other data ({first.config['dataset']}). "
            "Leave out --dataset, or give the same one."
        )
    evidence, cases = first.evidence(), loaded.cases
    fixed = {"test": first.test().cases.rows}
    if evidence.calibration is not None:
        fixed["calibration"] = evidence.calibration.cases.rows
    elif plan.config.calibration:
        raise InputError(
            f"{first.path} set no calibration cases aside, and its other cases have all chosen "
            "something. Train it again with --set calibration=0.1."
        )
    pool, shares = evidence.validation.cases.rows, {"validation": _SECOND_VALIDATION}
    labels = guiding_labels(loaded.feedback, cases.times)
    splits = divide(cases, labels, pool, shares, plan.config, fixed)
    unseen = np.concatenate([pool, *fixed.values()])
    encoder = encoder.with_scoring_layer(cases.take(unseen[:2]))
    inputs = encoder.encode(cases.take(unseen))
    if encoder.network is None:  # It may have learned from these. Its stored estimates have not.
        held = [evidence.validation, first.test(), *filter(None, [evidence.calibration])]
        eta = np.concatenate([each.estimates.values for each in held])
        inputs = Inputs(inputs.features, eta, eta.argmax(1))
    elif first.config["refit"]:
        raise InputError(
            f"The network of {first.path} was refitted on all cases, so none is left to learn "
            "deferral from. Freeze a run that was trained without --refit."
        )
    inputs = _spread(inputs, unseen, len(cases))
    seen = np.setdiff1d(np.arange(len(cases)), unseen)
    expert_view = reader.encode(cases).features
    return Source(loaded, splits, encoder, inputs, expert_view, first.header.doubts, seen)


def _spread(inputs: Inputs, rows: np.ndarray, n: int) -> Inputs:
    """The inputs of some rows in their places among `n`, with zeros for the others."""
    arrays = {}
    for name in ("features", "probs", "labels"):
        values = getattr(inputs, name)
        arrays[name] = np.zeros((n, *values.shape[1:]), values.dtype)
        arrays[name][rows] = values
    return Inputs(**arrays)
