"""The model of a run that has no classes, and sends every case to an expert."""

import numpy as np

from l2d.data.estimates import Estimates, Inputs
from l2d.data.feedback import RIGHT, WRONG
from l2d.runs.stored import StoredModel


class NoModel:
    """The outcome that counts is a right one, and a case that nobody gets comes out wrong."""

    def estimates(self, inputs: Inputs) -> Estimates:
        n = len(inputs.features)
        return Estimates.of_classes(np.eye(2)[np.full(n, RIGHT)], np.full(n, WRONG))

    def stored(self) -> StoredModel:
        return StoredModel()
