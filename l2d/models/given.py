"""A classifier that is given, so that only the experts' side is learned."""

from dataclasses import asdict, replace

import numpy as np

from l2d.evaluation.calibration import FLOOR, ClassScaling
from l2d.training.problem import Source


def with_classifier(source: Source, probs: np.ndarray, own_labels: np.ndarray) -> Source:
    """Calibrate a classifier's N×K probabilities on the training cases, and make them inputs."""
    data, train = source.data, source.splits["train"]
    weights = None if data.weights is None else data.weights[train]
    scaling = ClassScaling.fit(probs[train], data.labels[train], weights)
    return replace(
        source,
        data=replace(data, inputs=given_inputs(data.inputs, probs, own_labels, scaling)),
        recipe=source.recipe | {"given": asdict(scaling)},
        own_labels=own_labels,
    )


def given_inputs(
    features: np.ndarray, probs: np.ndarray, own_labels: np.ndarray, scaling: ClassScaling
) -> np.ndarray:
    """The features, the log-odds that the classifier is right, and its K probabilities."""
    probs = scaling(probs).clip(FLOOR, 1 - FLOOR)
    own = np.take_along_axis(probs, own_labels[:, None], 1)
    # A quarter of the log-odds is on about the scale of a standardised feature.
    return np.hstack([features, np.log(own / (1 - own)) / 4, probs], dtype=np.float32)
