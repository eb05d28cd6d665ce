"""What the search finds for the built-in losses, with each counterexample confirmed another way."""

import itertools
from functools import cache

import numpy as np
import pytest
from marks import slow
from scipy.optimize import linprog
from scipy.special import logit

import l2d
from l2d.theory.distributions import Distributions
from l2d.theory.optima import goals_for, settle
from l2d.theory.risk import Risk


@cache
def checked(spec, experts, within="any"):
    # Two experts cost the most for each distribution, and the suite has to stay quick.
    count = 150 if experts == 2 else None
    return l2d.check(spec, experts=experts, within=within, distributions=count)


def assert_none_found(verdict):
    assert verdict["counterexample"] is None
    assert verdict["undecided"] == 0
    assert verdict["least_gap"] > 5e-5


def assert_wrong(example, choices):
    """The decision is on top, and its regret is what the distribution says."""
    q = [np.dot(accuracy, example["eta"]) for accuracy in example["accuracy"]]
    right = np.array(example["eta"] + q)[:choices]
    values = example["decision_values"][:choices]
    assert values[example["decision"]] == max(values)
    assert right.max() - right[example["decision"]] == pytest.approx(example["regret"])
    assert example["regret"] >= 0.02
    assert right[example["bayes"]] == pytest.approx(right.max())
    assert example["gap"] < 1e-6


def hinge_terms(name, eta):
    """The risk with no expert, as terms weight · max(0, 1 − m·u for each m of a list)."""
    e = np.eye(len(eta))
    for y, weight in enumerate(eta):
        others = [i for i in range(len(eta)) if i != y]
        terms = {
            "ww": [[e[y] - e[i]] for i in others],
            "cs": [[e[y] - e[i] for i in others]],
            "llw": [[e.mean(0) - e[i]] for i in others],
            "ova": [[e[y]]] + [[-e[i]] for i in others],
        }
        yield from ((weight, margins) for margins in terms[name])


def least_by_lp(terms, on_top=None):
    """The least of a sum of hinges over three scores, as a linear programme."""
    terms = list(terms)
    slack, e = np.eye(len(terms)), np.eye(3)
    rows = [[*-m, *-slack[t], -1] for t, (_, margins) in enumerate(terms) for m in margins]
    if on_top is not None:
        rows += [[*(e[i] - e[on_top]), *0 * slack[0], 0] for i in range(3)]
    costs = [0, 0, 0] + [weight for weight, _ in terms]
    bounds = [(None, None)] * 3 + [(0, None)] * len(terms)
    return linprog(costs, np.array(rows)[:, :-1], np.array(rows)[:, -1], bounds=bounds).fun


def lova_optimum(example, phi):
    eta, a = np.array(example["eta"]), np.array(example["accuracy"][0])
    odds = eta / (1 - eta) * (1 + a)
    probs = np.append(odds / (1 + odds), eta @ a)
    return {"logistic": logit(probs), "exponential": logit(probs) / 2, "square": 2 * probs - 1}[phi]


@pytest.mark.parametrize("experts", [0, 1, slow(2)])
@pytest.mark.parametrize(
    "spec", ["softmax", *map(slow, ["ova:logistic", "ova:exponential", "ova:square"])]
)
def test_consistent_losses_have_no_counterexample_and_true_probabilities(spec, experts):
    result = checked(spec, experts)
    assert_none_found(result["classifier"])
    assert_none_found(result["system"])
    assert result["probabilities"]["classes"]["max_error"] < 1e-4
    if experts:
        assert result["probabilities"]["experts"]["max_error"] < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["asm", "separate"])
def test_two_headed_losses_have_no_counterexample(spec):
    result = checked(spec, 1)
    assert_none_found(result["classifier"])
    assert_none_found(result["system"])
    assert all(each["max_error"] < 1e-4 for each in result["probabilities"].values())


@pytest.mark.parametrize(
    "spec", ["ww:logistic", *map(slow, ["ww:exponential", "llw:hinge", "llw:logistic"])]
)
def test_calibrated_margin_losses_have_no_counterexample(spec):
    result = checked(spec, 0)
    assert_none_found(result["classifier"])
    assert result["probabilities"] == {"classes": None, "experts": None}


@pytest.mark.parametrize("name", [slow("ww"), slow("cs"), "ova"])
def test_a_linear_programme_confirms_the_counterexample_to_each_hinge(name):
    example = checked(f"{name}:hinge", 0)["classifier"]["counterexample"]
    assert_wrong(example, 3)
    terms = list(hinge_terms(name, example["eta"]))
    reached = sum(w * max(0, *(1 - m @ example["scores"] for m in ms)) for w, ms in terms)
    assert reached == pytest.approx(least_by_lp(terms), abs=1e-7)
    assert example["least_risk"] == pytest.approx(reached, abs=1e-7)
    assert example["bayes_gap"] < 1e-6
    assert all(score == round(score) for score in example["scores"])


@pytest.mark.slow
def test_cs_logistic_is_least_where_all_scores_tie():
    example = checked("cs:logistic", 0)["classifier"]["counterexample"]
    assert_wrong(example, 3)
    # With no class above 1/2, the tangent to φ at 0 bounds the risk below by φ(0).
    assert max(example["eta"]) <= 0.5
    assert example["risk"] == pytest.approx(np.log(2), abs=1e-7)


@pytest.mark.parametrize("spec", ["ova:hinge", *map(slow, ["ww:hinge", "cs:hinge", "cs:logistic"])])
def test_a_dominant_class_mends_the_hinges_and_cs(spec):
    assert_none_found(checked(spec, 0, "dominant")["classifier"])


@pytest.mark.parametrize("phi", ["logistic", slow("exponential"), slow("square")])
def test_aligned_lova_has_a_sound_classifier_but_defers_too_little(phi):
    result = checked(f"lova:1,phi={phi}", 1, "aligned")
    assert_none_found(result["classifier"])
    example = result["system"]["counterexample"]
    assert_wrong(example, 4)
    assert example["bayes"] == [3]
    assert np.argmax(example["eta"]) == example["decision"] == lova_optimum(example, phi).argmax()
    assert example["scores"] == pytest.approx(lova_optimum(example, phi), abs=2e-3)
    assert result["probabilities"]["classes"]["max_error"] < 1e-4


@pytest.mark.slow
def test_aligned_lova_with_the_hinge_has_an_unsound_classifier():
    example = checked("lova:phi=hinge", 1, "aligned")["classifier"]["counterexample"]
    assert_wrong(example, 3)
    eta, a = np.array(example["eta"]), np.array(example["accuracy"][0])
    assert (a[example["bayes"]] == a.max()).all()
    # Each score is a binary hinge problem, whose least risk is twice the smaller weight.
    up, down = np.append(eta * (1 + a), eta @ a), 1 - np.append(eta, eta @ a)
    u = np.array(example["scores"])
    reached = up @ np.maximum(0, 1 - u) + down @ np.maximum(0, 1 + u)
    assert reached == pytest.approx(2 * np.minimum(up, down).sum(), abs=1e-7)


@pytest.mark.slow
def test_unaligned_lova_has_an_unsound_classifier():
    example = checked("lova:1", 1)["classifier"]["counterexample"]
    assert_wrong(example, 3)
    assert lova_optimum(example, "logistic")[:3].argmax() == example["decision"]


@pytest.mark.slow
@pytest.mark.parametrize("level", ["classifier", "system"])
@pytest.mark.parametrize("spec", ["realizable", "mixture"])
def test_em_confirms_the_counterexamples_to_the_system_likelihoods(spec, level):
    example = checked(spec, 1)[level]["counterexample"]
    assert_wrong(example, 3 if level == "classifier" else 4)
    # Both are −E ln(p_y + c·p_3) for some p on the simplex: convex in p, so EM finds the least.
    eta, a = np.array(example["eta"]), np.array(example["accuracy"][0])
    chances = np.append(eta * (1 - a), eta * a)
    right = np.array([[*row, c] for c, row in itertools.product((0, 1), np.eye(3))])
    p = np.full(4, 0.25)
    for _ in range(5000):
        p *= right.T @ (chances / (right @ p))
    assert example["risk"] == pytest.approx(-chances @ np.log(right @ p), abs=1e-6)
    if spec == "mixture":
        p[:3] *= p[:3].sum() / p[:3].max()
    assert p[: 3 if level == "classifier" else 4].argmax() == example["decision"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [("ww", (0, 0.25)), ("cs", (0, 0.2)), ("llw", (0.075, 0.525)), ("ova", (0, 0.4))],
)
def test_hinge_gaps_match_the_worked_table_and_a_linear_programme(name, expected):
    rng = np.random.default_rng(0)
    eta = np.vstack([[0.4, 0.35, 0.25], [0.6, 0.25, 0.15], rng.dirichlet([2, 2, 2], 4)])
    risk = Risk(l2d.create("surrogate", f"{name}:hinge"), 3, 0)
    optima, settled = settle(risk, Distributions(eta, np.zeros((6, 0, 3))), goals_for(3), rng)
    assert settled.all()
    assert optima.gaps(3)[:2, 1:].min(1) == pytest.approx(expected, abs=1e-7)
    exact = [[least_by_lp(hinge_terms(name, row), top) for top in (None, 0, 1, 2)] for row in eta]
    assert optima.risks == pytest.approx(np.array(exact), abs=1e-7)


def test_the_calibration_function_of_cross_entropy_is_its_closed_form():
    curve = checked("softmax", 0)["classifier"]["calibration_function"]
    regret, gap = np.array(curve["regret"][:-1]), np.array(curve["gap"][:-1])
    exact = ((1 + regret) * np.log1p(regret) + (1 - regret) * np.log1p(-regret)) / 2
    assert (gap > exact - 1e-7).all()
    assert gap[0] == pytest.approx(exact[0], rel=1e-3)
    assert (gap < 1.5 * exact).all()
