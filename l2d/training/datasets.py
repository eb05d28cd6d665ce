"""A registered data set as a source of cases."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from l2d.core.digests import digest
from l2d.core.errors import InputError
from l2d.core.files import data_folder
from l2d.core.parts import factory
from l2d.core.parts.dataset import Data, Dataset
from l2d.core.parts.lazy import LazyInputs
from l2d.core.parts.loaders import count_for
from l2d.core.settings.config import Config
from l2d.data.cases import Cases, Column
from l2d.data.feedback import Answers, Feedback
from l2d.training.source import Loaded

_loaded: dict[object, Loaded] = {}


def load_dataset(dataset: Dataset, again: bool, config: Config) -> Loaded:
    """Load a data set, and keep it for the next run unless it is to be loaded `again`.

    A lazy one is never kept, since its files may change.
    """
    spec = factory.describe(dataset)
    key = (type(dataset), spec, data_folder())
    if again or key not in _loaded:
        _loaded.clear()
        data = dataset.load()
        check_data(data, spec)
        if isinstance(data.inputs, LazyInputs):
            inputs = data.inputs.read_by(count_for(config))
            next(inputs[:2].tensors(seed=0))  # A transform for training fails here, if it must.
            return _from_data(replace(data, inputs=inputs))
        _loaded[key] = _from_data(data)
    return _loaded[key]


def _from_data(data: Data) -> Loaded:
    n = len(data.labels)
    cases = Cases(
        rows=np.arange(n),
        inputs=data.inputs,
        groups={name: Column.of(values) for name, values in data.groups.items()},
        ids=None if data.ids is None else Column.of(data.ids, sort=False),
        weights=data.weights,
        times=data.times,
    )
    return Loaded(
        cases=cases,
        feedback=Feedback(data.labels, Answers.from_dense(np.empty((n, 0)))),
        classes=tuple(map(str, data.classes)),
        description=data.description,
        fingerprint=digest(data.inputs, data.labels),
        splits=data.splits,
        experts=data.experts,
    )


def check_data(data: Data, name: str) -> None:
    """Refuse a data set that breaks the contract."""
    n, k = len(data.labels), len(data.classes)
    held = isinstance(data.inputs, np.ndarray)
    readable = held or isinstance(data.inputs, LazyInputs)
    columns = [data.inputs, data.ids, data.weights, data.times, *data.groups.values()]
    if any(column is not None and len(column) != n for column in columns):
        fault = "its inputs, labels and other columns differ in length"
    elif not (readable and isinstance(data.labels, np.ndarray)):
        fault = "its inputs and labels must be NumPy arrays, or its inputs a torch Dataset"
    elif k < 2 or not n or data.inputs.ndim < 2:
        fault = "it needs two classes or more, and inputs with a row for each case"
    elif data.labels.dtype.kind not in "iu" or data.labels.min() < 0 or data.labels.max() >= k:
        fault = f"its labels must be integers from 0 to {k - 1}"
    elif held and data.inputs.dtype.kind == "f" and not np.isfinite(data.inputs).all():
        fault = "its inputs hold NaN or infinity"
    elif not _disjoint(data.splits.values(), n):
        fault = "its splits must be positions of cases, each in one split at most"
    else:
        return
    raise InputError(f"The data set {name} cannot be used: {fault}. Mend its load method.")


def _disjoint(splits: Iterable[np.ndarray], n: int) -> bool:
    rows = np.concatenate([[], *splits])
    return len(np.unique(rows)) == len(rows) and bool(((rows >= 0) & (rows < n)).all())
