"""Logs with little or no truth: how right the labels are, and whether an audit's interval holds.

    python experiments/truths/study.py songs --tables FOLDER
    python experiments/truths/study.py crowds intervals audits

`songs` and `crowds` need the peers: pip install crowd-kit cleanlab.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from crowds import Columns, Crowd

import l2d

Json = dict[str, Any]

ROLES: Json = {"id": "case", "reviewer": "who", "answer": "said"}
CROWDS = {
    "three reviewers": Crowd(),
    "a tenth reviewed twice": Crowd(workers=5, answers=2, alone=0.9, skill=(0.6, 0.95)),
    "300 workers, 8 classes": Crowd(8, 300, skill=(0.4, 0.9), signal=2),
    "a third spam": Crowd(4, 30, spammers=0.35),
    "a rare class": Crowd(2, 20, rare=15, signal=1),
    "useless features": Crowd(workers=10, signal=0, skill=(0.5, 0.9)),
    "a blind spot": Crowd(blind=0.15, learnable=True),
}
ERRING = {
    "independent errors": Crowd(),
    "independent errors, two of five reviewers": Crowd(workers=5, answers=2),
    "a blind spot that the features show": Crowd(blind=0.15, learnable=True),
    "a blind spot that makes deferring lose": Crowd(blind=0.25, signal=2),
}


def songs(options: argparse.Namespace) -> Iterator[str]:
    from peers import peer_labels

    cases = pd.read_csv(options.tables / "songs.csv").rename(columns={"song": "case"})
    reviews = pd.read_csv(options.tables / "answers.csv").set_axis(["case", "who", "said"], axis=1)
    new, truth = pd.read_csv(options.tables / "new_songs.csv"), cases.pop("genre")
    new = new.rename(columns={"song": "case"})
    task = reviews.case.map({name: i for i, name in enumerate(cases.case)})
    right = (reviews.said == truth.to_numpy()[task]).groupby(reviews.who)
    busy, figures = right.mean()[right.size() >= 100], defaultdict(list)
    for seed in range(10):
        checked = np.random.default_rng(seed).permutation(len(cases)) < 0.15 * len(cases)
        partly = cases.copy().assign(genre=truth.where(checked))
        logs = {
            "no truth": {"dataset": cases},
            "15% of truths": {"dataset": partly, "label": "genre"},
            "those alone": {"dataset": partly[checked], "label": "genre"},
        }
        for name, log in logs.items():
            run = l2d.train(**log, reviews=reviews, **ROLES, seed=seed, runs=options.runs)
            model = l2d.predict(run, new)["prediction"] == new.genre
            figures[f"model, {name}"].append(model.mean())
            if name != "those alone":
                found = l2d.labels(run, dataset=log["dataset"], reviews=reviews)
                hits = (found["label"] == truth)[found["source"] == "inferred"]
                experts = run.metrics["test"]["experts"]
                bias = np.mean([experts[who]["accuracy"] - own for who, own in busy.items()])
                figures[f"labels, {name}"].append(hits.mean())
                figures[f"busy workers' bias, {name}"].append(bias)
        theirs = pd.DataFrame({"task": task, "worker": reviews.who, "label": reviews.said})
        for name, labels in peer_labels(cases.filter(like="feature"), theirs, seed).items():
            figures[f"labels, {name}"].append(np.mean(labels == truth))
    for name, values in sorted(figures.items()):
        yield f"{name}: {100 * np.mean(values):.1f} ± {100 * np.std(values, ddof=1):.1f}"


def crowds(options: argparse.Namespace) -> Iterator[str]:
    from peers import peer_labels

    for kind, crowd in CROWDS.items():
        figures = defaultdict(list)
        for seed in range(3):
            rng = np.random.default_rng(seed)
            cases, truth, seen = crowd.cases(2000, rng)
            log: Json = {"dataset": cases, "reviews": crowd.reviews(seen, rng)}
            run = l2d.train(**log, **ROLES, seed=seed, runs=options.runs)
            theirs = pd.DataFrame(log["reviews"]).set_axis(["task", "worker", "label"], axis=1)
            found = peer_labels(pd.DataFrame(cases).filter(like="x"), theirs, seed)
            for name, labels in {"l2d": l2d.labels(run, **log)["label"], **found}.items():
                figures[name].append(np.mean(labels == crowd.names[truth]))
        yield f"{kind}: " + ", ".join(f"{n} {np.mean(v):.1%}" for n, v in figures.items())


class Trial:
    """A simulated log with no truth, the run on it, and what a run's queue is really worth."""

    def __init__(self, crowd: Crowd, n: int, seed: int, runs: str) -> None:
        self.crowd, self.rng = crowd, np.random.default_rng(seed)
        self.cases, truth, seen = crowd.cases(n, self.rng)
        self.truth = crowd.names[truth]
        self.log: Json = {"dataset": self.cases, "reviews": crowd.reviews(seen, self.rng)}
        self._settings = {**self.log, **ROLES, "learner": "linear", "seed": seed, "runs": runs}
        self.run = self.train()

    def train(self, **more: Any) -> l2d.Run:
        return l2d.train(**self._settings | more)

    def filled(self, audit: Columns) -> Columns:
        return audit | {"label": self.truth[audit["id"].astype(int)]}

    def audited(self, count: int) -> l2d.Run:
        return self.train(truths=self.filled(l2d.audit(self.run, count=count, **self.log)))

    def uniformly_audited(self, count: int) -> l2d.Run:
        ids = l2d.audit(self.run, count=self.run.metrics["test"]["forecast"]["cases"], **self.log)
        share = np.full(count, count / len(ids["id"]))
        return self.train(truths=self.filled({"id": ids["id"][:count], "audit_prob": share}))

    def sampled(self, share: float) -> l2d.Run:
        labels = np.where(self.rng.random(len(self.truth)) < share, self.truth, "")
        return self.train(dataset=self.cases | {"truth": labels}, label="truth")

    def judged(self, run: l2d.Run) -> dict[str, bool]:
        new, truth, seen = self.crowd.cases(30_000, self.rng)
        system, model = self.crowd.accuracy(l2d.predict(run, new), truth, seen, self.rng)
        test = run.metrics["test"]
        low, high = test["forecast"]["accuracy_interval"]
        least, most = lead_interval(run)
        return {
            "accuracy held": low <= system <= high,
            "lead held": least <= system - model <= most,
            "helped": test["helped"] is True,
            "wrongly helped": test["helped"] is True and system < model,
        }


def lead_interval(run: l2d.Run) -> list[float]:
    return run.metrics["test"]["forecast"]["baselines"]["model"]["accuracy_interval"]


def intervals(options: argparse.Namespace) -> Iterator[str]:
    for kind, crowd in ERRING.items():
        rows = defaultdict(list)
        for seed in range(options.logs):
            trial = Trial(crowd, 3000, seed, options.runs)
            rows["no truth"].append(trial.judged(trial.run))
            rows["an audit of 100"].append(trial.judged(trial.audited(100)))
            rows["15% of truths"].append(trial.judged(trial.sampled(0.15)))
        for name, found in rows.items():
            counts = ", ".join(f"{key} {n}" for key, n in pd.DataFrame(found).sum().items())
            yield f"{kind}, {name}, of {options.logs}: {counts}"


def audits(options: argparse.Namespace) -> Iterator[str]:
    """The share of a uniform draw's cases with which `audit` reaches its width for the lead."""
    counts = [25, 50, 100, 200, 400]
    for kind, crowd in ERRING.items():
        ours, uniform = [], []
        for seed in range(options.logs // 10):
            trial = Trial(crowd, 10_000, seed, options.runs)
            ours.append([np.ptp(lead_interval(trial.audited(n))) for n in counts])
            uniform.append([np.ptp(lead_interval(trial.uniformly_audited(n))) for n in counts[2:]])
        widths, targets = np.mean(ours, 0), np.mean(uniform, 0)
        needed = np.exp(np.interp(-np.log(targets), -np.log(widths), np.log(counts)))
        shares = (f"{n:.0f} for {m} ({n / m:.0%})" for n, m in zip(needed, counts[2:], strict=True))
        yield f"{kind}: {', '.join(shares)}; widths {(100 * targets).round(1)}"


STUDIES = {study.__name__: study for study in (songs, crowds, intervals, audits)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--tables", type=Path, default=Path())
    parser.add_argument("--logs", type=int, default=100)
    options = parser.parse_args()
    logging.getLogger("l2d").setLevel(logging.ERROR)
    for study in options.studies:
        with tempfile.TemporaryDirectory() as options.runs:
            for line in STUDIES[study](options):
                print(line, flush=True)
