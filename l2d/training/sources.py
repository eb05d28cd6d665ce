"""Loading a plan's cases: from a registered data set or a table, or through a frozen run."""

from dataclasses import replace

import numpy as np

from l2d.base.errors import InputError
from l2d.base.files import data_folder
from l2d.data.splits import divide, make_splits
from l2d.models.given import with_classifier
from l2d.models.hardware import find_device
from l2d.models.scorer import Scorer
from l2d.parts import factory
from l2d.parts.dataset import Data, Dataset
from l2d.runs import heldout, layout
from l2d.runs.run import Run
from l2d.training.plan import Plan
from l2d.training.problem import Source, check_data, digest

# The share of a first stage's validation cases that validates the second; the rest trains it.
_SECOND_VALIDATION = 0.25

_loaded: dict[object, tuple[Data, str]] = {}


def load_source(plan: Plan, first_stage: Run | None) -> Source:
    if first_stage is not None:
        return _second_stage(plan, first_stage)
    if plan.dataset is None:
        from l2d.tables.source import table_source

        return table_source(plan.config)
    data, fingerprint = _load(plan, plan.dataset)
    return Source(data, make_splits(data, plan.config), fingerprint)


def _load(plan: Plan, dataset: Dataset) -> tuple[Data, str]:
    """A data set that a spec names stays loaded for the next run. An instance may have changed."""
    key = (type(dataset), factory.describe(dataset), data_folder())
    if isinstance(plan.config.dataset, Dataset) or key not in _loaded:
        _loaded.clear()
        data = dataset.load()
        check_data(data, key[1])
        _loaded[key] = data, digest(data.inputs, data.labels)
    return _loaded[key]


def _second_stage(plan: Plan, first: Run) -> Source:
    """The cases that the first stage did not train on, seen through its frozen network."""
    recipe = first._header["recipe"]
    if "given" in recipe:
        raise InputError(
            f"The classifier of {first.path} was itself given. Freeze the run that trained it, "
            "or pass the same --model-probs."
        )
    if plan.dataset is None:
        from l2d.tables.source import encoded_table

        data, fingerprint = encoded_table(plan.config, recipe.get("table"))
    else:
        data, fingerprint = _load(plan, plan.dataset)
    if fingerprint != first._header["hashes"]["data"]:
        raise InputError(
            f"{first.path} was trained on other data ({first.config['dataset']}). "
            "Leave out --dataset, or give the same one."
        )
    fixed = {name: cases.rows for name, cases in heldout.evidence_of(first).splits.items()}
    if plan.config.calibration and "calibration" not in fixed:
        raise InputError(
            f"{first.path} set no calibration cases aside, and its other cases have all chosen "
            "something. Train it again with --set calibration=0.1."
        )
    unseen = np.concatenate(list(fixed.values()))
    pool = fixed.pop("validation")
    splits = divide(data, pool, {"validation": _SECOND_VALIDATION}, plan.config, fixed)
    scorer = Scorer.of(first)
    scorer.network.to(find_device(plan.config.device))
    features, probs, labels = (
        _spread(each, unseen, len(data.labels))
        for each in scorer.as_classifier(data.inputs[unseen])
    )
    seen = np.setdiff1d(np.arange(len(data.labels)), unseen)
    recipe = recipe | {"first_stage": first._digests[layout.WEIGHTS][:16]}
    source = Source(replace(data, inputs=features), splits, fingerprint, recipe, seen=seen)
    return replace(with_classifier(source, probs, labels), asked_about=data)


def _spread(values: np.ndarray, rows: np.ndarray, n: int) -> np.ndarray:
    whole = np.zeros((n, *values.shape[1:]), values.dtype)
    whole[rows] = values
    return whole
