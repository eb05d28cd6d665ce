"""Writes the guide's payments and their three simulated review desks into this folder."""

import csv
from pathlib import Path

import numpy as np

# Each desk's accuracy on card payments and on transfers.
DESKS = {"cards": (0.96, 0.65), "transfers": (0.7, 0.96), "trainees": (0.72, 0.72)}


def payments(n: int, first: int, start: str, days: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(first)
    fraud, transfer = rng.random(n) < 0.25, rng.random(n) < 0.4
    desk = rng.integers(len(DESKS), size=n)
    right = rng.random(n) < np.array(list(DESKS.values()))[desk, transfer * 1]
    signs = fraud[:, None] * [0.9, -0.9] + rng.normal(size=(n, 2))
    age = np.exp(3 + 0.7 * signs[:, 1]).round().astype(int).astype(str)
    words = np.array(["fine", "fraud"])
    return {
        "payment": np.char.add("P", (first + np.arange(n)).astype(str)),
        "day": np.datetime64(start) + np.sort(rng.integers(days, size=n)),
        "amount": np.exp(4 + 0.5 * signs[:, 0]).round(2),
        "account_months": np.where(rng.random(n) < 0.05, "", age),
        "channel": np.where(transfer, "transfer", "card"),
        "score": (1 / (1 + np.exp(-0.9 * (signs[:, 0] - signs[:, 1]) + 0.81))).round(3),
        "desk": np.array(list(DESKS))[desk],
        "decision": words[(fraud == right) * 1],
        "outcome": words[fraud * 1],
    }


def tomorrow() -> dict[str, np.ndarray]:
    return payments(100, 5000, "2025-07-01", 1)


def doubly_reviewed(n: int) -> dict[str, np.ndarray]:
    """A row for each review. Every other payment went to a second desk too."""
    first, rng = payments(n, 7000, "2025-01-06", 140), np.random.default_rng(0)
    second = {name: values[::2] for name, values in first.items()}
    desk = np.array([list(DESKS).index(name) for name in second["desk"]])
    desk = (desk + rng.integers(1, len(DESKS), len(desk))) % len(DESKS)
    skill = np.array(list(DESKS.values()))[desk, (second["channel"] == "transfer") * 1]
    is_fraud = (second["outcome"] == "fraud") == (rng.random(len(desk)) < skill)
    second |= {"desk": np.array(list(DESKS))[desk], "decision": np.where(is_fraud, "fraud", "fine")}
    order = np.argsort(np.append(first["payment"], second["payment"]), kind="stable")
    return {name: np.append(first[name], second[name])[order] for name in first if name != "day"}


def write(name: str, columns: dict[str, np.ndarray]) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    write("log.csv", payments(3000, 1000, "2025-01-06", 140))
    write("june.csv", payments(500, 4000, "2025-06-02", 28))
    write("tomorrow.csv", dict(list(tomorrow().items())[:6]))
    double = doubly_reviewed(3000)
    outcomes = dict(zip(double["payment"], double.pop("outcome"), strict=True))
    write("double.csv", double)
    write("outcomes.csv", {"id": np.array([*outcomes]), "label": np.array([*outcomes.values()])})
    audit = payments(40, 6000, "2025-06-30", 1)
    joined = {"desk": np.full(40, "night"), "decision": audit["outcome"].copy()}
    joined["decision"][:3] = np.where(joined["decision"][:3] == "fine", "fraud", "fine")
    write(
        "answers.csv",
        {
            "payment": np.array(["P5000"]),
            "desk": np.array(["cards"]),
            "decision": np.array(["fine"]),
        },
    )
    write("night.csv", {"payment": audit["payment"], **joined, "outcome": audit["outcome"]})
