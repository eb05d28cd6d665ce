import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import l2d

RNG = np.random.default_rng(0)
Y = RNG.choice([2, 10, 30], 900)
X = RNG.normal(size=(900, 3)) + 1.5 * (Y[:, None] == [2, 10, 30])
ANSWERS = np.where(
    RNG.random((900, 2)) < 0.5, -1, np.where(RNG.random((900, 2)) < 0.9, Y[:, None], 2)
)
LINEAR = {"learner": "linear"}
QUICK = {"settings": {"epochs": 10}}


def test_arrays_in_and_the_users_labels_out():
    estimator = l2d.DeferralClassifier(**QUICK)
    with pytest.raises(NotFittedError):
        estimator.decide(X)
    estimator.fit(X, Y, answers=ANSWERS)
    queue = pickle.loads(pickle.dumps(estimator)).decide(X, rule="budget:0.1")
    assert queue["deferred"].sum() == 90
    assert set(queue["expert"]) <= {"", "expert0", "expert1"}
    assert estimator.score(X, Y) > 0.7
    np.testing.assert_array_equal(
        estimator.classes_[estimator.predict_proba(X).argmax(1)], queue["prediction"]
    )


def test_a_fitted_classifier_survives_clone_and_keeps_its_labels():
    frame = pd.DataFrame(X, columns=list("abc"), index=np.arange(900) + 7)
    model = LogisticRegression().fit(frame[:300], Y[:300])
    estimator = clone(l2d.DeferralClassifier(model, **QUICK).set_params(rule="bayes:0.05"))
    assert estimator.get_params()["rule"] == "bayes:0.05"
    answers = pd.DataFrame(ANSWERS, columns=[1, 2]).replace(-1, pd.NA)
    queue = estimator.fit(frame[300:], Y[300:], answers=answers[300:]).decide(frame)
    assert queue.index.equals(frame.index)
    np.testing.assert_array_equal(queue["prediction"], model.predict(frame))
    assert estimator.test_["system_accuracy"] > estimator.test_["classifier_accuracy"]


def test_a_module_as_the_given_model_or_as_the_backbone():
    given = l2d.DeferralClassifier(torch.nn.Identity(), **QUICK).fit(X, Y, answers=ANSWERS)
    np.testing.assert_array_equal(given.predict(X), np.array([2, 10, 30])[X.argmax(1)])
    module = torch.nn.Sequential(torch.nn.Linear(3, 64), torch.nn.Tanh())
    before = module[0].weight.clone()
    assert (
        l2d.DeferralClassifier(backbone=module, **QUICK).fit(X, Y, answers=ANSWERS).score(X, Y)
        > 0.7
    )
    assert torch.equal(module[0].weight, before)


def test_a_cost_matrix_is_in_the_order_of_classes():
    labels = np.where(Y == 2, "Z", "a")
    estimator = l2d.DeferralClassifier(costs=[[0, 1000], [1, 0]], **QUICK)
    estimator.fit(X, labels, answers={"ann": np.roll(labels, 1)})
    assert (estimator.predict(X) == estimator.classes_[0]).mean() > 0.95


def test_rows_out_of_order_and_columns_out_of_place_are_refused():
    estimator = l2d.DeferralClassifier(settings={"epochs": 1})
    with pytest.raises(l2d.InputError, match="different orders"):
        estimator.fit(pd.DataFrame(X), Y, answers=pd.DataFrame(ANSWERS)[::-1])
    with pytest.raises(l2d.InputError, match="X has 6 features"):
        estimator.fit(X, Y, answers=ANSWERS).predict(np.hstack([X, X]))


def test_cross_validation_passes_the_answers():
    estimator = l2d.DeferralClassifier(**QUICK)
    assert cross_val_score(estimator, X, Y, cv=2, params={"answers": ANSWERS}).min() > 0.7


def test_predict_proba_follows_the_calibration_that_decide_uses():
    estimator = l2d.DeferralClassifier(settings={"epochs": 1, "calibrate": True})
    estimator.fit(X, Y, answers=ANSWERS)
    confidence = estimator.decide(X)["model_confidence"]
    np.testing.assert_allclose(estimator.predict_proba(X).max(1), confidence, atol=1e-6)


def test_a_search_changes_no_model_of_the_users_and_keeps_the_routing():
    model = LogisticRegression().fit(X, Y)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = l2d.DeferralClassifier(model).set_fit_request(answers=True)
        clone(estimator).set_params(model__C=9)
        assert cross_val_score(estimator, X, Y, cv=2, params={"answers": ANSWERS}).min() > 0.7
    assert model.C == 1


def test_columns_are_matched_by_name_where_they_have_names_and_else_by_position():
    named, numbered = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(X)
    estimator = l2d.DeferralClassifier(settings=LINEAR).fit(named, Y, answers=ANSWERS)
    assert estimator.feature_names_in_.tolist() == list("abc")
    expected = estimator.predict(named)
    for cases in (named[list("cba")], numbered, X):
        np.testing.assert_array_equal(estimator.predict(cases), expected)
    estimator.fit(numbered, Y, answers=pd.DataFrame(ANSWERS))
    assert not hasattr(estimator, "feature_names_in_")
    np.testing.assert_array_equal(estimator.predict(X), expected)


def test_minus_one_is_an_unknown_label_unless_it_is_given_as_a_class():
    estimator = l2d.DeferralClassifier(settings=LINEAR)
    assert estimator.fit(
        X, np.where(np.arange(900) % 3, Y, -1), answers=ANSWERS
    ).classes_.tolist() == [2, 10, 30]
    for labels in (np.where(Y == 2, -1, 1), np.where(Y == 2, -1, Y)):
        said = np.where(np.arange(900) % 7, labels, np.roll(labels, 1))
        assert estimator.fit(X, labels, answers=said).classes_[0] == -1


class WithAnExpert(l2d.DeferralClassifier):
    """scikit-learn's checks pass no answers, so a simulated expert gives some."""

    def fit(self, X, y, sample_weight=None):
        answers = None if y is None else np.roll(np.asarray(y).reshape(-1), 1)
        return super().fit(X, y, answers=answers, sample_weight=sample_weight)


_SPLIT = "cases are split for the test, and copies of a row fall on both sides"
_ONE_COLUMN = "a one-dimensional X is one column, such as a model's score"
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": _SPLIT,
    "check_sample_weight_equivalence_on_sparse_data": _SPLIT,
    "check_fit1d": _ONE_COLUMN,
    "check_fit2d_predict1d": _ONE_COLUMN,
    "check_estimators_empty_data_messages": "empty data is refused in l2d's own words",
}


@pytest.mark.slow
@parametrize_with_checks(
    [WithAnExpert(settings=LINEAR)], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
