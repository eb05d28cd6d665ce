"""`l2d.train`: a new run, or the rest of one that was stopped."""

import contextlib
import itertools
from pathlib import Path
from typing import Any

from l2d.base.errors import InputError, listing
from l2d.base.files import StrPath, read_yaml
from l2d.base.progress import log
from l2d.runs import layout, writing
from l2d.runs.run import Run, damaged, located, only_run, read_header
from l2d.settings.config import HARDWARE, PARTS, setting_name
from l2d.training.job import Job
from l2d.training.plan import make_plan, stored_parts


def train(
    *,
    config: StrPath | None = None,
    runs: StrPath | None = None,
    resume: StrPath | None = None,
    **settings: Any,
) -> Run:
    """Train and test a model that defers, and store it in a new folder under `runs`.

    `settings` are those of the command line, and beat the YAML file `config`. Parts may be specs,
    mappings or instances, and `dataset` may be a data frame. `resume` continues a stopped run.
    """
    layers = [{} if config is None else read_yaml(config), settings]
    stored_runs = layers[0].pop("runs", "runs")
    if resume is not None:
        return _resume(only_run(Path(resume)), layers)
    return train_job(Job(make_plan(*layers)), Path(runs or stored_runs))


def train_job(job: Job, runs: Path) -> Run:
    """Train in the first of the job's folders that is free. No earlier run is touched."""
    for number in itertools.count(1):
        path = job.folder(runs, number)
        with contextlib.suppress(writing.Busy), writing.claimed(path):
            if not path.exists():
                job.start(path)
                return job.run(path)
    raise AssertionError("unreachable")


def _resume(path: Path, layers: list[dict[str, Any]]) -> Run:
    header = read_header(path)
    if not (path / layout.MANIFEST).exists():
        with writing.claimed(path):
            if not (path / layout.MANIFEST).exists():
                return _stopped_job(path, header, layers).run(path)
    log.info(f"The run {path} is finished already, and stays as it is.")
    return Run(path)


def _stopped_job(path: Path, header: dict[str, Any], layers: list[dict[str, Any]]) -> Job:
    """The job of a stopped run, once it is known to be the same job still."""
    if not {"config", "hardware", "started_in", "key", "hashes"} <= header.keys():
        raise damaged(path, layout.HEADER)
    named = {setting_name(key) for layer in layers for key in layer}
    stored = header["config"] | {"threads": header["hardware"]["threads"]}
    parts = stored_parts(stored, [name for name in PARTS if name not in named])
    job = Job(make_plan(stored | parts | located(path, header), *layers))
    now, then = job.config | job.hashes, header["config"] | header["hashes"]
    # Files may have moved: their hashes speak for them.
    free = {"dataset", "reviews", "frozen", "preset", *HARDWARE}
    if changed := [key for key in then if key not in free and now.get(key) != then[key]]:
        raise InputError(
            f"{path} cannot resume, because this has changed since it began: "
            f"{listing(changed)}. Put that back, or start a new run without --resume."
        )
    return job
