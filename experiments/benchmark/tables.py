"""Whole commands on tables, each beside what a user would compare it with."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
from commands import python, run, scratch
from timing import spread

EXPERTS = 9
_IN_ROWS = ["--reviewer", "who", "--answer", "said"]
ROLES = ["--id", "id", "--label", "truth", "--split", "split", *_IN_ROWS]
# The columns that each layout's file leaves out, and its flags.
LAYOUTS = {
    "a reviewer in each row": ("said_.*", ["--id", "id", *_IN_ROWS]),
    "the same with no id": ("id|said_.*", _IN_ROWS),
    "a column for each expert": ("who|said", ["--id", "id", "--answer", "said_*"]),
    "those with no id": ("id|who|said", ["--answer", "said_*"]),
    "a file of reviews": ("who|said.*", ["--id", "id", "--reviews", "reviews.csv", *_IN_ROWS]),
}
SCRIPT = """
import sys

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

log = pd.read_csv("log.csv")
if "said_0" in log:
    said = log.filter(like="said_")
    log = log.assign(who=said.notna().idxmax(axis=1), said=said.max(axis=1))
elif "said" not in log:
    log = log.merge(pd.read_csv("reviews.csv"), on="id")
x = pd.get_dummies(log.filter(regex="^[xc]"), dtype=float)
x = (x - x.mean()) / x.std()
train, test = log[log.split == "train"], log[log.split == "test"]
model = HistGradientBoostingClassifier() if sys.argv[1] == "trees" else LogisticRegression()
model.fit(x.loc[train.index], train.truth)
skill = {}
for name, own in train.groupby("who"):
    expert = LogisticRegression().fit(x.loc[own.index], own.said == own.truth)
    skill[name] = expert.predict_proba(x.loc[test.index])[:, 1]
probs = model.predict_proba(x.loc[test.index])
deferred = pd.DataFrame(skill).max(axis=1) > probs.max(1)
print((model.classes_[probs.argmax(1)] == test.truth).mean(), deferred.mean())
"""


def write_log(rows: int, numbers: int, words: int, without: str = "said_.*") -> None:
    """Three classes that follow slopes, a product and a category. One expert answers each case."""
    rng = np.random.default_rng(0)
    x, kinds = rng.normal(size=(rows, numbers)), rng.integers(8, size=(rows, words))
    x += rng.normal(size=(rows, 5)) @ rng.normal(size=(5, numbers)) / 3  # Columns go together.
    scores = 2 * x @ rng.normal(size=(numbers, 3)) / np.sqrt(numbers)
    scores[:, 0] += x[:, 0] * x[:, 1]
    scores[:, 1] += (kinds[:, :1] < 3).sum(1)
    truth = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    who = rng.integers(EXPERTS, size=rows)
    right = rng.random(rows) < np.where(x[np.arange(rows), who] > 0, 0.92, 0.7)
    said = np.where(right, truth, (truth + rng.integers(1, 3, rows)) % 3)
    columns = {"id": np.arange(rows), "truth": truth, "who": who, "said": said}
    columns |= {f"x{n}": column for n, column in enumerate(x.T.round(4).copy())}
    columns |= {f"c{n}": column for n, column in enumerate(kinds.T.copy())}
    named = ", ".join(f"'v' || {name} AS {name}" for name in columns if name[0] in "cw")
    added = [f"CASE WHEN who = {j} THEN said END AS said_{j}" for j in range(EXPERTS)]
    added.append("CASE WHEN id % 5 = 0 THEN 'test' ELSE 'train' END AS split")
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    database.register("drawn", columns)
    whole = f"(SELECT * REPLACE ({named}), {', '.join(added)} FROM drawn)"
    database.execute(f"COPY (SELECT * NOT SIMILAR TO '{without}' FROM {whole}) TO 'log.csv'")
    database.execute(f"COPY (SELECT id, who, said FROM {whole}) TO 'reviews.csv'")


def tall(device: str) -> None:
    """`l2d train` on 300,000 rows of 50 columns, beside a script with boosted trees."""
    _beside_the_script((300_000, 45, 5), "trees", device)


def wide(device: str) -> None:
    """`l2d train` on 2,000 rows of 2,000 columns, beside a script with a logistic regression."""
    _beside_the_script((2_000, 2_000, 0), "linear", device)


def busy(device: str) -> None:
    """A small network on the digits beside one busy process, and alone."""
    flags = ["--surrogate", "lova", "--alpha", 1.0, "--expert", "topk:5", "--device", device]
    alone, beside = [], []
    with scratch():
        for turn in range(2):
            alone.append(run("train", *flags, "--json", "--runs", f"alone-{turn}"))
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
                try:
                    beside.append(run("train", *flags, "--json", "--runs", f"beside-{turn}"))
                finally:
                    neighbour.kill()
    _compare("beside a busy process", [t for t, _ in beside], "alone", [t for t, _ in alone])
    print(f"  model's accuracy: {_accuracy(beside[0][1]):.1%} and {_accuracy(alone[0][1]):.1%}")


def predict(device: str) -> None:
    """`l2d predict` of 100 rows, which is nearly all start-up."""
    with scratch():
        write_log(1_000, 15, 5)
        Path("new.csv").write_text("\n".join(Path("log.csv").read_text().splitlines()[:101]))
        run("train", "--dataset", "log.csv", *ROLES, "--device", device)
        times = [run("predict", "runs", "new.csv", "--out", f"{n}.csv")[0] for n in range(5)]
    print(f"  {spread(times)}")


def _beside_the_script(size: tuple[int, int, int], model: str, device: str) -> None:
    shared = ["--dataset", "log.csv", "--label", "truth", "--split", "split", "--device", device]
    for layout, (without, flags) in LAYOUTS.items():
        ours, theirs = [], []
        with scratch():
            write_log(*size, without)
            for turn in range(3):
                theirs.append(python("-c", SCRIPT, model))
                ours.append(run("train", *shared, *flags, "--json", "--runs", f"runs-{turn}"))
        _compare(layout, [t for t, _ in ours], "the script", [t for t, _ in theirs])
        accuracy = float(theirs[0][1].split()[0])
        print(f"    model's accuracy: {_accuracy(ours[0][1]):.1%} and {accuracy:.1%}", flush=True)


def _accuracy(summary: str) -> float:
    return json.loads(summary)["test"]["classifier_accuracy"]


def _compare(first: str, firsts: list[float], second: str, seconds: list[float]) -> None:
    ratio = statistics.median(firsts) / statistics.median(seconds)
    print(f"  {ratio:.2f}×: {first} {spread(firsts)}; {second} {spread(seconds)}")
