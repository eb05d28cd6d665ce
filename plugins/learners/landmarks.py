"""Nyström features that are stable in float32, with their conversion to ONNX."""

from typing import Any, Self

import numpy as np
import skl2onnx
from skl2onnx.algebra import onnx_ops as ops
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import BaseEstimator, TransformerMixin

# Directions in which the landmarks hardly differ would magnify rounding errors.
_SMALLEST_EIGENVALUE = 1e-2


class Landmarks(TransformerMixin, BaseEstimator):
    """exp(−γ |x − landmark|²), whitened. γ is 1 over the inputs' total variance."""

    def __init__(self, count: int = 1000, random_state: int | None = None) -> None:
        self.count, self.random_state = count, random_state

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        chosen = np.random.default_rng(self.random_state).permutation(len(X))[: self.count]
        landmarks = np.asarray(X[chosen], np.float32)
        self.gamma_ = np.float32(1 / (landmarks.var(0).sum() or 1))
        self.slopes_ = 2 * self.gamma_ * landmarks.T
        self.intercepts_ = -self.gamma_ * (landmarks**2).sum(1)
        values, vectors = np.linalg.eigh(self._similarities(landmarks))
        kept = values > _SMALLEST_EIGENVALUE
        self.whitening_ = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self._similarities(np.asarray(X, np.float32)) @ self.whitening_

    def _similarities(self, X: np.ndarray) -> np.ndarray:
        return np.exp(X @ self.slopes_ + self.intercepts_ - self.gamma_ * (X**2).sum(1)[:, None])


def _shape(operator: Any) -> None:
    operator.outputs[0].type = FloatTensorType([None, operator.raw_operator.whitening_.shape[1]])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    fitted, x, version = operator.raw_operator, operator.inputs[0], container.target_opset

    def apply(operation: Any, *inputs: Any, **options: Any) -> Any:
        return operation(*inputs, op_version=version, **options)

    gammas = np.full((len(fitted.slopes_), 1), fitted.gamma_, np.float32)
    linear = apply(ops.OnnxAdd, apply(ops.OnnxMatMul, x, fitted.slopes_), fitted.intercepts_)
    lengths = apply(ops.OnnxMatMul, apply(ops.OnnxMul, x, x), gammas)
    similarities = apply(ops.OnnxExp, apply(ops.OnnxSub, linear, lengths))
    features = apply(ops.OnnxMatMul, similarities, fitted.whitening_, output_names=operator.outputs)
    features.add_to(scope, container)


skl2onnx.update_registered_converter(Landmarks, "L2dLandmarks", _shape, _convert)
