"""Two simulated queues whose truth is known, so that any routing can be priced exactly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class Desk:
    """`cards` and `wires` are the chances of being right about a fraud and about a fine payment."""

    languages: str
    price: float
    cards: tuple[float, float]
    wires: tuple[float, float]


DESKS = {
    "seniors": Desk("en|es", 3, (0.92, 0.97), (0.92, 0.97)),
    "cards": Desk("en", 1.5, (0.92, 0.97), (0.55, 0.9)),
    "wires": Desk("en|de", 2, (0.6, 0.9), (0.93, 0.97)),
    "berlin": Desk("de", 2, (0.85, 0.95), (0.85, 0.95)),
    "trainees": Desk("en|es", 1, (0.6, 0.88), (0.6, 0.88)),
}
ROSTER = pd.DataFrame(
    [{"expert": name, "price": d.price, "only_lang": d.languages} for name, d in DESKS.items()]
)
FALSE_ALARM = 10
COSTS = {"fraud": {"fine": "amount"}, "fine": {"fraud": FALSE_ALARM}}


def arrivals(volumes: list[int], seed: int, first_day: int = 0) -> pd.DatetimeIndex:
    """So many times on each day, in order. Three in four gather around one in the afternoon."""
    rng, days = np.random.default_rng(seed), np.repeat(np.arange(len(volumes)), volumes)
    hours = np.where(
        rng.random(len(days)) < 0.75, rng.normal(13, 3.5, len(days)), rng.uniform(0, 24, len(days))
    )
    seconds = np.sort(86_400 * (first_day + days) + (3600 * (hours % 24)).astype(int))
    return pd.Timestamp("2025-03-03", tz="UTC") + pd.to_timedelta(seconds, "s")


class Payments:
    """About 1.5% are fraud. A miss costs the amount. Each desk speaks only some languages."""

    def __init__(self, n: int, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self.cases = c = pd.DataFrame({"id": [f"{seed}/{i}" for i in range(n)]})
        c["day"] = np.linspace(0, 70, n, endpoint=False).astype(int)
        c["amount"] = rng.lognormal(4.2, 1.25, n).round(2)
        c["age"] = rng.geometric(1 / 400, n)
        c["hour"] = rng.integers(24, size=n)
        c["velocity"] = rng.poisson(1.5, n)
        c["ip_risk"], c["noise"] = rng.beta(1, 4, n), rng.normal(size=n)
        for name, values, shares in (
            ("device", ["known", "new", "emulator"], [0.8, 0.17, 0.03]),
            ("shop", [f"shop {i}" for i in range(30)], None),
            ("lang", ["en", "es", "de"], [0.6, 0.2, 0.2]),
            ("channel", ["card", "wire"], [0.7, 0.3]),
        ):
            c[name] = rng.choice(values, n, p=shares)
        signs = {
            "device != 'known' and age < 90": 3.3,
            "velocity > 2 and hour < 5": 2.6,
            "velocity > 2 and amount < 15": 2.8,
            "shop in ['shop 1', 'shop 2', 'shop 3'] and amount > 150": 2.4,
            "device == 'emulator'": 1.5,
        }
        self._risk = c.ip_risk.to_numpy() * np.where(c.channel == "wire", 6.5, 2) - 6.7
        self._risk += sum(size * c.eval(sign).to_numpy() for sign, size in signs.items())
        self.speaks = pd.DataFrame(
            {name: c.lang.str.fullmatch(d.languages) for name, d in DESKS.items()}
        )

    def log(self) -> pd.DataFrame:
        """An older, noisy score passed 15% on, each to a desk that speaks its language."""
        rng, n = self._rng, len(self.cases)
        fraud, score = rng.random(n) < expit(self._risk), self._risk + rng.normal(size=n)
        who = (
            (self.speaks * rng.random(self.speaks.shape))
            .idxmax(axis=1)
            .where(score > np.quantile(score, 0.85))
        )
        right = rng.random(n) < self._right(who.to_numpy(), fraud)[np.arange(n), 1 - fraud]
        return self.cases.assign(
            who=who,
            said=pd.Series(np.where(fraud == right, "fraud", "fine")).where(who.notna()),
            asked_prob=(1 / self.speaks.sum(axis=1)).where(who.notna()),
            truth=np.where(fraud, "fraud", "fine"),
        )

    def cost(self, prediction: np.ndarray, expert: np.ndarray) -> float:
        """The expected cost of 1,000 cases, prices included."""
        wrong, chance = 1 - self._right(expert, prediction == "fraud"), expit(self._risk)
        errors = chance * wrong[:, 0] * self.cases.amount + (1 - chance) * wrong[:, 1] * FALSE_ALARM
        return 1000 * float(
            np.mean(errors + sum(d.price * (expert == name) for name, d in DESKS.items()))
        )

    def _right(self, expert: np.ndarray, alarm: np.ndarray) -> np.ndarray:
        """N×2, the chances of a right answer about a fraud and about a fine payment."""
        right = np.column_stack([alarm, ~alarm]).astype(float)
        for name, desk in DESKS.items():
            skill = np.where(
                (self.cases.channel == "wire").to_numpy()[:, None], desk.wires, desk.cards
            )
            skill[~self.speaks[name].to_numpy()] = 0.2, 0.7
            right[expert == name] = skill[expert == name]
        return right


class Posts:
    """A week of posts to moderate. In week 3 the best reviewer slips and the worst becomes best."""

    CLASSES = np.array(["fine", "spam", "abuse"])
    TEAM = ("north", "south", "east", "west")

    def __init__(self, week: int, seed: int, n: int = 2000) -> None:
        self._rng = rng = np.random.default_rng([week, seed])
        self._truth = rng.choice(3, n, p=[0.6, 0.25, 0.15])
        features = rng.normal(1.5 * (self._truth[:, None] == np.arange(6)))
        self.cases = pd.DataFrame(features.round(3)).add_prefix("x")
        self.cases["id"] = [f"{week}/{i}" for i in range(n)]
        self.cases["day"] = np.sort(rng.integers(7, size=n)) + 7 * week
        self._skill = dict(
            zip(
                self.TEAM,
                (0.92, 0.88, 0.7, 0.85) if week < 3 else (0.8, 0.88, 0.97, 0.85),
                strict=True,
            )
        )

    def feedback(self, expert: np.ndarray, audited: np.ndarray) -> dict[str, np.ndarray]:
        """What these reviewers said, and the truth of the audited cases."""
        right = self._rng.random(len(expert)) < [self._skill.get(name, 0) for name in expert]
        said = self.CLASSES[(self._truth + ~right * self._rng.integers(1, 3, len(expert))) % 3]
        return {
            "said": np.where(expert == "", "", said),
            "truth": np.where(audited, self.CLASSES[self._truth], ""),
        }

    def accuracy(self, prediction: np.ndarray, expert: np.ndarray) -> float:
        model = prediction == self.CLASSES[self._truth]
        return float(
            np.mean([self._skill.get(name, own) for name, own in zip(expert, model, strict=True)])
        )
