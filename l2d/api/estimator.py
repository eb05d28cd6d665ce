"""`l2d.DeferralClassifier`: the table workflow from arrays and data frames, for scikit-learn."""

import copy
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from l2d.api.train import train_job
from l2d.core.errors import InputError
from l2d.core.files import StrPath
from l2d.core.parts.backbone import Backbone
from l2d.core.parts.task import Task
from l2d.core.progress import log
from l2d.data.cases import Column
from l2d.data.names import MISSING_WORDS, key, positions
from l2d.inference.predictor import Predictor, policy_of
from l2d.runs.folder import RunFolder
from l2d.tables.frames import cell_text, frame_columns, is_missing
from l2d.tables.words import behaves_as_a_class
from l2d.training.job import Job
from l2d.training.plan import make_plan

_LABEL, _WEIGHT, _PROBS = "(label)", "(weight)", "(model) "


class DeferralClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that learns when to answer, and which expert gets the other cases.

    After `fit`, `test_` holds the summary on held-out cases, as `l2d train --json` prints it.

    model: a fitted classifier with `predict_proba`, or an `nn.Module` that returns K logits in the
        order of the sorted labels. It is never changed, and must not have been trained on the
        cases that `fit` is given. With none, a classifier is trained as well.
    backbone: a spec, or an `nn.Module` to train on the encoded features. A copy of it gets a
        linear layer to the scores.
    surrogate, rule, costs, seed: as in `l2d.train`.
    settings: any other setting.
    runs: a folder to keep the run in. By default it is not kept.

    >>> x = np.linspace(-1, 1, 200)[:, None]
    >>> classifier = l2d.DeferralClassifier(settings={"learner": "linear"})
    >>> classifier.fit(x, x[:, 0] > 0, answers=x > 0.2).predict([[0.9]]).tolist()
    [True]
    """

    feature_names_in_: np.ndarray

    def __init__(
        self,
        model: Any = None,
        *,
        backbone: Any = None,
        surrogate: Any = None,
        rule: Any = None,
        costs: Any = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        runs: StrPath | None = None,
    ) -> None:
        self.model, self.backbone, self.surrogate, self.rule = model, backbone, surrogate, rule
        self.costs, self.seed, self.settings, self.runs = costs, seed, settings, runs

    def __sklearn_clone__(self) -> Self:
        """A plain clone would unfit the given model. A shared one would take a search's edits."""
        clone = super().__sklearn_clone__()
        clone.model = copy.deepcopy(self.model)
        return clone

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, *, answers: Any, sample_weight: Any = None) -> Self:
        """`answers` has a row for each case and a column for each expert, spelled as `y` is.

        None, NaN and "" mean no label or no answer, and so does −1 where it is not a class.
        """
        _check_order(X, y, answers, sample_weight)
        labels = _labels(y)
        team = frame_columns(answers, "expert")
        if not self._has_a_class_minus_one(labels, team):
            labels = _without_minus_one(labels)
            team = {name: _without_minus_one(said) for name, said in team.items()}
        spelled = dict(zip(map(key, _words(labels)[::-1]), labels.tolist()[::-1], strict=True))
        known = [label for name, label in spelled.items() if name]
        self.classes_ = np.array(getattr(self.model, "classes_", sorted(known)))
        self.n_features_in_, self._names = len(columns := frame_columns(X)), list(columns)
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if _has_names(X):
            self.feature_names_in_ = np.array(self._names, object)
        else:
            self._names = [f"x{position}" for position in range(len(columns))]
        table = self._columns(X)
        if shared := set(map(key, table)) & set(map(key, team)):
            raise InputError(f"{', '.join(shared)} is a column of both X and answers. Rename one.")
        roles: dict[str, Any] = {"label": _LABEL, "answer": list(team), "seed": self.seed}
        roles["literal"] = [word for word in _words(self.classes_) if word in MISSING_WORDS]
        table |= team | {_LABEL: labels}
        if sample_weight is not None:
            table[_WEIGHT], roles["weight"] = np.asarray(sample_weight), _WEIGHT
        if self.model is not None:
            roles["model_probs"] = f"{_PROBS}*"
        own = isinstance(self.backbone, torch.nn.Module)
        parts = {"surrogate": self.surrogate, "rule": self.rule, "costs": self._costs()}
        parts["backbone"] = _OwnModule(self.backbone) if own else self.backbone
        parts = {name: part for name, part in parts.items() if part is not None}
        plan = make_plan(self.settings or {}, {"dataset": table, **roles, **parts})
        with tempfile.TemporaryDirectory() as scratch:
            job = Job(plan)
            run = RunFolder(train_job(job, Path(self.runs or scratch)))
            self._run = run.settings, run.model_evidence()
            self._scorer, self._rule = job.scorer, plan.rule
            self.test_, self.experts_ = run.metrics["test"], list(run.header.task.experts)
        self._classes = list(run.header.task.classes)
        if self.model is None or not hasattr(self.model, "classes_"):
            spelled = dict(zip(_words(labels), labels.tolist(), strict=True))
            self.classes_ = np.array(sorted(spelled.get(name, name) for name in self._classes))
        return self

    def decide(self, X: Any, *, rule: Any = None, roster: Any = None, reviews: Any = None) -> Any:
        """The queue, with the columns of `l2d predict`: a data frame for one, else a dict."""
        check_is_fitted(self)
        queue = self._predictor(rule, roster, reviews=reviews).predict(self._columns(X))
        queue.pop("row", None)
        order = positions(Column.of(queue["prediction"]), _words(self.classes_).tolist())
        queue["prediction"] = self.classes_[order]
        return type(X)(queue, index=X.index) if hasattr(X, "iloc") and X.ndim == 2 else queue

    def predict(self, X: Any) -> np.ndarray:
        """The model's own labels, also for the cases that it would defer."""
        return np.asarray(self.decide(X)["prediction"])

    def predict_proba(self, X: Any) -> np.ndarray:
        """The model's class probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        predictor = self._predictor()
        cases = predictor.read(self._columns(X)).cases
        probs = predictor.policy.beliefs.class_probs(predictor.estimates(cases))
        if probs is None:
            raise InputError("This surrogate gives no class probabilities. Use separate or lova.")
        order = positions(Column.of(_words(self.classes_)), self._classes)
        return probs[:, order] / probs.sum(1, keepdims=True)

    def _predictor(self, rule: Any = None, roster: Any = None, reviews: Any = None) -> Predictor:
        policy = policy_of(*self._run, rule or self._rule, roster, reviews=reviews)
        return Predictor(self._scorer, policy)

    def _has_a_class_minus_one(self, labels: np.ndarray, team: dict[str, np.ndarray]) -> bool:
        """scikit-learn writes −1 for an unknown label, but it is also one of −1 and +1."""
        truth = _words(labels)
        if hasattr(self.model, "classes_"):
            return "-1" in _words(np.asarray(self.model.classes_))
        if "-1" not in truth or "-1" in self._setting("missing"):
            return False
        said = np.concatenate([_words(each) for each in team.values()])
        all_truth, given = np.tile(truth, len(team)), said != ""
        is_class = len(set(truth) - {""}) == 2 or "-1" in self._setting("literal")
        if not is_class and len(said) == len(all_truth):
            is_class = behaves_as_a_class(all_truth[given], said[given], "-1", named=False)
        reading, other = ("a class", "missing") if is_class else ("an unknown label", "literal")
        log.info(f"-1 in y is taken for {reading}. If it is not, pass settings={{'{other}': -1}}.")
        return is_class

    def _setting(self, name: str) -> list[str]:
        return list(map(cell_text, np.ravel((self.settings or {}).get(name, [])).tolist()))

    def _costs(self) -> Any:
        """A matrix is in the order of `classes_`, which need not be that of the run's classes."""
        if not isinstance(self.costs, list | tuple | np.ndarray):
            return self.costs
        names = list(map(cell_text, self.classes_.tolist()))
        if np.shape(self.costs) != (len(names), len(names)):
            raise InputError(f"costs needs a row and a column for each of {len(names)} classes.")
        rows = zip(names, self.costs, strict=True)
        return {true: dict(zip(names, row, strict=True)) for true, row in rows}

    def _columns(self, X: Any) -> dict[str, Any]:
        """The features, and the given model's probabilities beside them."""
        columns = frame_columns(X)
        if not (_has_names(X) and hasattr(self, "feature_names_in_")):  # Then it goes by position.
            if len(columns) != self.n_features_in_:
                raise InputError(
                    f"X has {len(columns)} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input, as in fit."
                )
            columns = dict(zip(self._names, columns.values(), strict=True))
        if self.model is None:
            return columns
        if hasattr(self.model, "predict_proba"):
            probs = np.asarray(self.model.predict_proba(X))
        elif isinstance(self.model, torch.nn.Module):
            model = copy.deepcopy(self.model).cpu().float().eval()
            with torch.no_grad():
                batches = torch.tensor(np.asarray(X, np.float32)).split(1024)
                probs = torch.cat([model(batch) for batch in batches]).softmax(1).numpy()
        else:
            raise InputError(
                "model must be a fitted classifier with predict_proba, or an nn.Module."
            )
        if probs.shape[1:] != self.classes_.shape:
            raise InputError(
                f"The model gives the shape {probs.shape} for {len(self.classes_)} classes. "
                "It must give one value for each class."
            )
        names = [_PROBS + cell_text(label) for label in self.classes_.tolist()]
        return columns | dict(zip(names, probs.T, strict=True))


class _OwnModule(Backbone):
    """A copy of a user's module, under a linear layer that gives the scores."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._module = module

    def build(self, task: Task) -> torch.nn.Module:
        module = copy.deepcopy(self._module).cpu().eval()
        try:
            with torch.no_grad():
                width = module(torch.zeros(2, *task.input_shape)).shape[1]
        except RuntimeError as error:
            raise InputError(
                f"The backbone does not take the {task.input_shape[0]} encoded inputs ({error}). "
                "Start it with nn.LazyLinear, which fits any number."
            ) from error
        return torch.nn.Sequential(module, torch.nn.Linear(width, task.n_scores))


def _check_order(*tables: Any) -> None:
    """Rows are matched by position, so pandas objects with their rows in two orders are a slip."""
    indexes = [table.index for table in tables if hasattr(table, "iloc")]
    if any(not index.equals(indexes[0]) and set(index) == set(indexes[0]) for index in indexes):
        raise InputError(
            "X, y and answers have the same index in different orders. "
            "Align them first, as in answers.loc[X.index]."
        )


def _labels(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    labels = np.asarray(y, dtype=object if isinstance(y, list) else None)
    if labels.dtype.kind == "c":
        raise InputError("Complex data not supported. Give y as classes.")
    labels = column_or_1d(labels, warn=True)
    has_fractions = labels.dtype.kind == "f" and (np.floor(labels) < labels).any()
    if has_fractions and len(np.unique(labels)) > len(labels) / 2:
        raise InputError(
            "Unknown label type: y is continuous, and l2d classifies. Cut it into classes."
        )
    return labels


def _words(values: np.ndarray) -> np.ndarray:
    """Each value as a table would spell it, with "" for a missing value."""
    return np.array(["" if is_missing(v) else cell_text(v) for v in values.tolist()], object)


def _without_minus_one(values: np.ndarray) -> np.ndarray:
    cells = values.astype(object)
    cells[_words(values) == "-1"] = None
    return cells


def _has_names(X: Any) -> bool:
    """As in scikit-learn, columns that are numbered have no names."""
    names = getattr(X, "columns", X if isinstance(X, Mapping) else None)
    return names is not None and any(isinstance(name, str) for name in names)
