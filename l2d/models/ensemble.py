"""An ensemble: classifiers stored as ONNX graphs, stacked into one set of class probabilities."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from l2d.core.errors import InputError
from l2d.data.estimates import Estimates, Inputs
from l2d.models.scaling import Stacking
from l2d.runs.stored import StoredModel

_ROWS_AT_ONCE = 8192


class Graph:
    """An ONNX classifier. `classes` are those that it saw in training, of the task's K."""

    def __init__(self, content: bytes, classes: Sequence[int], n_classes: int) -> None:
        self.content, self.classes, self._n_classes = content, list(classes), n_classes

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.content, self.classes, self._n_classes)  # A session does not pickle.

    def __call__(self, features: np.ndarray) -> np.ndarray:
        probs, (name, output) = np.zeros((len(features), self._n_classes)), self._ends
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            probs[rows, self.classes] = self._session.run([output], {name: flat(features[rows])})[0]
        return probs

    @cached_property
    def _ends(self) -> tuple[str, str]:
        return self._session.get_inputs()[0].name, self._session.get_outputs()[1].name

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        try:
            if _names_a_file(self.content):
                raise ValueError("it names data in another file")
            return onnxruntime.InferenceSession(self.content, options, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library's errors have a common base.
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"The run's model does not load ({cause}). Upgrade onnxruntime, or train again."
            ) from error


@dataclass(frozen=True, eq=False)
class Ensemble:
    graphs: Sequence[Graph]
    stacking: Stacking

    @classmethod
    def load(cls, stored: StoredModel) -> "Ensemble":
        assert stored.ensemble is not None
        stacking, classes = Stacking(**stored.ensemble["pool"]), stored.ensemble["classes"]
        graphs = zip(stored.graphs, classes, strict=True)
        return cls([Graph(*each, len(stacking.intercepts)) for each in graphs], stacking)

    def estimates(self, inputs: Inputs) -> Estimates:
        members = [graph(inputs.features) for graph in self.graphs]
        return Estimates.of_classes(self.stacking(members))

    def stored(self) -> StoredModel:
        classes = [graph.classes for graph in self.graphs]
        ensemble = {"pool": asdict(self.stacking), "classes": classes}
        return StoredModel(ensemble=ensemble, graphs=[graph.content for graph in self.graphs])


def flat(features: np.ndarray) -> np.ndarray:
    """A row of float32 for each case, whatever the shape of its input."""
    rows = features.reshape(len(features), math.prod(features.shape[1:]))
    return np.ascontiguousarray(rows, np.float32)


def _names_a_file(content: bytes) -> bool:
    """A tensor names its file under the key "location", which protobuf stores letter for letter."""
    if b"location" not in content:
        return False
    import onnx  # It takes longer to import than a small queue to decide.

    return _points_outside(onnx.load_from_string(content))


def _points_outside(message: Any) -> bool:
    """Whether any tensor in an ONNX message keeps its data in a file, which a run must not read."""
    for field, value in message.ListFields():
        if field.name in ("external_data", "data_location") and value:
            return True
        parts = [value] if hasattr(value, "ListFields") else value if field.message_type else ()
        if any(map(_points_outside, parts)):
            return True
    return False
