"""`l2d.train`: a new run, or the rest of one that was stopped."""

import contextlib
import itertools
from pathlib import Path
from typing import Any

from l2d.api.run import Run
from l2d.core.files import StrPath, files_of, read_yaml
from l2d.core.progress import log
from l2d.core.settings.config import BESIDE, HARDWARE, NETWORK, PARTS, setting_name
from l2d.models.scorer import schema_of
from l2d.runs import writing
from l2d.runs.folder import RunFolder, is_finished, only_run, read_header, source_files
from l2d.runs.stored import Header
from l2d.training.job import Job
from l2d.training.plan import make_plan, stored_parts


def train(
    *,
    config: StrPath | None = None,
    runs: StrPath | None = None,
    resume: StrPath | None = None,
    **settings: Any,
) -> Run:
    """Train and test a model that defers, and store it in a new run folder.

    config: a YAML file of settings, or a finished run, whose settings and features it takes.
    runs: the folder that holds the run folders. Unset: `runs`.
    resume: a stopped run to continue.
    settings: the command's flags, which beat `config`. A part may be a spec, a mapping or an
        instance, and `dataset` a data frame.

    Returns the finished `Run`.

    >>> l2d.train(dataset="gaussians:200", expert="topk:3", epochs=1).experts
    ['topk']
    """
    if config is not None and Path(config).is_dir():
        run, config = RunFolder.open(config), None
        layers = [_repeated(run, settings), settings, _all_truths(run, settings)]
    else:
        layers = [{} if config is None else read_yaml(config), settings]
    stored_runs = layers[0].pop("runs", "runs")
    if resume is not None:
        return _resume(only_run(Path(resume)), layers)
    return Run(train_job(Job(make_plan(*layers), config), Path(runs or stored_runs)))


def train_job(job: Job, runs: Path) -> Path:
    """Train in the first of the job's folders that is free. No earlier run is touched."""
    for number in itertools.count(1):
        path = job.identity.folder(runs, number)
        with contextlib.suppress(writing.Busy), writing.claimed(path):
            if not path.exists():
                job.start(path)
                job.run(path)
                return path
    raise AssertionError("unreachable")


def _repeated(run: RunFolder, settings: dict[str, Any]) -> dict[str, Any]:
    """A run's settings, for another on the same columns. `settings` are those that beat them."""
    named = set(map(setting_name, settings))
    stored = run.config | source_files(run.path, run.header)
    left = {*HARDWARE, *named, *BESIDE * ("dataset" in named)}
    if run.header.task.by_agreement and named & {"dataset", "truths", "label"}:
        left |= {"rule", "calibration", "skill"}  # They suited a log with no truth.
    if stored["surrogate"] is None or "learner" in named:
        left |= set(NETWORK)
    if named & set(NETWORK):
        left.add("learner")
    stored |= stored_parts(stored, [name for name in PARTS if name not in left])
    if not stored["experts"]:
        left.add("experts")
    if (schema := schema_of(run)).shape is None:
        numbers, categories = tuple(schema.numbers), tuple(schema.categories)
        stored["features"] = (*numbers, *categories)
        if not named & {"number", "category"}:
            stored |= {"number": numbers, "category": categories}
    return {name: value for name, value in stored.items() if name not in left}


def _all_truths(run: RunFolder, settings: dict[str, Any]) -> dict[str, Any]:
    """The file of a further audit adds to those that the run had."""
    earlier, more = source_files(run.path, run.header).get("truths"), settings.get("truths")
    if "dataset" in settings or not (files_of(earlier) and files_of(more)):
        return {}
    files = {Path(file).resolve(): file for file in (*files_of(earlier), *files_of(more))}
    return {"truths": list(files.values())}


def _resume(path: Path, layers: list[dict[str, Any]]) -> Run:
    header = read_header(path)
    if not is_finished(path):
        with writing.claimed(path):
            if not is_finished(path):  # Another process may have finished it meanwhile.
                _stopped_job(path, header, layers).run(path)
                return Run(path)
    log.info(f"The run {path} is finished already, and stays as it is.")
    return Run(path)


def _stopped_job(path: Path, header: Header, layers: list[dict[str, Any]]) -> Job:
    """The job of a stopped run, once it is known to be the same job still."""
    named = {setting_name(key) for layer in layers for key in layer}
    stored = header.config | {"threads": header.hardware.get("threads")}
    parts = stored_parts(stored, [name for name in PARTS if name not in named])
    job = Job(make_plan(stored | parts | source_files(path, header), *layers))
    job.identity.check_unchanged(path, header)
    return job
