"""`l2d.bench`: is my loss any good?"""

from collections.abc import Sequence
from pathlib import Path

from l2d.benchmarks.leaderboard import Leaderboard, leaderboard_of
from l2d.benchmarks.running import trained
from l2d.benchmarks.suite import Entry, Suite
from l2d.core.errors import InputError
from l2d.core.files import StrPath
from l2d.core.parts import factory
from l2d.core.progress import log


def bench(
    surrogate: str | Sequence[str] = (),
    *,
    suite: StrPath = "quick",
    runs: StrPath | None = None,
    workers: int | None = None,
    retrain: bool = False,
) -> Leaderboard:
    """Tune and train losses on a suite's tasks, and set them beside the built-in ones.

    surrogate: the spec of a loss, or several. With none, the stored results are shown.
    suite: `quick`, `humans`, `cifar`, or a YAML file of your own.
    runs: where the run folders go. Finished ones are used again. Unset: `bench-runs`.
    workers: how many train at once. By default, one for each GPU or core.
    retrain: train the baselines too, in place of their stored results.

    Returns the `Leaderboard`.

    >>> "tuned threshold" in l2d.bench().ranks
    True
    """
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be 1 or more, not {workers}.")
    chosen, specs = Suite.load(suite), [surrogate] if isinstance(surrogate, str) else surrogate
    for spec in specs:
        if not isinstance(spec, str):
            raise InputError("Workers train a loss from its spec. Give one such as loss.py:Brier.")
        factory.create("surrogate", spec)
    stored = None if retrain else chosen.stored()
    methods = list(dict.fromkeys([*chosen.baselines, *specs]))
    entries = {task: dict(stored.entries.get(task, {})) if stored else {} for task in chosen.tasks}
    pairs = [(task, name) for task in entries for name in methods if name not in entries[task]]
    for (task, name), entry in trained(chosen, pairs, Path(runs or "bench-runs"), workers).items():
        theirs = (each.cases for each in stored.entries[task].values()) if stored else ()
        if stored and entry.cases and any(each and each != entry.cases for each in theirs):
            raise chosen.changed(task, stored, "test cases")
        entries[task][name] = entry
    entries = {task: {name: own[name] for name in methods} for task, own in entries.items()}
    _check_trained(chosen, entries, specs)
    return leaderboard_of(chosen, entries, stored.commit if stored else None)


def _check_trained(
    suite: Suite, entries: dict[str, dict[str, Entry]], specs: Sequence[str]
) -> None:
    for task, own in entries.items():
        if all(errors := [own[name].error for name in suite.losses]):
            raise InputError(f"No built-in loss could be trained on the task {task}. {errors[0]}")
    for spec in specs:
        failed = {task: own[spec].error for task, own in entries.items() if own[spec].error}
        if len(failed) == len(entries):
            raise InputError(f"{spec} could be trained on no task. {next(iter(failed.values()))}")
        for task, error in failed.items():
            log.warning(f"{spec} could not be trained on the task {task}. {error}")
