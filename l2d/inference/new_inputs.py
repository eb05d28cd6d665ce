"""New cases for a run that was trained on a data set: an array, lazy inputs, or a folder."""

import os
from pathlib import Path
from typing import Any, cast

import numpy as np

from l2d.core.errors import InputError
from l2d.core.parts import factory, loaders
from l2d.core.parts.lazy import LazyInputs, as_lazy, is_lazy
from l2d.core.settings.config import Config
from l2d.data.cases import Cases, Column
from l2d.tables.arrivals import Arrivals, read_array


def read_inputs(source: Any, shape: tuple[int, ...], config: Config) -> Arrivals:
    """Inputs of the run's `shape`. Those that have names keep them as ids."""
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        source = _from_folder(Path(source), config)
    if not is_lazy(source):
        return read_array(source, shape)
    inputs = as_lazy(source).read_by(loaders.count_for(config))
    rows, names = np.arange(len(inputs)), inputs.names
    ids = None if names is None else Column.of(np.array(names, object), sort=False)
    if not len(inputs):  # A quiet day.
        return Arrivals(Cases(rows, inputs=np.empty((0, *shape), np.uint8), ids=ids), rows)
    if inputs.shape[1:] != shape:
        raise InputError(
            f"These inputs have the shape {inputs.shape[1:]}, and the run takes {shape}. "
            "Give them the transform that its data set has for evaluation."
        )
    return Arrivals(Cases(rows, inputs=cast(np.ndarray, inputs), ids=ids), rows)


def _from_folder(folder: Path, config: Config) -> LazyInputs:
    """Only the data set knows how its inputs were prepared. Its own files need not be there."""
    dataset = config.dataset
    if isinstance(dataset, str):
        dataset = factory.recreate("dataset", dataset) if factory.is_installed(dataset) else None
    inputs = dataset and dataset.new_inputs(folder)
    if inputs is None:
        raise InputError(
            f"{folder} is a folder, and this run's data set, {config.dataset}, is no installed one "
            "that reads folders. Give an array saved with numpy.save, or in Python a torch Dataset."
        )
    return inputs
