"""A simulated day of payments and review desks, for a server that was started with --replay.

Run by itself, it writes timed.csv, the guide's log with the minutes that each review took.
"""

import csv
import heapq
import json
import runpy
import urllib.request
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

HERE = Path(__file__).parent
WORLD = runpy.run_path(str(HERE / "generate.py"))
PACE = {"cards": 3, "transfers": 5, "trainees": 8}


def minutes(desk: str, amount: float, rng: np.random.Generator) -> float:
    """A large payment takes longer to check."""
    return round(PACE[desk] * (amount / 60) ** 0.7 * rng.lognormal(0, 0.3), 1)


class Day:
    """So many payments come from 07:00 to 19:00 in Berlin, and each is due two hours later."""

    def __init__(self, url: str, count: int = 400) -> None:
        self.url, self.now = url, datetime.fromisoformat("2025-07-01T07:00+02:00")
        self.end, self._rng = self.now + timedelta(hours=14), np.random.default_rng(0)
        made = WORLD["payments"](count, 9000, "2025-07-01", 1)
        self.truths = dict(zip(made["payment"].tolist(), made["outcome"].tolist(), strict=True))
        names = ("payment", "amount", "account_months", "channel", "score")
        times = (self.now + timedelta(hours=h) for h in np.sort(self._rng.uniform(0, 12, count)))
        self._coming = [
            (time, {name: made[name][i].item() for name in names}) for i, time in enumerate(times)
        ]

    def call(self, path: str, **body: Any) -> list[dict[str, Any]]:
        """POST the body, or GET with none, at the simulated time."""
        url = f"{self.url}{path}{'&' if '?' in path else '?'}now={quote(self.now.isoformat())}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, json.dumps(body).encode() if body else None) as reply:
            return json.load(reply)["decisions"]

    def review(self, desk: str, case: dict[str, Any]) -> tuple[str, float]:
        """What a desk says of a case, and the minutes that it takes."""
        right = self._rng.random() < WORLD["DESKS"][desk][case["channel"] == "transfer"]
        says_fraud = (self.truths[case["id"]] == "fraud") == right
        return "fraud" if says_fraud else "fine", minutes(desk, case["amount"], self._rng)

    def run(self, reviewer: Callable[[str], Iterator[float]], desks: list[str]) -> None:
        """Submit each payment as it comes. A `reviewer` yields the minutes that it is busy for."""
        turns = [(self.now, desk, reviewer(desk)) for desk in sorted(desks)]
        while (turn := heapq.heappop(turns))[0] < self.end:
            while self._coming and self._coming[0][0] <= turn[0]:
                self.now, case = self._coming.pop(0)
                due = (self.now + timedelta(hours=2)).isoformat()
                self.call("/v1/cases", cases=[case | {"due": due}])
            self.now, desk, steps = turn
            heapq.heappush(turns, (self.now + timedelta(minutes=next(steps)), desk, steps))
        self.now = self.end


if __name__ == "__main__":
    with (HERE / "log.csv").open(newline="") as log, Path("timed.csv").open("w", newline="") as out:
        rows, rng = csv.DictReader(log), np.random.default_rng(0)
        writer = csv.DictWriter(out, [*(rows.fieldnames or ()), "minutes"])
        writer.writeheader()
        for row in rows:
            writer.writerow(row | {"minutes": minutes(row["desk"], float(row["amount"]), rng)})
