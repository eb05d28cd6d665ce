"""`desks.py QUEUE LOG`: the simulated desks answer the guide's queue, and audits find the truth."""

import csv
import sys
from pathlib import Path

import numpy as np
from generate import DESKS, tomorrow

if __name__ == "__main__":
    world, rng = tomorrow(), np.random.default_rng(0)
    with Path(sys.argv[1]).open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row, truth in zip(rows, world["outcome"], strict=True):
        desk, other = row.pop("expert"), {"fine": "fraud", "fraud": "fine"}[truth]
        right = desk and rng.random() < DESKS[desk][row["channel"] == "transfer"]
        row |= {"desk": desk, "decision": desk and (truth if right else other)}
        row["outcome"] = truth if row["audit"] == "true" else ""
    with Path(sys.argv[2]).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
