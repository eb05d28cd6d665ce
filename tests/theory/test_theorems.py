"""Ter Steege's theorems on LOvA, held against a numerical minimisation of the loss itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

import l2d
from l2d.theory.distributions import Distributions
from l2d.theory.landscapes import margins, optimal_scores
from l2d.theory.risk import Risk

examples = settings(max_examples=12, deadline=None, derandomize=True, database=None)
alphas = st.floats(0, 8)
INVERSE_LINKS = {
    "logistic": expit,
    "exponential": lambda v: expit(2 * v),
    "square": lambda v: (v + 1) / 2,
}


@st.composite
def distributions(draw, experts=1, assumption=None, fewest_classes=2, least_weight=1):
    """A few distributions over one number of classes, with no ties in η or in the accuracies."""
    classes = draw(st.integers(fewest_classes, 5))

    def rows(low, high, count):
        row = st.lists(st.integers(low, high), min_size=classes, max_size=classes, unique=True)
        return np.array([draw(row) for _ in range(count)], float)

    eta = rows(least_weight, 40, 4)
    eta /= eta.sum(1, keepdims=True)
    accuracy = rows(2, 98, 4 * experts).reshape(4, experts, classes) / 100
    if assumption == 1:
        accuracy[range(4), 0, eta.argmax(1)] = accuracy[:, 0].max(1)
    if assumption == 2:
        ranks = eta.argsort(1).argsort(1)
        accuracy = np.take_along_axis(np.sort(accuracy), ranks[:, None], 2)
    return Distributions(eta, accuracy)


def optimum(cases, alpha, phi="logistic"):
    _, experts, classes = cases.accuracy.shape
    loss = l2d.create("surrogate", "lova", alpha=alpha, phi=phi)
    scores = optimal_scores(Risk(loss, classes, experts), cases)
    return scores[:, :classes], scores[:, classes:]


@pytest.mark.parametrize(
    ("eta", "accuracy", "alpha", "expected"),
    [
        ([0.6, 0.3, 0.1], [0.7, 0.7, 0.7], 0, [0.4055, -0.8473, -2.1972, 0.8473]),
        ([0.6, 0.3, 0.1], [0.7, 0.7, 0.7], 1, [0.9361, -0.3167, -1.6666, 0.8473]),
        ([0.45, 0.5, 0.05], [0.7, 0.1, 0.1], 1, [0.3300, 0.0953, -2.8491, -0.5322]),
    ],
)
def test_worked_optima(eta, accuracy, alpha, expected):
    found = optimum(Distributions(np.array([eta]), np.array([[accuracy]])), alpha)
    assert np.hstack(found)[0] == pytest.approx(expected, abs=1e-4)


@examples
@given(distributions(), alphas)
def test_theorem_1_gives_the_optimal_scores(cases, alpha):
    g, d = optimum(cases, alpha)
    assert g == pytest.approx(logit(cases.eta) + np.log1p(alpha * cases.accuracy[:, 0]), abs=1e-4)
    assert d == pytest.approx(logit(cases.q), abs=1e-4)


@examples
@given(distributions(experts=2), alphas, st.sampled_from(sorted(INVERSE_LINKS)))
def test_theorem_1_extends_to_teams_and_other_links(cases, alpha, phi):
    g, d = map(INVERSE_LINKS[phi], optimum(cases, alpha, phi))
    odds = cases.eta / (1 - cases.eta) * (1 + alpha * cases.accuracy.mean(1))
    assert g == pytest.approx(odds / (1 + odds), abs=1e-5)
    assert d == pytest.approx(cases.q, abs=1e-5)


@examples
@given(distributions(assumption=1), alphas)
def test_theorem_2_gives_the_classifier_and_the_rejector(cases, alpha):
    assert cases.inside("aligned").all()
    g, d = optimum(cases, alpha)
    assert (g.argmax(1) == cases.eta.argmax(1)).all()
    odds = (cases.eta / (1 - cases.eta) * (1 + alpha * cases.accuracy[:, 0])).max(1)
    above = cases.q[:, 0] - odds / (1 + odds)
    clear = np.abs(above) > 1e-4
    assert ((d[:, 0] >= g.max(1)) == (above >= 0))[clear].all()


@pytest.mark.slow
@examples
@given(distributions(assumption=2), st.floats(0, 4), st.floats(0.25, 4))
def test_theorem_5_the_logistic_margin_grows_with_alpha(cases, alpha, more):
    loss = l2d.create("surrogate", "lova")
    before, after = margins(loss, cases, np.array([alpha, alpha + more])).values()
    assert (after > before).all()
    assert (before > 0).all()


@pytest.mark.slow
@examples
@given(distributions(assumption=2, fewest_classes=3, least_weight=21), st.floats(0, 0.7))
def test_theorem_6_the_square_margin_grows_up_to_its_bound(cases, share):
    assert cases.eta.max() < 0.5
    bound = ((1 / cases.eta - 2) / cases.accuracy[:, 0]).min()
    loss = l2d.create("surrogate", "lova:phi=square")
    before, after = margins(loss, cases, np.array([share * bound, bound])).values()
    assert (after > before).all()


@pytest.mark.parametrize(
    ("phi", "eta", "accuracy"),
    [
        ("logistic", [0.5, 0.3, 0.2], [0.2, 0.9, 0.5]),
        ("square", [0.8, 0.15, 0.05], [0.9, 0.8, 0.1]),
    ],
)
def test_the_margin_can_shrink_outside_those_conditions(phi, eta, accuracy):
    cases = Distributions(np.array([eta]), np.array([[accuracy]]))
    loss = l2d.create("surrogate", "lova", phi=phi)
    before, after = margins(loss, cases, np.array([1.0, 3.0])).values()
    assert after[0] < before[0] - 0.01
