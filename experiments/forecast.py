"""Does the forecast say what `predict`'s queue is really worth? On simulated logs, it can be known.

    python experiments/forecast.py [--logs 100] [--cases 6000] [--learner linear]

Each log is trained on with the `linear` learner, which suits this world and is quick. The run then
routes 20,000 new cases, and that queue is priced exactly, from the world's own probabilities.
"""

import argparse
import logging
import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np

import l2d

CLASSES, TEAM = np.array(["a", "b", "c"]), np.array(["ann", "bob", "cy"])
# Each simulated reviewer's accuracy on the two channels.
SKILL = np.array([[0.95, 0.75], [0.78, 0.93], [0.7, 0.7]])
TESTABLE = ("random", "escalated", "audited")
TRAPS = ("useless", "blind")


class World:
    """Three classes with overlapping features. Useless reviewers know only what those show."""

    def __init__(self, n: int, rng: np.random.Generator, useless: bool = False) -> None:
        self.truth, channel = rng.integers(3, size=n), rng.integers(2, size=n)
        x = rng.normal(size=(n, 4)) + 1.4 * np.eye(4)[self.truth]
        self.eta = np.exp(1.4 * x[:, :3]) / np.exp(1.4 * x[:, :3]).sum(1, keepdims=True)
        self.columns = {f"x{i}": x[:, i] for i in range(4)}
        self.columns["channel"] = np.array(["web", "app"])[channel]
        if useless:
            self.right = np.repeat((self.eta**2).sum(1, keepdims=True), 3, 1)
            self.said = (rng.random((n, 3, 1)) > self.eta.cumsum(1)[:, None, :2]).sum(2)
            return
        # What is hard for the model is somewhat hard for people too.
        self.right = SKILL.T[channel] - 0.15 * (1 - self.eta.max(1, keepdims=True))
        wrong = rng.integers(1, 3, (n, 3)) * (rng.random((n, 3)) > self.right)
        self.said = (self.truth[:, None] + wrong) % 3

    def accuracy(self, prediction: np.ndarray, expert: np.ndarray) -> float:
        model = (self.eta * (prediction[:, None] == CLASSES)).sum(1)
        theirs = (self.right * (expert[:, None] == TEAM)).sum(1)
        return float(np.where(expert == "", model, theirs).mean())


def make_log(kind: str, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    world = World(n, rng, useless=kind == "useless")
    old_score = world.eta.max(1) + 0.08 * rng.normal(size=n)
    chance = {
        "random": np.full(n, 0.15),
        "escalated": np.where(old_score < 0.6, 1, 0.15),
        "audited": np.full(n, 0.5),
        "useless": np.full(n, 0.5),
        "blind": (world.eta.max(1) > 0.9) * 1.0,
    }[kind]
    asked, who = rng.random(n) < chance, rng.integers(3, size=n)
    log = world.columns | {
        "who": np.where(asked, TEAM[who], ""),
        "said": np.where(asked, CLASSES[world.said[np.arange(n), who]], ""),
        "truth": CLASSES[world.truth],
    }
    if kind == "escalated":
        log["asked_prob"] = np.where(asked, chance / 3, np.nan)
    if kind == "audited":
        log["audit_prob"] = np.where(asked, np.where(log["said"] == "a", 0.4, 0.9), 0.15)
        log["truth"] = np.where(rng.random(n) < log["audit_prob"], log["truth"], "")
    return log


@dataclass(frozen=True)
class Trial:
    """`error` and `deferred_error` are the forecast minus the truth."""

    error: float
    deferred_error: float
    held: bool
    width: float
    gain: float
    helped: bool


def trial(kind: str, seed: int, cases: int, **settings: Any) -> Trial:
    rng = np.random.default_rng([seed, (*TESTABLE, *TRAPS).index(kind)])
    log, new = make_log(kind, cases, rng), World(20_000, rng, useless=kind == "useless")
    settings |= {name: name for name in ("asked_prob", "audit_prob") if name in log}
    with tempfile.TemporaryDirectory() as runs:
        run = l2d.train(
            dataset=log, label="truth", reviewer="who", answer="said", runs=runs, **settings
        )
        test, queue = run.metrics["test"], l2d.predict(run, new.columns)
    forecast, true = test["forecast"], new.accuracy(queue["prediction"], queue["expert"])
    low, high = forecast["accuracy_interval"]
    return Trial(
        error=forecast["accuracy"] - true,
        deferred_error=forecast["deferred"] - queue["deferred"].mean(),
        held=low <= true <= high,
        width=high - low,
        gain=true - new.accuracy(queue["prediction"], np.full(20_000, "")),
        helped=test["helped"] is True,
    )


def row(name: str, groups: list[list[Trial]]) -> str:
    """Each group of trials has its own typical error, which its intervals and gains are set by."""
    trials, needed, clear = [t for group in groups for t in group], [], []
    for group in groups:
        typical = np.sqrt(np.mean([t.error**2 for t in group]))
        needed.append(2 * 1.96 * typical)
        clear += [t.helped for t in group if t.gain >= 4 * typical]
    cells = [
        name,
        f"{100 * np.mean([t.error for t in trials]):+.2f}",
        f"{100 * np.mean(needed) / 2 / 1.96:.2f}",
        f"{100 * np.mean([abs(t.deferred_error) for t in trials]):.1f}",
        f"{np.mean([t.held for t in trials]):.1%}",
        f"{np.mean([t.width for t in trials]) / np.mean(needed):.2f}",
        f"{sum(t.helped for t in trials)} of {len(trials)}",
        f"{sum(clear)} of {len(clear)}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--cases", type=int, default=6000)
    parser.add_argument("--learner", default="linear")
    options = parser.parse_args()
    logging.getLogger("l2d").setLevel(logging.ERROR)
    settings = {"learner": options.learner}
    print(
        "| Log | Bias | Typical error | Error in the share deferred | Interval held | "
        "Width over that needed | Said to help | Where the gain is 4 errors |"
    )
    done = {}
    for kind in (*TESTABLE, *TRAPS):
        done[kind] = [trial(kind, seed, options.cases, **settings) for seed in range(options.logs)]
        print(row(kind, [done[kind]]), flush=True)
        if kind == TESTABLE[-1]:
            print(row("all three", list(done.values())), flush=True)


if __name__ == "__main__":
    main()
