"""Fitting one scikit-learn classifier, and making it an ensemble's member that is checked."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from l2d.core.errors import InputError
from l2d.data.truths import drawn
from l2d.models.ensemble import Graph, Logistic, Member

# Unnamed, they are the converter's newest, which an older onnxruntime does not load.
_OPSETS = {"": 20, "ai.onnx.ml": 3}
_MANY = 10_000
_LEAST_BELIEF = 0.05  # Of the likeliest class's.
_MOST_BINNED_WHOLE = 200_000  # Of more cases, scikit-learn bins an unweighted draw.
# A tree's threshold is rounded to float32, so once in a while a case takes the other branch.
_LARGEST_GAP, _MOST_THAT_MAY_DIFFER = 1e-3, 0.005


def fitted(
    candidate: Any, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None, seed: int
) -> Any:
    """A fitted copy. Whatever randomness it leaves open comes from the seed."""
    model = clone(candidate)
    params = model.get_params()
    unseeded = [key for key in params if key.endswith("random_state") and params[key] is None]
    model.set_params(**dict.fromkeys(unseeded, seed % 2**32))
    options = {}
    if weights is not None:
        step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
        options[f"{step}sample_weight"] = weights / weights.mean()
        if (bins := getattr(model, "max_bins", None)) and len(x) <= _MOST_BINNED_WHOLE:
            x = _on_quantiles(x, bins)
    return model.fit(x, y, **options)


def fitted_on_beliefs(
    candidate: Any, x: np.ndarray, beliefs: np.ndarray, weights: np.ndarray | None, seed: int
) -> Any:
    """Fitted on each case once for each class that it may well have, by that probability.

    Many cases need no more than one draw each.
    """
    last = candidate.steps[-1][1] if isinstance(candidate, Pipeline) else candidate
    if len(x) >= _MANY or not has_fit_parameter(last, "sample_weight"):
        return fitted(candidate, x, drawn(beliefs, np.random.default_rng(seed)), weights, seed)
    kept = (beliefs >= _LEAST_BELIEF * beliefs.max(1, keepdims=True)) | (beliefs == beliefs.max(0))
    case, label = np.nonzero(kept & (beliefs > 0))
    shares = beliefs[case, label] * (1 if weights is None else weights[case])
    return fitted(candidate, x[case], label, shares.astype(float), seed)


def _on_quantiles(x: np.ndarray, bins: int) -> np.ndarray:
    """Each value at the nearest of its column's quantiles, so that boosting has no bins to find.

    With weights, scikit-learn sorts a column anew for every bin, which takes longer than the fit.
    It cuts halfway between so few values, so a raw value falls on the same side as its quantile.
    """
    rounded = x.copy()
    for column in rounded.T:
        if len(np.unique(column)) > bins:
            middles = (np.arange(bins) + 0.5) / bins
            levels = np.unique(np.quantile(column, middles, method="nearest"))
            column[:] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]
    return rounded


def class_probs(model: Any, x: np.ndarray, n_classes: int) -> np.ndarray:
    """N×K, with 0 for a class that the model never saw."""
    probs = np.zeros((len(x), n_classes))
    probs[:, model.classes_] = model.predict_proba(x)
    return probs


def as_member(name: str, model: Any, x: np.ndarray, n_classes: int) -> Member:
    """The model as a run stores it, once that is known to give its own probabilities for `x`."""
    own = class_probs(model, x, n_classes)
    if isinstance(model, LogisticRegression):
        logistic = _as_logistic(model, n_classes)
        if np.allclose(logistic(x), own, atol=_LARGEST_GAP):  # Not so for one against the rest.
            return logistic
    graph = _as_graph(name, model, x, n_classes)
    gaps = np.abs(graph(x) - own).max(1)
    if np.mean(~(gaps < _LARGEST_GAP)) > _MOST_THAT_MAY_DIFFER:
        raise InputError(
            f"As ONNX, the classifier {name} gives other probabilities, by up to {gaps.max():.2g}, "
            "so it is not stored. Upgrade skl2onnx and onnxruntime, or choose another --learner."
        )
    return graph


def _as_logistic(model: LogisticRegression, n_classes: int) -> Logistic:
    slopes, intercepts = model.coef_, model.intercept_
    if len(model.classes_) == 2:  # Its one row is the second class's.
        slopes, intercepts = np.vstack([0 * slopes, slopes]), np.append(0, intercepts)
    return Logistic(slopes, intercepts, model.classes_.tolist(), n_classes)


def _as_graph(name: str, model: Any, x: np.ndarray, n_classes: int) -> Graph:
    import skl2onnx

    try:
        # Left to itself, the converter names the graph at random.
        options = {"zipmap": False}
        onnx = skl2onnx.to_onnx(model, x[:1], name=name, target_opset=_OPSETS, options=options)
    except Exception as error:  # Each converter raises what it likes.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The classifier {name} does not convert to ONNX ({cause}), and a run holds no "
            "pickles. Use one that skl2onnx supports, or register a converter for it."
        ) from error
    return Graph(onnx.SerializeToString(), model.classes_.tolist(), n_classes)
