"""Each loss against its equation, written case by case in plain floats."""

import math
import pickle

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import l2d

PHI = {
    "logistic": lambda v: math.log1p(math.exp(-v)),
    "exponential": lambda v: math.exp(-v),
    "square": lambda v: (1 - v) ** 2,
    "hinge": lambda v: max(0.0, 1 - v),
}


def softmax(u):
    total = sum(map(math.exp, u))
    return [math.exp(each) / total for each in u]


def bce(z, c):
    return PHI["logistic"](z if c else -z)


def lova(g, d, y, c, phi, alpha=0.0):
    classes = phi(g[y]) + sum(phi(-g[k]) for k in range(len(g)) if k != y)
    experts = sum(phi(dj) if cj else phi(-dj) for dj, cj in zip(d, c, strict=True))
    return classes + experts + alpha * (sum(c) / len(c) if c else 0) * phi(g[y])


def reduction(psi):
    def loss(g, d, y, c, phi=None):
        return sum(psi(t, g + d, phi) for t in [y, *(len(g) + j for j, cj in enumerate(c) if cj)])

    return loss


def others(t, u):
    return u[:t] + u[t + 1 :]


def asm(g, d, y, c):
    rivals = math.log(sum(map(math.exp, sorted(g)[:-1])))
    return -math.log(softmax(g)[y]) + sum(bce(dj - rivals, cj) for dj, cj in zip(d, c, strict=True))


def mixture(g, d, y, c):
    w = softmax([0.0, *d])
    return -math.log(w[0] * softmax(g)[y] + sum(wj * cj for wj, cj in zip(w[1:], c, strict=True)))


WITH_PHI = {
    "ova": lova,
    "ww": reduction(lambda t, u, phi: sum(phi(u[t] - v) for v in others(t, u))),
    "cs": reduction(lambda t, u, phi: phi(u[t] - max(others(t, u)))),
    "llw": reduction(lambda t, u, phi: sum(phi(sum(u) / len(u) - v) for v in others(t, u))),
}
EQUATIONS = {
    "softmax": reduction(lambda t, u, _: -math.log(softmax(u)[t])),
    "asm": asm,
    "mixture": mixture,
    "separate": lambda g, d, y, c: -math.log(softmax(g)[y]) + sum(map(bce, d, c)),
}
for _phi in PHI:
    EQUATIONS[f"lova:1.7,phi={_phi}"] = lambda *case, f=PHI[_phi]: lova(*case, f, 1.7)
    for _name, _loss in WITH_PHI.items():
        EQUATIONS[f"{_name}:{_phi}"] = lambda *case, f=PHI[_phi], loss=_loss: loss(*case, f)


@st.composite
def cases(draw, experts=(0, 3), least_answer=0):
    k, j = draw(st.integers(2, 4)), draw(st.integers(*experts))
    scores = draw(st.lists(st.floats(-5, 5), min_size=k + j, max_size=k + j))
    answers = draw(st.lists(st.integers(least_answer, k - 1), min_size=j, max_size=j))
    return scores[:k], scores[k:], draw(st.integers(0, k - 1)), answers


def computed(loss, g, d, y, answers):
    scores = torch.tensor([g + d], dtype=torch.float64)
    return loss(scores, torch.tensor([y]), torch.tensor([answers], dtype=torch.int64)).item()


@pytest.mark.parametrize("spec", EQUATIONS)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(cases(least_answer=-1))
def test_a_loss_is_its_equation_and_drops_those_who_did_not_answer(spec, case):
    loss, (g, d, y, answers) = l2d.create("surrogate", spec), case
    if not loss.takes_missing_answers:
        answers = [abs(each) for each in answers]
    asked = [j for j, each in enumerate(answers) if each >= 0]
    expected = EQUATIONS[spec](g, [d[j] for j in asked], y, [answers[j] == y for j in asked])
    assert computed(loss, g, d, y, answers) == pytest.approx(expected, rel=1e-10, abs=1e-10)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(cases(experts=(1, 1)))
def test_the_alphas_of_softmax_and_realizable(case):
    g, d, y, (answer,) = case
    p, c = softmax(g + d), answer == y
    weighted = -(0.3 if c else 1) * math.log(p[y]) - c * math.log(p[-1])
    realizable = -0.3 * math.log(p[y] + c * p[-1]) - 0.7 * math.log(softmax(g)[y])
    assert computed(l2d.create("surrogate", "softmax:0.3"), *case) == pytest.approx(weighted)
    assert computed(l2d.create("surrogate", "realizable:0.3"), *case) == pytest.approx(realizable)


@pytest.mark.parametrize("phi", PHI)
def test_lova_at_zero_is_ova(phi):
    torch.manual_seed(0)
    batch = torch.randn(200, 7), torch.randint(4, (200,)), torch.randint(-1, 4, (200, 3))
    lova, ova = (l2d.create("surrogate", name, phi=phi) for name in ("lova:alpha=0", "ova"))
    assert torch.equal(lova(*batch), ova(*batch))


@pytest.mark.parametrize(
    ("spec", "scores", "loss", "gradient"),
    [
        ("ova", [0, 0, 0], 3 * math.log(2), [-0.5, 0.5, -0.5]),
        ("lova:1", [0, 0, 0], 4 * math.log(2), [-1, 0.5, -0.5]),
        ("lova:1", [100, -100, 100], 0, [0, 0, 0]),
        ("lova:1", [-100, 100, -100], 400, [-2, 1, -1]),
        ("softmax", [0, 0, 0], 2 * math.log(3), [-1 / 3, 2 / 3, -1 / 3]),
        ("softmax", [100, -100, 100], 2 * math.log(2), [0, 0, 0]),
        ("softmax", [-100, 100, -100], 400, [-1, 2, -1]),
    ],
)
def test_values_and_gradients_at_zero_and_far_out(spec, scores, loss, gradient):
    scores = torch.tensor([scores], dtype=torch.float32, requires_grad=True)
    value = l2d.create("surrogate", spec)(scores, torch.tensor([0]), torch.tensor([[0]]))
    value.backward()
    assert value.item() == pytest.approx(loss, abs=1e-4)
    assert scores.grad[0].tolist() == pytest.approx(gradient, abs=1e-4)


def test_python_may_pass_its_own_phi():
    loss = l2d.create("surrogate", "lova", phi=lambda v: (2 - v).abs())
    assert computed(loss, [1.0, 0.5], [0.0], 0, [0]) == 2 * 1 + 2.5 + 2
    assert not loss.gives_class_probs


def test_removing_the_leverage_inverts_theorem_1_and_is_safe_at_certainty():
    eta, a = torch.tensor([[0.6, 0.3, 0.1]]), torch.tensor([0.7, 0.1, 0.4])
    task = l2d.Task(classes="abc", experts="x", team_accuracy=a.tolist())
    loss = l2d.create("surrogate", "lova:2")
    optimum = (eta / (1 - eta) * (1 + 2 * a)).log()
    assert torch.allclose(loss.class_probs(optimum, task), eta)
    assert torch.allclose(loss.class_scores(eta, task), optimum)
    assert loss.class_probs(torch.tensor([[100.0, -200, -200]]), task).tolist() == [[1, 0, 0]]


def test_the_team_accuracy_of_a_class_with_no_cases_is_the_overall_one():
    task = l2d.Task.from_answers(3, [0, 0, 1], [[0, 1], [-1, -1], [1, -1]])
    assert task.team_accuracy == (0.25, 1, 0.5)
    assert task.missing_answers


@pytest.mark.parametrize("spec", EQUATIONS)
def test_a_loss_can_be_pickled(spec):
    loss, case = l2d.create("surrogate", spec), ([1.0, 0.5], [0.0], 0, [0])
    assert computed(pickle.loads(pickle.dumps(loss)), *case) == computed(loss, *case)


@pytest.mark.parametrize(
    ("width", "answers", "message"),
    [(3, [[2]], "K \\+ J outputs"), (4, [2], "N×J answers"), (4, [[True]], "classes that")],
)
def test_arguments_that_would_give_a_plausible_wrong_loss_are_refused(width, answers, message):
    loss = l2d.create("surrogate", "lova")
    with pytest.raises(l2d.InputError, match=message):
        loss(torch.zeros(1, width), torch.tensor([2]), torch.tensor(answers))
