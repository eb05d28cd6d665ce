"""What a run folder holds, apart from its held-out cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from l2d.core.files import Json
from l2d.core.parts.task import Task
from l2d.data.heldout import Evidence, HeldOut

History = list[Json]


@dataclass(frozen=True)
class Hashes:
    """Digests of what a run was made from. `source` has one for each kind of part."""

    data: str
    answers: str
    test_cases: str
    test_answers: str
    first_stage: str | None
    source: dict[str, str]


@dataclass(frozen=True)
class Header:
    """What a run records of itself before it trains.

    started_in: the working folder of the time, as a path from the run's.
    terms_files: the files that the costs, the roster and the settings were read from.
    doubts: what reading the data found that casts doubt on any metric from it.
    """

    key: str
    config: Json
    started_in: str
    description: str
    splits: dict[str, int]
    task: Task
    hashes: Hashes
    hardware: Json
    versions: dict[str, str]
    terms_files: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StoredModel:
    """An encoder and a model, as JSON and bytes.

    task: what a network was built for.
    table: the encoder of a table's columns.
    shape: that of one input, for a data set of arrays.
    frozen_layer: the layer of a first stage whose inputs are the features.
    scaling: the calibration of a given classifier.
    ensemble: how its members are stacked, and the coefficients of those that are linear. The
        others are the `graphs`, in ONNX.
    shifts: how the experts' skill follows the inputs.
    prices, durations: how their prices and their review times do.
    weights: a network's, as safetensors.
    """

    task: Task | None = None
    table: Json | None = None
    shape: Sequence[int] | None = None
    frozen_layer: str | None = None
    scaling: Json | None = None
    ensemble: Json | None = None
    shifts: Json | None = None
    prices: Json | None = None
    durations: Json | None = None
    weights: bytes | None = None
    graphs: Sequence[bytes] = ()


@dataclass(frozen=True, eq=False)
class Results:
    """All that finishing a run adds to its header.

    `refit` is the evidence that goes with `model`, if that was fitted again on all the cases.
    """

    model: StoredModel
    evidence: Evidence
    test: HeldOut
    training_ids: list[str]
    history: History
    metrics: Json
    refit: Evidence | None = None
