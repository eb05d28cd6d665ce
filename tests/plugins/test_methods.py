"""The losses for teams, prices and second stages, against their equations and their optima."""

import itertools
import math

import numpy as np
import pytest
import torch

import l2d

K = 3


def softmax(u):
    total = sum(map(math.exp, u))
    return [math.exp(each) / total for each in u]


def logistic(v):
    return math.log1p(math.exp(-v))


def picce(g, d, y, c, prices):
    p, right = softmax(g + d), [j for j, cj in enumerate(c) if cj]
    return -math.log(p[y]) - (math.log(max(p[K + j] for j in right)) if right else 0)


def picce_ova(g, d, y, c, prices):
    best = max((j for j, cj in enumerate(c) if cj), key=d.__getitem__, default=None)
    classes = sum(logistic(gk if k == y else -gk) for k, gk in enumerate(g))
    return classes + sum(logistic(dj if j == best else -dj) for j, dj in enumerate(d))


def smoothing_free(g, d, y, c, prices):
    """As it is published, for one expert."""
    psi, (price,) = [-math.log(p) for p in softmax(g + d)], prices
    return psi[y] + ((1 - price) * psi[K] if c[0] else price * min(psi[:K]))


def triage(g, d, y, c, prices):
    classifier, model_right = -math.log(softmax(g)[y]), g[y] == max(g)
    if c[0] == model_right:
        return classifier
    return logistic(d[0]) if c[0] else classifier + logistic(-d[0])


def two_stage(psi):
    def loss(g, d, y, c, prices):
        weights = [g[y] == max(g), *(cj - price for cj, price in zip(c, prices, strict=True))]
        chances = softmax([max(g), *d])
        terms = zip(weights, chances, strict=True)
        return sum(w * psi(p if w >= 0 else max(p, 0.01 / len(weights))) for w, p in terms)

    return loss


def one_stage(g, d, y, c, prices):
    mu = [k != y for k in range(K)] + [1 - cj + price for cj, price in zip(c, prices, strict=True)]
    return -sum(sum(mu[:j] + mu[j + 1 :]) * math.log(p) for j, p in enumerate(softmax(g + d)))


def population(g, d, y, c, prices):
    alone = [softmax([*g, dj]) for dj in d]
    return np.mean([-math.log(p[y]) - cj * math.log(p[K]) for p, cj in zip(alone, c, strict=True)])


def task_of(prices):
    return l2d.Task(classes="xyz", experts="abcdefgh"[: len(prices)], prices=prices)


def losses_of(spec, scores, labels, answers, prices):
    step = l2d.Step.alone(scores, len(prices), task_of(prices))
    return l2d.create("surrogate", spec)(scores, labels, answers, step)


@pytest.mark.parametrize(
    ("spec", "equation", "prices"),
    [
        ("picce", picce, (0, 0, 0)),
        ("picce:base=ova", picce_ova, (0, 0, 0)),
        ("smoothing_free", smoothing_free, (0.3,)),
        ("triage", triage, (0,)),
        ("two_stage", two_stage(lambda p: -math.log(p)), (0, 0, 0)),
        ("two_stage:q=0.5", two_stage(lambda p: 2 - 2 * math.sqrt(p)), (0.1, 0.4)),
        ("two_stage:q=1", two_stage(lambda p: 1 - p), (0.1, 0.4)),
        ("two_stage", two_stage(lambda p: -math.log(p)), (0.1, 0.4)),
        ("one_stage", one_stage, (0.1, 0, 0.4)),
        ("population", population, (0, 0, 0)),
    ],
)
def test_a_loss_is_its_equation(spec, equation, prices):
    rng = np.random.default_rng(0)
    scores = 2 * rng.normal(size=(200, K + len(prices)))
    labels, answers = rng.integers(K, size=200), rng.integers(K, size=(200, len(prices)))
    expected = [
        equation(row[:K], row[K:], y, (said == y).tolist(), prices)
        for row, y, said in zip(scores.tolist(), labels, answers, strict=True)
    ]
    found = losses_of(spec, *map(torch.from_numpy, (scores, labels, answers)), prices)
    assert found.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("spec", "plain", "experts"),
    [
        ("picce", "softmax", 1),
        ("picce:base=ova", "ova", 1),
        ("population", "softmax", 1),
        ("smoothing_free", "softmax", 3),
    ],
)
def test_with_one_expert_or_no_price_a_loss_is_the_one_that_it_extends(spec, plain, experts):
    torch.manual_seed(0)
    cases = torch.randn(50, K + experts), torch.randint(K, (50,)), torch.randint(K, (50, experts))
    free = (0,) * experts
    torch.testing.assert_close(losses_of(spec, *cases, free), losses_of(plain, *cases, free))


def optimum(spec, eta, q, prices, given=False):
    """The scores of least risk, for experts who are right independently of the label."""
    outcomes = torch.tensor(list(itertools.product(range(K), *[(0, 1)] * len(q))))
    labels, right = outcomes[:, 0], outcomes[:, 1:].bool()
    eta, q = torch.tensor(eta).double(), torch.tensor(q).double()
    chances = eta[labels] * q.where(right, 1 - q).prod(1)
    return least_risk(spec, labels, right, chances, torch.cat([eta, q]).log(), prices, given)


def least_risk(spec, labels, right, chances, start, prices, given=False):
    answers, free = (labels[:, None] + ~right) % K, start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([free], max_iter=200, line_search_fn="strong_wolfe")

    def scores():
        return torch.cat([start[:K], free[K:]]) if given else free

    def risk():
        optimizer.zero_grad()
        value = chances @ losses_of(spec, scores().expand(len(labels), -1), labels, answers, prices)
        value.backward()
        return value

    optimizer.step(risk)
    return scores().detach()


def test_picce_leaves_the_classes_half_the_mass_however_large_the_team():
    eta, q = [0.6, 0.3, 0.1], np.array([0.8, 0.75, 0.7, 0.65, 0.6])
    first_right = q * np.cumprod([1, *(1 - q[:-1])])
    for spec, experts in (("picce", first_right), ("softmax", q)):
        found = optimum(spec, eta, q, (0,) * len(q)).softmax(0)
        assert found.tolist() == pytest.approx([*eta, *experts] / (1 + experts.sum()), abs=1e-3)


@pytest.mark.parametrize(("price", "choice"), [(0.1, K), (0.3, 0)])
def test_smoothing_free_counts_the_price_and_lifts_only_the_top_class(price, choice):
    weights = np.array([0.6 + 0.2 * price, 0.3, 0.1, 0.8 * (1 - price)])
    found = optimum("smoothing_free", [0.6, 0.3, 0.1], [0.8], (price,)).softmax(0)
    assert found.tolist() == pytest.approx(weights / weights.sum(), abs=1e-3)
    assert found.argmax() == choice


@pytest.mark.parametrize(("prices", "choice"), [((0, 0), K), ((0.3, 0), K + 1), ((0.3, 0.2), 0)])
def test_two_stage_picks_the_cheapest(prices, choice):
    assert optimum("two_stage", [0.6, 0.3, 0.1], [0.8, 0.7], prices, given=True).argmax() == choice


def test_two_stage_shares_its_mass_by_one_less_each_cost():
    found = optimum("two_stage", [0.6, 0.3, 0.1], [0.8, 0.7], (0.3, 0.1), given=True)
    worth = np.array([0.6, 0.8 - 0.3, 0.7 - 0.1])
    assert found[[0, K, K + 1]].softmax(0).tolist() == pytest.approx(worth / worth.sum(), abs=1e-3)


def test_two_stage_has_an_optimum_where_an_expert_is_never_worth_the_price():
    found = optimum("two_stage", [0.6, 0.3, 0.1], [0.2], (0.4,), given=True)
    assert found[[0, K]].softmax(0).tolist() == pytest.approx([0.995, 0.005], abs=1e-3)


def test_one_stage_ranks_labels_and_experts_by_expected_cost():
    eta, q, prices = np.array([0.5, 0.4, 0.1]), np.array([0.8, 0.7, 0.3]), (0.35, 0.1, 0)
    costs = np.array([*(1 - eta), *(1 - q + prices)])
    found, others = optimum("one_stage", eta, q, prices), costs.sum() - costs
    assert found.softmax(0).tolist() == pytest.approx(others / others.sum(), abs=1e-4)
    assert found.argsort(descending=True).tolist() == costs.argsort().tolist()


@pytest.mark.parametrize(
    "spec",
    [
        *("lova", "softmax", "asm", "separate", "mixture", "picce", "picce:base=ova"),
        *("smoothing_free", "two_stage", "two_stage:q=1", "one_stage", "population"),
        *("ww:logistic", "cs:logistic", "llw:logistic"),
    ],
)
def test_a_loss_says_truly_whether_its_optimum_ranks_all_experts(spec):
    """They are right 80, 78, 40 and 6% of the time, and the second only where the first is."""
    # Each row has the chance that the experts are right like this, whatever the label.
    patterns = {(1, 1, 1, 0): 0.28, (1, 1, 0, 0): 0.5, (1, 0, 0, 0): 0.02, (0, 0, 1, 0): 0.12}
    patterns |= {(0, 0, 0, 1): 0.06, (0, 0, 0, 0): 0.02}
    eta, loss = torch.tensor([0.6, 0.3, 0.1]).double(), l2d.create("surrogate", spec)
    labels = torch.arange(K).repeat_interleave(len(patterns))
    right = torch.tensor([*patterns]).bool().repeat(K, 1)
    chances = eta[labels] * torch.tensor([*patterns.values()]).repeat(K)
    start = torch.cat([eta.log(), torch.zeros(4)])
    scores = least_risk(spec, labels, right, chances, start, (0,) * 4, "two_stage" in spec)
    worth = loss.decision_values(scores[None], task_of((0,) * 4))[0, K:]
    # A score that has run off to −∞ holds no rank.
    is_ranked = (worth.diff() < -0.002).all() and worth.max() - worth.min() < 8
    assert loss.ranks_experts == is_ranked


def test_prices_reach_the_device_once(monkeypatch):
    made, tensor = [], torch.tensor
    monkeypatch.setattr(torch, "tensor", lambda *a, **kw: made.append(a) or tensor(*a, **kw))
    monkeypatch.setattr(torch.Tensor, "new_tensor", lambda _, values: torch.tensor(values))
    cases = torch.randn(4, K + 2), torch.zeros(4).long(), torch.zeros(4, 2).long()
    for spec in ("two_stage", "smoothing_free", "one_stage") * 2:
        losses_of(spec, *cases, (0.123, 0.321))
    assert made == [((0.123, 0.321),)]


def test_triage_does_not_train_the_classifier_where_only_the_expert_is_right():
    scores = torch.tensor([[2.0, 0, 0, 0]] * 2, requires_grad=True)
    losses_of(
        "triage", scores, torch.tensor([1, 1]), torch.tensor([[1], [2]]), (0,)
    ).sum().backward()
    assert scores.grad[:, :K].any(1).tolist() == [False, True]


def test_triage_beats_its_classifier_and_its_expert():
    expert = "topk:3,accuracy=0.95"
    run = l2d.train(dataset="gaussians:2000", surrogate="triage", expert=expert, epochs=15)
    test = run.metrics["test"]
    alone = test["classifier_accuracy"], test["experts"]["topk"]["accuracy"]
    assert test["system_accuracy"] > max(alone) + 0.05


def test_a_price_on_the_roster_makes_smoothing_free_defer_less():
    def coverage(price):
        settings = {"dataset": "gaussians:1000", "expert": "uniform:0.8", "epochs": 15}
        roster = [{"expert": "uniform", "price": price}]
        run = l2d.train(**settings, surrogate="smoothing_free", roster=roster)
        return run.metrics["test"]["coverage"]

    assert coverage(0.4) > coverage(0) + 0.3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"surrogate": "two_stage"}, "--frozen"),
        ({"surrogate": "triage", "experts": ["topk:2", "topk:3"]}, "exactly one expert"),
        ({"surrogate": "two_stage:q=2"}, "between 0 and 1"),
        ({"surrogate": "picce:base=hinge"}, "softmax or ova"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(l2d.InputError, match=message):
        l2d.train(dataset="gaussians:100", **settings)


def test_population_routes_to_a_newcomer_better_than_the_teams_mean_would():
    """Each expert knows three neighbouring classes, and nobody in training the newcomer's three."""
    *team, newcomer = (f"topk:3,accuracy=0.95,start={start}" for start in range(6))
    run = l2d.train(dataset="gaussians:3000", surrogate="population", experts=team, epochs=15)
    data, rng = l2d.create("dataset", "gaussians:3000").load(), np.random.default_rng(1)
    inputs, labels = data.inputs[data.splits["test"]], data.labels[data.splits["test"]]

    def answers(expert, labels):
        return l2d.create("expert", expert).answer(None, labels, l2d.Task(classes="012345"), rng)

    def record_of(*experts):
        seen = np.arange(60) % 6
        said = np.concatenate([answers(expert, seen) for expert in experts])
        return {"expert": ["new"] * len(said), "answer": said, "label": np.resize(seen, len(said))}

    def accuracy(reviews):
        queue = l2d.predict(run, inputs, roster=[{"expert": "new"}], reviews=reviews)
        final = np.where(queue["expert"] == "new", said, queue["prediction"].astype(int))
        return np.mean(final == labels)

    said = answers(newcomer, labels)
    own, teams_mean, unknown = map(accuracy, (record_of(newcomer), record_of(*team), None))
    assert own > max(teams_mean, unknown, run.metrics["test"]["classifier_accuracy"]) + 0.05
