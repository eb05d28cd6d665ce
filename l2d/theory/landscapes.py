"""How a surrogate's optimum changes across the simplex, and with its `alpha`."""

from dataclasses import dataclass

import numpy as np

from l2d.core import seeding
from l2d.core.parts import factory
from l2d.core.parts.surrogate import Surrogate
from l2d.theory.distributions import LEAST_REGRET, Distributions
from l2d.theory.optima import FREE, goals_for, survey
from l2d.theory.risk import Risk


@dataclass(frozen=True)
class SimplexMap:
    """The decisions on N small triangles, each judged at its centre.

    `corners` is N×3×3: the η of each corner. `decision` is −1 where unequal decisions tie,
    and `wrong` marks the triangles where a wrong one reaches the least risk.
    """

    corners: np.ndarray
    bayes: np.ndarray
    decision: np.ndarray
    wrong: np.ndarray


def simplex_map(risk: Risk, accuracy: np.ndarray, seed: int, steps: int = 30) -> SimplexMap:
    """The surrogate's decision for every η over three classes, with the J×3 `accuracy` fixed."""
    upward, downward = np.eye(3), 1 - np.eye(3)
    triangles = [
        np.array([i, j, total - i - j]) + shape
        for total, shape in ((steps - 1, upward), (steps - 2, downward))
        for i in range(total + 1)
        for j in range(total + 1 - i)
    ]
    corners = np.array(triangles) / steps
    cells = Distributions(corners.mean(1), np.tile(accuracy, (len(corners), 1, 1)), risk.price)
    goals = goals_for(risk.size)
    wanted = np.ones((len(cells), len(goals)), bool)
    optima = survey(risk, cells, goals, wanted, seeding.generator(seed, "check simplex"))
    gaps, regret = optima.gaps(risk.size), cells.regret(risk.size)
    reached = gaps < gaps.min(1, keepdims=True) + risk.zero_gap
    wrong = (reached & cells.wrong(risk.size)).any(1)
    decision = np.where(reached, regret, np.inf).argmin(1)
    decision[(reached.sum(1) > 1) & (reached & (regret > LEAST_REGRET / 4)).any(1)] = -1
    return SimplexMap(corners, regret.argmin(1), decision, wrong)


def margin_cases(classes: int, experts: int) -> dict[str, Distributions]:
    """One falling η, with experts whose accuracy falls with it, is even, or rises."""
    eta = 0.75 ** np.arange(classes)
    falling = np.linspace(0.9, 0.1, classes)
    accuracies = {
        "experts best on the likeliest class": falling,
        "experts equally good on all": np.full(classes, 0.5),
        "experts worst on the likeliest class": falling[::-1],
    }
    return {
        name: Distributions(eta[None] / eta.sum(), np.tile(accuracy, (1, experts, 1)))
        for name, accuracy in (accuracies if experts else {"no expert": falling}).items()
    }


def optimal_scores(risk: Risk, distributions: Distributions, seed: int = 0) -> np.ndarray:
    """M×(K+J): scores of least conditional risk, as the best of three descents."""
    wanted = np.ones((len(distributions), 3), bool)
    rng = seeding.generator(seed, "check optima")
    return survey(risk, distributions, [FREE] * 3, wanted, rng).scores[:, 0]


def margins(
    surrogate: Surrogate, distributions: Distributions, alphas: np.ndarray, seed: int = 0
) -> dict[float, np.ndarray]:
    """For each α that the surrogate takes: the lead of the likeliest class's optimal score."""
    _, experts, classes = distributions.accuracy.shape
    likeliest = np.eye(classes, dtype=bool)[distributions.eta.argmax(1)]
    found = {}
    for alpha in alphas.tolist():
        try:
            varied = factory.create("surrogate", surrogate, alpha=alpha)
            risk = Risk(varied, classes, experts, distributions.price)
            g = optimal_scores(risk, distributions, seed)[:, :classes]
        except Exception:
            # A part states the range of a parameter only by refusing what lies outside it.
            continue
        found[alpha] = g[likeliest] - g.max(1, where=~likeliest, initial=-np.inf)
    return found
