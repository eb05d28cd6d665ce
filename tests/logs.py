"""Small generated review logs, and ways to save them."""

import csv
from pathlib import Path

import numpy as np

ROLES = {"id": "case", "label": "truth", "answer": ["ann", "bob"]}
FLAGS = ["--id", "case", "--label", "truth", "--answer", "ann", "--answer", "bob"]
CLASSES = ["Café", "fraud", "ok"]


def review_log(n, seed=0):
    """Columns of text. Ann is good on the first two classes and Bob on the last."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n)

    def answers(skill):
        right = rng.random(n) < np.array(skill)[y]
        said = np.where(right, y, (y + rng.integers(1, 3, n)) % 3)
        return [
            CLASSES[k] if asked else "" for k, asked in zip(said, rng.random(n) < 0.8, strict=True)
        ]

    return {
        "case": [f"c{seed}-{i}" for i in range(n)],
        "amount": [f"{v:.2f}" for v in 1500 + 400 * (y + rng.normal(size=n))],
        "score": ["" if v > 2.5 else f"{v:.4f}" for v in (y == 1) + rng.normal(size=n)],
        "region": [["north", "süd", "west"][k] for k in rng.integers(3, size=n)],
        "truth": [CLASSES[k] for k in y],
        "ann": answers([0.95, 0.95, 0.4]),
        "bob": answers([0.4, 0.4, 0.95]),
    }


def write(path, columns, encoding="utf-8", **dialect):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def read(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def without(columns, *names):
    return {name: values for name, values in columns.items() if name not in names}
