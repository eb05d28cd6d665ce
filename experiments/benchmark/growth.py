"""How the time and the memory of whole commands grow with their rows."""

import sqlite3
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
from commands import scratch
from tables import ROLES, write_log

import l2d

SIZES = (100_000, 1_000_000)
Cost = tuple[float, float]  # Seconds and gigabytes.
# A child's peak memory starts at its parent's, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time

start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def table(device: str) -> None:
    """`train`, `predict` and `monitor` on the log of `tall`, and `log` on a store of its cases."""
    found: dict[str, list[Cost]] = {}
    for rows in SIZES:
        with scratch():
            write_log(rows, 45, 5)
            duckdb.execute("COPY (SELECT * REPLACE (-1 - id AS id) FROM 'log.csv') TO 'new.csv'")
            train = ["train", "--dataset", "log.csv", *ROLES, "--device", device]
            found.setdefault("train", []).append(_measured(*train))
            _fill_store(rows)
            for command in (
                ["predict", "runs", "new.csv", "--out", "queue.csv"],
                ["monitor", "runs", "new.csv"],
                ["log", "store.db", "--out", "out.csv"],
            ):
                found.setdefault(command[0], []).append(_measured(*command))
    _show(found)


def json_lines(device: str) -> None:
    """`train` on the first log of `table`, saved as JSON Lines."""
    with scratch():
        write_log(SIZES[0], 45, 5)
        duckdb.execute("COPY (FROM 'log.csv') TO 'log.jsonl'")
        time, memory = _measured("train", "--dataset", "log.jsonl", *ROLES, "--device", device)
    print(f"  {time:.1f} s, {memory:.2f} GB")


def crowd(device: str) -> None:
    """`train`, `labels` and `audit` on answers with no truth: five a case, by 100 people."""
    found: dict[str, list[Cost]] = {}
    features = ", ".join(
        f"round(random() + (i % 5 = {n % 5})::INT / 4, 4) AS x{n}" for n in range(20)
    )
    who = "(hash(i) + 19 * turn) % 100"
    said = f"(i + (random() < 0.1 + {who} / 300)::INT * (1 + hash(i, turn) % 4)) % 5"
    roles = ["--id", "i", "--reviews", "reviews.csv", "--reviewer", "who", "--answer", "said"]
    for answers in SIZES:
        cases = f"range({answers // 5}) t(i)"
        reviews = f"SELECT i, 'w' || {who} AS who, {said} AS said FROM {cases}, range(5) u(turn)"
        with scratch():
            duckdb.execute(f"COPY (SELECT i, {features} FROM {cases}) TO 'log.csv'")
            duckdb.execute(f"COPY ({reviews}) TO 'reviews.csv'")
            for command in (
                ["train", "--dataset", "log.csv", *roles, "--device", device],
                ["labels", "runs", "--out", "labels.csv"],
                ["audit", "runs", "--count", "300", "--out", "audit.csv"],
            ):
                found.setdefault(command[0], []).append(_measured(*command))
    _show(found)


def _fill_store(rows: int) -> None:
    """A thousand real decisions, and copies of them under other ids."""
    cases = pd.read_csv("new.csv", nrows=1000).drop(columns=["truth", "who", "said"])
    with l2d.Router(next(Path("runs").glob("[!.]*")), store="store.db") as router:
        router.decide_all(cases.to_dict("records"))
    with sqlite3.connect("store.db") as store:
        copy = (
            "INSERT INTO l2d_cases (id, {0}) SELECT id || '/' || ?, {0} FROM l2d_cases LIMIT 1000"
        )
        own = copy.format("run, decided_at, inputs, decision, asks, latest, label")
        store.executemany(own, [(turn,) for turn in range(1, rows // 1000)])
    store.close()


def _measured(*args: str) -> Cost:
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "l2d", *args]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    status, seconds, peak = map(float, ended.stdout.split())
    if status not in (0, args[0] == "monitor"):  # An alarm gives 1.
        sys.exit(ended.stderr)
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def _show(found: dict[str, list[Cost]]) -> None:
    for name, costs in found.items():
        each = (f"{n:,}: {s:.1f} s, {gb:.2f} GB" for n, (s, gb) in zip(SIZES, costs, strict=True))
        print(f"  {name}: {'; '.join(each)}")
