"""From cases to estimates: an encoder and a model, as a run folder stores them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pydantic

from l2d.core.parts import factory
from l2d.core.settings.config import Config
from l2d.data.cases import Cases
from l2d.data.estimates import Inputs
from l2d.data.heldout import Evidence
from l2d.data.schema import Schema
from l2d.models.durations import DURATIONS
from l2d.models.encoder import ArrayEncoder, Encoder, TableEncoder
from l2d.models.ensemble import Ensemble, flat
from l2d.models.given import GivenModel, NoModel
from l2d.models.model import Model
from l2d.models.prices import PRICES
from l2d.models.scaling import ClassScaling, softmax
from l2d.models.shifts import SHIFTS, ShiftedModel
from l2d.runs.folder import RunFolder
from l2d.runs.stored import StoredModel

if TYPE_CHECKING:
    from l2d.models.network_model import NetworkModel

_TABLE_ENCODER = pydantic.TypeAdapter(TableEncoder)


@dataclass(frozen=True, eq=False)
class Scorer:
    encoder: Encoder
    model: Model

    @classmethod
    def load(cls, run: RunFolder, config: Config) -> "Scorer":
        """`config` is the run's own, with whatever the caller may change of it."""
        stored, encoder = run.model(), None
        if first_stage := run.first_stage():
            encoder = FrozenEncoder.load(first_stage, config, stored.frozen_layer)
        return cls(encoder or _load_encoder(stored, config), _load_model(stored, config))

    @property
    def reader(self) -> ArrayEncoder | TableEncoder:
        """The encoder that new cases meet first."""
        encoder = self.encoder
        if isinstance(encoder, FrozenEncoder):
            return encoder.scorer.reader
        return cast(ArrayEncoder | TableEncoder, encoder)

    def inputs(self, cases: Cases, evidence: Evidence) -> Inputs:
        """What the model is given of these cases, and of the team as it is now."""
        return self.lifted(self.reader.encode(cases), evidence)

    def lifted(self, read: Inputs, evidence: Evidence) -> Inputs:
        """The same from the reader's inputs, which pass through any first stage."""
        inputs = self.encoder.above(read) if isinstance(self.encoder, FrozenEncoder) else read
        return replace(inputs, records=evidence.counts[:, :, :-1])

    def stored(self) -> StoredModel:
        stored, encoder = self.model.stored(), self.encoder
        if isinstance(encoder, FrozenEncoder):
            return replace(stored, frozen_layer=encoder.layer)
        if isinstance(encoder, TableEncoder):
            return replace(stored, table=_TABLE_ENCODER.dump_python(encoder))
        return replace(stored, shape=cast(ArrayEncoder, encoder).shape)


def schema_of(run: RunFolder) -> Schema:
    """What a run reads of a case, with no model loaded."""
    first = run.first_stage()
    return schema_of(first) if first else _load_encoder(run.model(), run.settings).schema


@dataclass(frozen=True, eq=False)
class FrozenEncoder:
    """A first stage as the encoder of a second: what goes into `layer`, and its classifier.

    It runs in evaluation mode, so BatchNorm is as frozen as the weights. `layer` is None for a
    format-1 second stage, which took the linear layer that was registered last. A first stage that
    is no network has no layers, and passes on its own inputs.
    """

    scorer: Scorer
    layer: str | None
    labels_by_score: bool

    @classmethod
    def load(cls, first_stage: RunFolder, config: Config, layer: str | None) -> "FrozenEncoder":
        own = first_stage.settings
        here = config.model_dump(include={"device", "text_encoder", "image_encoder"})
        if own.surrogate is not None and not factory.is_installed(own.surrogate):
            here["surrogate"] = None  # Its class scores are calibrated anew, which needs no code.
        scorer = Scorer.load(first_stage, own.model_copy(update=here))
        return cls(scorer, layer, own.rule == "argmax")

    @property
    def network(self) -> "NetworkModel | None":
        model = self.scorer.model
        model = model.model if isinstance(model, ShiftedModel) else model
        return None if isinstance(model, Ensemble) else cast("NetworkModel", model)

    def with_scoring_layer(self, cases: Cases) -> "FrozenEncoder":
        """This encoder with `layer` found, by following these cases through the network."""
        if (network := self.network) is None:
            return self
        return replace(self, layer=network.scoring_layer(self.scorer.encoder.encode(cases)))

    def encode(self, cases: Cases) -> Inputs:
        return self.above(self.scorer.encoder.encode(cases))

    def above(self, inputs: Inputs) -> Inputs:
        if (network := self.network) is None:
            eta = self.scorer.model.estimates(inputs).values
            return Inputs(flat(inputs.features), eta, eta.argmax(1))
        layer = network.last_registered_layer() if self.layer is None else self.layer
        estimates, hidden = network.with_hidden(inputs, layer)
        values, probs = estimates.values[:, : network.network.task.n_classes], estimates.class_probs
        if probs is None:
            probs = softmax(values)
        return Inputs(hidden, probs, np.argmax(values if self.labels_by_score else probs, 1))


def _load_encoder(stored: StoredModel, config: Config) -> ArrayEncoder | TableEncoder:
    if stored.table is None:
        return ArrayEncoder(tuple(stored.shape or ()))
    encoder = _TABLE_ENCODER.validate_python(stored.table)
    return replace(encoder, embedding=encoder.embedding.under(config))


def _load_model(stored: StoredModel, config: Config) -> Model:
    model: Model | None = None
    if stored.ensemble is not None:
        model = Ensemble.load(stored)
    if stored.weights is not None:
        from l2d.models.network_model import NetworkModel

        model = NetworkModel.load(stored, config)
    if stored.scaling is not None:
        model = GivenModel(ClassScaling(**stored.scaling), model)
    model = model or NoModel()
    if stored.shifts is None:
        return model
    prices = None if stored.prices is None else PRICES.validate_python(stored.prices)
    durations = None if stored.durations is None else DURATIONS.validate_python(stored.durations)
    return ShiftedModel(model, SHIFTS.validate_python(stored.shifts), prices, durations)
