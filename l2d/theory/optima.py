"""The least conditional risk: overall, and with a given decision on top."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from l2d.theory.descent import REACH, minimise
from l2d.theory.distributions import Distributions
from l2d.theory.risk import Risk

# A goal (decision, choices) asks that none of the first `choices` decision values exceed that of
# `decision`. With one choice there is no competitor, so this goal leaves the scores free.
Goal = tuple[int, int]
FREE: Goal = (0, 1)

# Aiming just inside a tie makes the scores that are found meet their goal exactly.
_INSIDE = 1e-8
_PENALTIES = (4.0, 40.0, 1000.0)
_PRECISION = 1e-10
_STARTS, _ROUNDS, _WITNESSES = 8, 5, 3


@dataclass
class Optima:
    """The best scores found for M distributions and G goals, of which the first is `FREE`.

    `risks` is M×G, and infinite where a goal was not pursued or never met. `scores` is M×G×(K+J).
    """

    goals: list[Goal]
    risks: np.ndarray
    scores: np.ndarray

    def gaps(self, choices: int) -> np.ndarray:
        """M×choices: the risk that it adds to put each decision on top."""
        columns = [self.goals.index((decision, choices)) for decision in range(choices)]
        return self.risks[:, columns] - self.risks[:, :1]

    def offer(
        self, rows: np.ndarray, columns: np.ndarray, risks: np.ndarray, scores: np.ndarray
    ) -> None:
        """Keep whatever beats the best so far. Scores that meet a goal also serve as free ones."""
        for cells in ((rows, columns), (rows, np.zeros_like(columns))):
            np.minimum.at(self.risks, cells, risks)
            best = risks == self.risks[cells]
            self.scores[cells[0][best], cells[1][best]] = scores[best]


def goals_for(*choices: int) -> list[Goal]:
    """`FREE`, then each decision on top, for each number of open choices."""
    return [FREE] + [(each, count) for count in sorted(set(choices)) for each in range(count)]


def measure(
    risk: Risk, distributions: Distributions, scores: np.ndarray, goals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The risk of each row of scores under its distribution, and whether it meets its goal."""
    with torch.no_grad():
        points = torch.from_numpy(scores)
        risks = risk(points, risk.weights(distributions)).numpy()
        values = risk.decision_values(points, distributions.team_accuracy)
    met = _shortfall(values, goals, 0).numpy() <= 0
    return np.where(np.isfinite(risks), risks, np.inf), met


def survey(
    risk: Risk,
    distributions: Distributions,
    goals: list[Goal],
    wanted: np.ndarray,
    rng: np.random.Generator,
) -> Optima:
    """One descent for each cell of the M×G mask `wanted`: fast, and right nearly everywhere."""
    optima = Optima(goals, np.full(wanted.shape, np.inf), np.zeros((*wanted.shape, risk.size)))
    rows, columns = np.nonzero(wanted)
    starts = rng.normal(0, 0.3, (len(rows), risk.size))
    risks, scores = _descend(risk, distributions[rows], starts, np.array(goals)[columns], rng)
    optima.offer(rows, columns, risks, scores)
    _require_a_floor(risk, distributions, optima.scores[:, 0])
    return optima


def restart(
    risk: Risk,
    distributions: Distributions,
    optima: Optima,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """More free descents for these rows, since one can end in a local minimum."""
    rows = rows.repeat(_STARTS)
    starts, free = rng.normal(size=(len(rows), risk.size)), np.tile(FREE, (len(rows), 1))
    optima.offer(rows, np.zeros_like(rows), *_descend(risk, distributions[rows], starts, free, rng))


def settle(
    risk: Risk, distributions: Distributions, goals: list[Goal], rng: np.random.Generator
) -> tuple[Optima, np.ndarray]:
    """Many descents for every goal, and for which distributions the least risk can be trusted.

    It is trusted once several descents agree on it and a further round, from new starts and from
    around the best scores, does not lower it.
    """
    shape = (len(distributions), len(goals))
    optima = Optima(goals, np.full(shape, np.inf), np.zeros((*shape, risk.size)))
    settled, close = np.zeros(len(distributions), bool), risk.zero_gap / 10
    reached: list[list[float]] = [[] for _ in settled]
    for _ in range(_ROUNDS):
        before = optima.risks[:, 0].copy()
        rows, columns, turn = np.nonzero(np.ones((*shape, _STARTS), bool) & ~settled[:, None, None])
        # Pulling the best scores in frees any that ran out onto a plateau too early.
        pull = np.resize([0, 0, 0, 0, 1, 1, 0.5, 0.1], _STARTS)[turn, None]
        spread = np.resize([0.3, 1, 2, 4, 0.01, 0.3, 0.3, 0.3], _STARTS)[turn, None]
        starts = pull * optima.scores[rows, columns]
        starts += spread * rng.normal(size=starts.shape)
        risks, scores = _descend(risk, distributions[rows], starts, np.array(goals)[columns], rng)
        optima.offer(rows, columns, risks, scores)
        for row in np.flatnonzero(~settled):
            reached[row] += risks[rows == row].tolist()
            level = optima.risks[row, 0] + close
            agreed = sum(each <= level for each in reached[row]) >= _WITNESSES
            settled[row] = agreed and before[row] <= level < np.inf
        if settled.all():
            break
    return optima, settled


def _descend(
    risk: Risk,
    distributions: Distributions,
    starts: np.ndarray,
    goals: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Risks and scores that meet the goals, by an exact penalty that rises until they do."""
    risks, scores = np.full(len(starts), np.inf), starts.copy()
    left = np.arange(len(starts))
    for penalty in _PENALTIES:
        found = _penalised(risk, distributions[left], starts, goals[left], penalty)
        values, met = measure(risk, distributions[left], found, goals[left])
        risks[left[met]], scores[left[met]] = values[met], found[met]
        left = left[~met]
        if not len(left):
            break
        starts = rng.normal(0, 0.3, (len(left), risk.size))
    return risks, scores


def _penalised(
    risk: Risk, distributions: Distributions, starts: np.ndarray, goals: np.ndarray, penalty: float
) -> np.ndarray:
    weights, team = risk.weights(distributions) / risk.unit, distributions.team_accuracy

    @torch.enable_grad()
    def objective(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = torch.from_numpy(points).requires_grad_()
        shortfall = _shortfall(risk.decision_values(scores, team[rows]), goals[rows], _INSIDE)
        total = risk(scores, weights[rows]) + penalty * shortfall
        gradient = risk.gradient(total.sum(), scores).numpy()
        if risk.given:
            gradient[:, : risk.classes] = 0
        return total.detach().numpy(), gradient

    return minimise(objective, risk.pinned(starts, distributions), _PRECISION)


def _shortfall(values: Tensor, goals: np.ndarray, lead: float) -> Tensor:
    """By how much, in all, each goal's decision fails to be `lead` ahead of its others."""
    decision, choices = goals[:, :1], goals[:, 1:]
    columns = np.arange(values.shape[1])
    others = torch.from_numpy((columns < choices) & (columns != decision))
    behind = values - values.gather(1, torch.from_numpy(decision)) + lead
    return behind.where(others, 0).relu().sum(1)


def _require_a_floor(risk: Risk, distributions: Distributions, scores: np.ndarray) -> None:
    """Raise if the risk is still falling fast where the scores ran out of room."""
    far = np.abs(scores).max(1) > REACH / 1000
    if not far.any():
        return
    free = np.tile(FREE, (far.sum(), 1))
    here, nearer = (measure(risk, distributions[far], scores[far] * t, free)[0] for t in (1, 0.5))
    start = measure(risk, distributions[far], scores[far] * 0, free)[0]
    if ((nearer - here > 0.1 * risk.unit) & (start - here > 1000 * risk.unit)).any():
        raise risk.loss.fault(
            "has no least risk: it keeps falling as the scores grow. Check the sign of each term."
        )
