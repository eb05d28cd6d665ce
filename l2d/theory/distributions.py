"""What can be true at one input: the classes' probabilities and the experts' accuracy on each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from l2d.core import seeding

WITHIN = ("any", "dominant", "aligned")
LEAST_REGRET = 0.02
DOMINANT = 0.51
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Distributions:
    """M conditional distributions. Experts are independent given the label.

    `eta` is M×K. `accuracy` is M×J×K: the probability that expert j is right when the label is k.
    `price` is that of asking any expert.
    """

    eta: np.ndarray
    accuracy: np.ndarray
    price: float = 0.0

    def __len__(self) -> int:
        return len(self.eta)

    def __getitem__(self, rows: Any) -> "Distributions":
        return Distributions(self.eta[rows], self.accuracy[rows], self.price)

    @property
    def q(self) -> np.ndarray:
        """M×J: the probability that each expert is right."""
        return np.einsum("mjk,mk->mj", self.accuracy, self.eta)

    @property
    def team_accuracy(self) -> np.ndarray:
        """M×K: a_k, the share of answers that are right when the label is k."""
        return self.accuracy.sum(1) / max(self.accuracy.shape[1], 1)

    def regret(self, choices: int) -> np.ndarray:
        """The 0-1 regret of each of the first `choices` decisions, where only those are open."""
        right = np.hstack([self.eta, self.q - self.price])[:, :choices]
        return (right.max(1, keepdims=True) - right).round(9)

    def wrong(self, choices: int) -> np.ndarray:
        """Which decisions are far enough from the best to count as wrong."""
        return self.regret(choices) >= LEAST_REGRET

    def inside(self, within: str) -> np.ndarray:
        """Which distributions belong to the family `within`."""
        if within == "dominant":
            return self.eta.max(1) >= DOMINANT - _ROUNDING
        if within == "aligned":
            team, bayes = self.team_accuracy, self.regret(self.eta.shape[1]) == 0
            return (~bayes | (team >= team.max(1, keepdims=True) - _ROUNDING)).all(1)
        return np.ones(len(self), bool)


def draw(
    classes: int, experts: int, within: str, count: int, seed: int, price: float = 0.0
) -> Distributions:
    """Up to `count` different distributions in whole percents, the easiest to read first."""
    rng = seeding.generator(seed, "check distributions")
    found: dict[bytes, np.ndarray] = {}
    for attempt in range(20 * count):
        step = (10, 5, 1, 1)[attempt % 4]
        eta = _draw_eta(rng, classes, step, within == "dominant")
        aligned = within == "aligned"
        team = [_draw_accuracy(rng, eta, step, aligned, price) for _ in range(experts)]
        accuracy = np.reshape(team, (experts, classes))
        one = Distributions(eta[None] / 100, accuracy[None] / 100, price)
        if one.inside(within)[0] and one.wrong(classes + experts).any():
            table = np.vstack([eta, accuracy]).astype(int)
            found[table.tobytes()] = table
        if len(found) == count:
            break
    tables = np.array(sorted(found.values(), key=_awkwardness)) / 100
    return Distributions(tables[:, 0], tables[:, 1:], price)


def _draw_eta(rng: np.random.Generator, classes: int, step: int, dominant: bool) -> np.ndarray:
    """Class probabilities in percent, as multiples of `step`."""
    shares = rng.dirichlet(np.full(classes, rng.choice([0.5, 1.5, 5])))
    if dominant:
        top = DOMINANT + (1 - DOMINANT) * rng.random() ** 2
        shares = rng.permutation([top, *shares[1:] / shares[1:].sum() * (1 - top)])
    eta = step * np.diff(np.round(np.cumsum([0, *shares]) * 100 / step)).astype(int)
    if step == 1 and not dominant and rng.random() < 0.4:
        # A slight bias shows only where the best class barely leads.
        second, first = np.argsort(eta)[-2:]
        pair = eta[first] + eta[second]
        eta[second] = (pair - round(100 * LEAST_REGRET)) // 2
        eta[first] = pair - eta[second]
    return np.sort(eta)[::-1] if step > 1 and rng.random() < 0.5 else eta


def _draw_accuracy(
    rng: np.random.Generator, eta: np.ndarray, step: int, aligned: bool, price: float
) -> np.ndarray:
    """One expert's accuracy on each class in percent, as multiples of `step`."""
    even = rng.random() < 0.3
    accuracy = np.resize(rng.uniform(0, 100, 1 if even else len(eta)), len(eta))
    if aligned:
        accuracy[eta == eta.max()] = accuracy.max()
    if rng.random() < 0.6:
        # Likewise, where asking is barely better or barely worse than answering.
        lead = rng.choice([-1, 1]) * max(100 * LEAST_REGRET, step) * rng.choice([1, 1.25, 2])
        accuracy += eta.max() + 100 * price + lead - accuracy @ eta / 100
    return step * np.round(accuracy / step).clip(0, 100 // step)


def _awkwardness(table: np.ndarray) -> tuple[Any, ...]:
    """Sorts certainties last, and round numbers, one best class and even experts first."""
    eta, accuracy = table[0], table[1:]
    return (
        bool((table % 100 == 0).any()),
        bool((table % 5).any()),
        bool((eta == eta.max()).sum() > 1),
        bool((table % 10).any()),
        int((accuracy != accuracy[:, :1]).any(1).sum()),
        int((np.diff(eta) >= 0).sum()),
        table.tolist(),
    )
