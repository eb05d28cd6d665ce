"""Simulated crowds whose truth is known, and hidden from l2d."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Crowd:
    """Each of `workers` has an accuracy from the range `skill`, and a case gets `answers` answers.

    signal: how far apart the classes lie in the features.
    blind: the share of cases on which everyone sees the same wrong class, and errs from there.
    learnable: whether the features give those cases away, so that a model learns the mistake.
    spammers: the share of workers who always give one answer.
    alone: the share of cases that get one answer only.
    rare: how much less common each class is than the one before.
    """

    classes: int = 3
    workers: int = 3
    answers: int = 3
    skill: tuple[float, float] = (0.7, 0.95)
    signal: float = 1.4
    blind: float = 0
    learnable: bool = False
    spammers: float = 0
    alone: float = 0
    rare: float = 1

    @property
    def names(self) -> np.ndarray:
        return np.array([f"c{k}" for k in range(self.classes)])

    def cases(self, n: int, rng: np.random.Generator) -> tuple[Columns, np.ndarray, np.ndarray]:
        """The features, the true classes, and the classes that the workers see."""
        shares = self.rare ** -np.arange(self.classes, dtype=float)
        truth = rng.choice(self.classes, n, p=shares / shares.sum())
        x = rng.normal(size=(n, self.classes + 2)) + self.signal * np.eye(self.classes + 2)[truth]
        fooled = (ndtr(x[:, -1]) if self.learnable else rng.random(n)) < self.blind
        seen = np.where(fooled, (truth + 1) % self.classes, truth)
        return {"case": np.arange(n)} | {f"x{i}": c for i, c in enumerate(x.T)}, truth, seen

    def said(self, who: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        skill = np.linspace(*self.skill[::-1], self.workers)
        slip = rng.integers(1, self.classes, len(who)) * (rng.random(len(who)) > skill[who])
        spams = (who * 0.618) % 1 > 1 - self.spammers
        return np.where(spams, who, seen + slip) % self.classes

    def reviews(self, seen: np.ndarray, rng: np.random.Generator) -> Columns:
        n = len(seen)
        steps = rng.integers(1, max(self.workers // self.answers, 1) + 1, (n, self.answers))
        who = (rng.integers(self.workers, size=(n, 1)) + steps.cumsum(1)) % self.workers
        given = (np.arange(self.answers) == 0) | (rng.random((n, 1)) >= self.alone)
        case, who = np.nonzero(given)[0], who[given]
        said = self.names[self.said(who, seen[case], rng)]
        return {"case": case, "who": np.char.add("w", who.astype(str)), "said": said}

    def accuracy(
        self, queue: Columns, truth: np.ndarray, seen: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, float]:
        """That of a queue, and of its model alone."""
        who = np.array([int(name[1:] or 0) for name in queue["expert"]])
        model = queue["prediction"] == self.names[truth]
        right = np.where(queue["deferred"], self.said(who, seen, rng) == truth, model)
        return float(right.mean()), float(model.mean())
