"""The models of which only the experts' side is learned: a given classifier, or none at all."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from l2d.data.estimates import Estimates, Inputs
from l2d.data.feedback import RIGHT, WRONG
from l2d.models.model import Model
from l2d.models.scaling import FLOOR, ClassScaling
from l2d.runs.stored import StoredModel


@dataclass(frozen=True, eq=False)
class GivenModel:
    """The classifier's probabilities, calibrated by `scaling`, under any expert `heads`."""

    scaling: ClassScaling
    heads: Model | None

    def estimates(self, inputs: Inputs) -> Estimates:
        if self.heads is not None:
            return self.heads.estimates(head_inputs(inputs, self.scaling))
        assert inputs.probs is not None
        return Estimates.of_classes(self.scaling(inputs.probs), inputs.labels)

    def stored(self) -> StoredModel:
        stored = StoredModel() if self.heads is None else self.heads.stored()
        return replace(stored, scaling=asdict(self.scaling))


def head_inputs(inputs: Inputs, scaling: ClassScaling) -> Inputs:
    """The features, the log-odds that the classifier is right, and its K probabilities."""
    assert inputs.probs is not None and inputs.labels is not None
    probs = scaling(inputs.probs).clip(FLOOR, 1 - FLOOR)
    own = np.take_along_axis(probs, inputs.labels[:, None], 1)
    # A quarter of the log-odds is on about the scale of a standardised feature.
    features = np.hstack([inputs.features, np.log(own / (1 - own)) / 4, probs], dtype=np.float32)
    return replace(inputs, features=features, probs=probs)


class NoModel:
    """The outcome that counts is a right one, and a case that nobody gets comes out wrong."""

    def estimates(self, inputs: Inputs) -> Estimates:
        n = len(inputs.features)
        return Estimates.of_classes(np.eye(2)[np.full(n, RIGHT)], np.full(n, WRONG))

    def stored(self) -> StoredModel:
        return StoredModel()
