"""Does the forecast say what `predict`'s queue is really worth? On simulated logs, it can be known.

    python experiments/forecast.py [--logs 100] [--cases 6000] [--learner linear] [KIND ...]

Each log is trained on with the `linear` learner, which suits this world and is quick. The run then
routes 20,000 new cases, and that queue is priced exactly, from the world's own probabilities.
"""

import argparse
import logging
import tempfile
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

import l2d
from l2d.core.phrases import CANNOT_TELL

Columns = dict[str, np.ndarray]

CLASSES, TEAM = np.array(["a", "b", "c"]), np.array(["ann", "bob", "cy"])
# Each simulated reviewer's accuracy on the two channels.
SKILL = np.array([[0.95, 0.75], [0.78, 0.93], [0.7, 0.7]])
TESTABLE = ("random", "escalated", "audited")
TRAPS = ("useless", "blind")
KINDS = (*TESTABLE, *TRAPS, "unasked", "crowd-50", "crowd-200", "rare-costly")


class World(Protocol):
    """Some cases, the settings that suit them, and the exact mean loss of any queue for them."""

    columns: Columns
    settings: dict[str, Any]

    def log(self, rng: np.random.Generator) -> Columns: ...

    def loss(self, prediction: np.ndarray, expert: np.ndarray) -> float: ...


class Desk:
    """Three classes with overlapping features. Useless reviewers know only what those show."""

    def __init__(self, kind: str, n: int, rng: np.random.Generator) -> None:
        self.kind, self.team, self.settings = kind, TEAM, dict[str, Any]()
        self.truth, channel = rng.integers(3, size=n), rng.integers(2, size=n)
        x = rng.normal(size=(n, 4)) + 1.4 * np.eye(4)[self.truth]
        self.eta = np.exp(1.4 * x[:, :3]) / np.exp(1.4 * x[:, :3]).sum(1, keepdims=True)
        self.columns = {f"x{i}": x[:, i] for i in range(4)}
        self.columns["channel"] = np.array(["web", "app"])[channel]
        if kind == "useless":
            self.right = np.repeat((self.eta**2).sum(1, keepdims=True), 3, 1)
            self.said = (rng.random((n, 3, 1)) > self.eta.cumsum(1)[:, None, :2]).sum(2)
            return
        # What is hard for the model is somewhat hard for people too.
        self.right = SKILL.T[channel] - 0.15 * (1 - self.eta.max(1, keepdims=True))
        wrong = rng.integers(1, 3, (n, 3)) * (rng.random((n, 3)) > self.right)
        self.said = (self.truth[:, None] + wrong) % 3

    def log(self, rng: np.random.Generator) -> Columns:
        n, sure = len(self.truth), self.eta.max(1)
        old_score = sure + 0.08 * rng.normal(size=n)
        chance = {
            "random": np.full(n, 0.15),
            "escalated": np.where(old_score < 0.6, 1, 0.15),
            "blind": (sure > 0.9) * 1.0,
        }.get(self.kind, np.full(n, 0.5))
        asked, who = rng.random(n) < chance, rng.integers(3, size=n)
        log = self.columns | {
            "who": np.where(asked, TEAM[who], ""),
            "said": np.where(asked, CLASSES[self.said[np.arange(n), who]], ""),
            "truth": CLASSES[self.truth],
        }
        if self.kind == "escalated":
            log["asked_prob"] = np.where(asked, chance / 3, np.nan)
        if self.kind == "audited":
            log["audit_prob"] = np.where(asked, np.where(log["said"] == "a", 0.4, 0.9), 0.15)
            log["truth"] = np.where(rng.random(n) < log["audit_prob"], log["truth"], "")
        if self.kind == "unasked":  # Whoever is wronged complains, and so the truth comes out.
            log |= {"audit_prob": np.full(n, 0.4), "audit": rng.random(n) < 0.4}
            complaint = np.where(asked, log["said"] != log["truth"], self.truth == 0)
            log["truth"] = np.where(log["audit"] | complaint, log["truth"], "")
        return log

    def loss(self, prediction: np.ndarray, expert: np.ndarray) -> float:
        model = (self.eta * (prediction[:, None] == CLASSES)).sum(1)
        theirs = (self.right * (expert[:, None] == self.team)).sum(1)
        return 1 - float(np.where(expert == "", model, theirs).mean())


class Crowd(Desk):
    """Workers who are about as good as the model, of whom some work far more than others."""

    def __init__(self, kind: str, n: int, rng: np.random.Generator, seed: int) -> None:
        super().__init__(kind, n, rng)
        size, own = int(kind.partition("-")[2]), np.random.default_rng(seed)
        self.team, self.activity = np.array([f"w{j}" for j in range(size)]), own.normal(size=size)
        self.right = own.beta(18, 10, (1, size))

    def log(self, rng: np.random.Generator) -> Columns:
        """A sixth of the cases, each with a row for three workers."""
        n = len(self.truth) // 6
        who = np.argsort(-self.activity - rng.gumbel(size=(n, len(self.team))))[:, :3].ravel()
        case = np.arange(n).repeat(3)
        wrong = rng.integers(1, 3, 3 * n) * (rng.random(3 * n) > self.right[0, who])
        log = {"case": case, "who": self.team[who], "truth": CLASSES[self.truth[case]]}
        log["said"], self.settings = CLASSES[(self.truth[case] + wrong) % 3], {"id": "case"}
        return log | {name: values[case] for name, values in self.columns.items()}


class Frauds:
    """Two payments in a hundred are fraud. A miss costs the amount, and a false alarm 10."""

    CATCH = np.array([0.92, 0.8, 0.6])
    CLEAR = np.array([0.97, 0.95, 0.9])
    PRICE = np.array([3, 2, 1])

    def __init__(self, n: int, rng: np.random.Generator) -> None:
        x, amount = rng.normal(size=(n, 2)), np.exp(rng.normal(4.2, 1.25, n)).round(2)
        self.risk = 1 / (1 + np.exp(4.8 - 1.3 * x[:, 0] - 0.6 * x[:, 1]))
        self.columns = {"x0": x[:, 0], "x1": x[:, 1], "amount": amount}
        roster = {"expert": TEAM, "price": self.PRICE, "capacity": np.full(3, np.nan)}
        costs = {"fraud": {"fine": "amount"}, "fine": {"fraud": 10}}
        self.settings: dict[str, Any] = {"roster": roster, "costs": costs}

    def log(self, rng: np.random.Generator) -> Columns:
        n = len(self.risk)
        fraud, who, asked = rng.random(n) < self.risk, rng.integers(3, size=n), rng.random(n) < 0.6
        flagged = rng.random(n) < np.where(fraud, self.CATCH[who], 1 - self.CLEAR[who])
        return self.columns | {
            "who": np.where(asked, TEAM[who], ""),
            "said": np.where(asked, np.where(flagged, "fraud", "fine"), ""),
            "truth": np.where(fraud, "fraud", "fine"),
        }

    def loss(self, prediction: np.ndarray, expert: np.ndarray) -> float:
        theirs, flagged = expert[:, None] == TEAM, prediction == "fraud"
        catch = np.where(expert == "", flagged, theirs @ self.CATCH)
        clear = np.where(expert == "", ~flagged, theirs @ self.CLEAR)
        errors = (
            self.risk * (1 - catch) * self.columns["amount"] + (1 - self.risk) * (1 - clear) * 10
        )
        return float((errors + theirs @ self.PRICE).mean())


def make_world(kind: str, n: int, rng: np.random.Generator, seed: int) -> World:
    if kind == "rare-costly":
        return Frauds(5 * n, rng)
    return Crowd(kind, n, rng, seed) if kind.startswith("crowd") else Desk(kind, n, rng)


@dataclass(frozen=True)
class Trial:
    """`error` and `deferred_error` are the forecast minus the truth. `told`: a figure was shown."""

    error: float
    deferred_error: float
    held: bool
    width: float
    gain: float
    helped: bool
    told: bool


def trial(kind: str, seed: int, cases: int, **settings: Any) -> Trial:
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    world = make_world(kind, cases, rng, seed)
    log, new = world.log(rng), make_world(kind, 20_000, rng, seed)
    settings |= world.settings | {
        name: name for name in ("asked_prob", "audit_prob") if name in log
    }
    with tempfile.TemporaryDirectory() as runs:
        run = l2d.train(
            dataset=log, label="truth", reviewer="who", answer="said", runs=runs, **settings
        )
        test, queue = run.metrics["test"], l2d.predict(run, new.columns)
    forecast, loss = test["forecast"], new.loss(queue["prediction"], queue["expert"])
    true = loss if test["criterion"] == "cost" else 1 - loss
    low, high = forecast[f"{test['criterion']}_interval"]
    return Trial(
        error=forecast[test["criterion"]] - true,
        deferred_error=forecast["deferred"] - queue["deferred"].mean(),
        held=low <= true <= high,
        width=high - low,
        gain=new.loss(queue["prediction"], np.full(len(queue["expert"]), "")) - loss,
        helped=test["helped"] is True,
        told=not test["verdict"].startswith(CANNOT_TELL),
    )


def row(name: str, trials: list[Trial]) -> str:
    """Errors and widths are those of the logs for which a figure was shown."""
    told = [t for t in trials if t.told]
    cells = [name, f"{sum(t.held for t in trials)}", f"{len(told)}", "", "", ""]
    if len(told) >= 10:
        typical = np.sqrt(np.mean([t.error**2 for t in told]))
        width = np.mean([t.width for t in told]) / (2 * 1.96 * typical)
        cells[3:] = (
            f"{100 * np.mean([t.error for t in told]):+.1f}",
            f"{100 * typical:.1f}",
            f"{width:.2f}",
        )
    cells.append(f"{100 * np.mean([abs(t.deferred_error) for t in trials]):.1f}")
    for pays in (True, False):
        said = [t.helped for t in trials if (t.gain > 0) == pays]
        cells.append(f"{sum(said)} of {len(said)}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--cases", type=int, default=6000)
    parser.add_argument("--learner", default="linear")
    parser.add_argument("kinds", nargs="*", default=KINDS)
    options = parser.parse_args()
    logging.getLogger("l2d").setLevel(logging.ERROR)
    print(
        "| Log | Interval held | Figure shown | Bias | Typical error | Width over that needed | "
        "Error in the share deferred | Helped, where it pays | Helped, where it does not |"
    )
    for kind in options.kinds:
        seeds = range(options.logs)
        trials = [trial(kind, seed, options.cases, learner=options.learner) for seed in seeds]
        print(row(kind, trials), flush=True)


if __name__ == "__main__":
    main()
