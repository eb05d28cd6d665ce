"""An ensemble: classifiers stored as ONNX graphs or as coefficients, stacked into one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from l2d.core.errors import InputError
from l2d.core.files import Json
from l2d.data.estimates import Estimates, Inputs
from l2d.models.scaling import Stacking, softmax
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
        for rows, x in _in_parts(features):
            probs[rows, self.classes] = self._session.run([output], {name: x})[0]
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


class Logistic:
    """A logistic regression, with a row of `slopes` and an intercept for each of its `classes`.

    Neither storing nor running it needs ONNX, whose imports outlast the fit to a wide table.
    """

    def __init__(
        self, slopes: ArrayLike, intercepts: ArrayLike, classes: Sequence[int], n_classes: int
    ) -> None:
        self.slopes, self.intercepts = np.array(slopes, float), np.array(intercepts, float)
        self.classes, self._n_classes = list(classes), n_classes

    def __call__(self, features: np.ndarray) -> np.ndarray:
        probs = np.zeros((len(features), self._n_classes))
        for rows, x in _in_parts(features):
            probs[rows, self.classes] = softmax(x @ self.slopes.T + self.intercepts)
        return probs

    def coefficients(self) -> Json:
        return {"slopes": self.slopes.tolist(), "intercepts": self.intercepts.tolist()}


Member = Graph | Logistic


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: Sequence[Member]
    stacking: Stacking

    @classmethod
    def load(cls, stored: StoredModel) -> "Ensemble":
        assert stored.ensemble is not None
        stacking, graphs = Stacking(**stored.ensemble["pool"]), iter(stored.graphs)
        k, members = len(stacking.intercepts), list[Member]()
        for classes, own in zip(stored.ensemble["classes"], stored.ensemble["linear"], strict=True):
            seen = {"classes": classes, "n_classes": k}
            members.append(Logistic(**own, **seen) if own else Graph(next(graphs), **seen))
        return cls(members, stacking)

    def estimates(self, inputs: Inputs) -> Estimates:
        return Estimates.of_classes(self.stacking([each(inputs.features) for each in self.members]))

    def stored(self) -> StoredModel:
        members = self.members
        ensemble = {
            "pool": asdict(self.stacking),
            "classes": [each.classes for each in members],
            "linear": [m.coefficients() if isinstance(m, Logistic) else None for m in members],
        }
        graphs = [each.content for each in members if isinstance(each, Graph)]
        return StoredModel(ensemble=ensemble, graphs=graphs)


def _in_parts(features: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, len(features), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield rows, flat(features[rows])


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
