"""The contract of a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from l2d.core.parts.base import Part
from l2d.core.parts.expert import Expert
from l2d.core.parts.lazy import LazyInputs, as_lazy, is_lazy


@dataclass(frozen=True, kw_only=True, eq=False)
class Data:
    """The N labelled cases that a `Dataset` loads.

    inputs: N×D features, or N×C×H×W images, best as uint8. Training standardises them.
        What does not fit in memory is a torch `Dataset`, or `LazyInputs` with transforms.
    labels, classes: N positions, and the names of the classes that they point to.
    description: one line that tells the user what was loaded.
    experts: those whose answers come with the data.
    splits: the positions of cases that the source fixes as "train", "validation", "calibration"
        or "test". Any split that it leaves out is drawn from the training cases.
    ids: N names. Cases with one id stay in one split.
    groups: columns of N values each, for metrics by group.
    weights: how many cases of the population each case stands for.
    times: N datetime64 values. The latest cases become the test set.

    >>> data = l2d.Data(inputs=np.eye(3), labels=np.array([0, 1, 1]), classes=["fine", "fraud"])
    >>> data.classes[data.labels[2]]
    'fraud'
    """

    inputs: Any
    labels: np.ndarray
    classes: Sequence[str]
    description: str = ""
    experts: Sequence[Expert] = ()
    splits: Mapping[str, np.ndarray] = field(default_factory=dict)
    ids: np.ndarray | None = None
    groups: Mapping[str, np.ndarray] = field(default_factory=dict)
    weights: np.ndarray | None = None
    times: np.ndarray | None = None

    def __post_init__(self) -> None:
        if is_lazy(self.inputs):
            object.__setattr__(self, "inputs", as_lazy(self.inputs))


class Dataset(Part):
    """The base of parts that load labelled cases.

    defaults: settings that suit the cases. Presets and flags override them.

    >>> class Signs(l2d.Dataset):
    ...     def load(self):
    ...         x = np.linspace(-1, 1, 200)[:, None]
    ...         return l2d.Data(inputs=x, labels=(x[:, 0] > 0).astype(int), classes=["-", "+"])
    """

    kind = "dataset"
    defaults: ClassVar[Mapping[str, Any]] = {}

    def load(self) -> Data:
        """The same cases at every call: a run's seed chooses only splits and answers."""
        raise NotImplementedError(f"{type(self).__name__} must define load")

    def new_inputs(self, folder: Path) -> LazyInputs | None:
        """The new cases in a folder, prepared as `load` prepares them, if it can read such."""
        return None
