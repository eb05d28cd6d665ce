"""Tuning and training methods on a suite's tasks, each with the same budget."""

from collections.abc import Sequence
from pathlib import Path

from l2d.benchmarks.suite import Entry, Suite
from l2d.core.files import Json
from l2d.runs.folder import RunFolder
from l2d.sweeps.finishing import finished
from l2d.sweeps.grid import Cell
from l2d.sweeps.workers import run_locally

Pair = tuple[str, str]  # A task and a method.
_Ended = RunFolder | str  # A run, or why there is none.


def trained(
    suite: Suite, pairs: Sequence[Pair], runs: Path, workers: int | None
) -> dict[Pair, Entry]:
    """Each takes the setting of least validation cost on the first seed to the other seeds."""

    def run(title: str, own: dict[Pair, list[Json]]) -> dict[Pair, list[_Ended]]:
        cells = [Cell(suite.settings(*pair), each) for pair in own for each in own[pair]]
        results = iter(
            finished(run_locally(cells, runs, workers), len(cells), title) if cells else ()
        )
        found = {pair: [next(results) for _ in own[pair]] for pair in own}
        return {pair: [r["error"] or RunFolder(r["run"]) for r in found[pair]] for pair in own}

    first, *others = suite.seeds
    tried = run(
        "Tuning", {pair: [each | {"seed": first} for each in suite.tuning] for pair in pairs}
    )
    best = {pair: min(range(len(own)), key=lambda i: _cost(own[i])) for pair, own in tried.items()}
    usable = [pair for pair in pairs if not isinstance(tried[pair][best[pair]], str)]
    seeds = {
        pair: [suite.tuning[best[pair]] | {"seed": seed} for seed in others] for pair in usable
    }
    rest = run("Seeds", seeds)
    return {
        pair: _entry(suite.tuning[best[pair]], [tried[pair][best[pair]], *rest.get(pair, ())])
        for pair in pairs
    }


def _cost(run: _Ended) -> float:
    return float("inf") if isinstance(run, str) else run.metrics["validation"]["system_cost"]


def _entry(tuned: Json, ended: Sequence[_Ended]) -> Entry:
    runs = [run for run in ended if not isinstance(run, str)]
    if errors := [run for run in ended if isinstance(run, str)]:
        return Entry(error=errors[0])
    return Entry(
        tuned=tuned,
        accuracy=[round(run.metrics["test"]["system_accuracy"], 6) for run in runs],
        coverage=[round(run.metrics["test"]["coverage"], 6) for run in runs],
        cases=[run.header.hashes.test_answers[:16] for run in runs],
    )
