"""Opening a run folder. Nothing in it is ever executed or imported."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pydantic
import safetensors.numpy

from l2d.core.errors import InputError, listing
from l2d.core.files import Json, StrPath, files_of
from l2d.core.settings.config import BESIDE, PARTS, Config, checked, reads_a_table
from l2d.data.heldout import Evidence, HeldOut
from l2d.runs import format1, format2, heldout, layout
from l2d.runs.stored import Header, History, StoredModel

_HEADER, _MODEL = pydantic.TypeAdapter(Header), pydantic.TypeAdapter(StoredModel)
_SPECS = pydantic.TypeAdapter(list[str | list[str] | None])
_MALFORMED = (
    *(ValueError, KeyError, TypeError, AttributeError, RecursionError),
    safetensors.SafetensorError,
)


class RunFolder:
    """A finished run of any format, seen as one of the newest."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not is_finished(self.path):
            read_header(self.path)
            raise InputError(
                f"The run {self.path} is not finished. "
                f"Continue it with: l2d train --resume {self.path}"
            )
        manifest = _versioned(self.path, layout.MANIFEST)
        self._format = manifest["format"]
        with _parsing(self.path, layout.MANIFEST):
            self._digests = {name: file["sha256"] for name, file in manifest["files"].items()}
            sizes = {name: file["bytes"] for name, file in manifest["files"].items()}
        if not set(layout.IN_EVERY_RUN) <= sizes.keys() or any(Path(n).name != n for n in sizes):
            raise damaged(self.path, layout.MANIFEST)
        for name, size in sizes.items():
            if not (file := _inside(self.path, name)).is_file() or file.stat().st_size != size:
                raise damaged(self.path, name)
        self._read(layout.HEADER)
        self.header = read_header(self.path)

    @classmethod
    def open(cls, path: StrPath) -> "RunFolder":
        """The run at `path`, or the only run in that folder."""
        return cls(only_run(Path(path)))

    @property
    def config(self) -> Json:
        """Every setting, with each part as its full spec."""
        return self.header.config

    @property
    def files(self) -> list[Any]:
        """The folder and the files that the run was made from, which no output may replace."""
        return [self.path, *source_files(self.path, self.header).values(), *self.header.terms_files]

    @cached_property
    def settings(self) -> Config:
        return checked(self.config)

    @cached_property
    def metrics(self) -> Json:
        return self._json(layout.METRICS, "test")

    @cached_property
    def history(self) -> History:
        return self._json(layout.HISTORY)

    @property
    def model_digest(self) -> str:
        name = layout.WEIGHTS if layout.WEIGHTS in self._digests else layout.MODEL
        with _parsing(self.path, layout.MANIFEST):
            return self._digests[name][:16]

    def model(self) -> StoredModel:
        if self._format == 1:
            described = format1.model(self._json(layout.HEADER, "recipe"))
        else:
            described = self._json(layout.MODEL, "shape")
        if self._format < 3:
            with _parsing(self.path, layout.MODEL):
                described = format2.model(described, self.config, *self._held_out)
        weights = self._read(layout.WEIGHTS) if layout.WEIGHTS in self._digests else None
        names = map(layout.GRAPH.format, range(len(self._digests)))
        graphs = [self._read(name) for name in names if name in self._digests]
        with _parsing(self.path, layout.MODEL):
            return replace(_MODEL.validate_python(described), weights=weights, graphs=graphs)

    def first_stage(self) -> "RunFolder | None":
        if not self.config["frozen"]:
            return None
        if not is_finished(path := _inside(self.path, layout.FIRST_STAGE)):
            raise damaged(self.path, f"{layout.FIRST_STAGE}/{layout.MANIFEST}")
        if (first := RunFolder(path)).model_digest != self.header.hashes.first_stage:
            raise damaged(self.path, layout.FIRST_STAGE)
        return first

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """The manifest and the files that it lists, and nothing else that lies in the folder."""
        yield layout.MANIFEST, _inside(self.path, layout.MANIFEST).read_bytes()
        yield from ((name, self._read(name)) for name in self._digests)

    def evidence(self) -> Evidence:
        """What a policy is fitted on for the test cases: that of the model before any refit."""
        return heldout.unpack_evidence(*self._part("evidence"), self.header.task)

    def model_evidence(self) -> Evidence:
        """What a policy is fitted on for new cases: that of the stored model, refitted or not."""
        part = "refit" if self.config["refit"] else "evidence"
        return heldout.unpack_evidence(*self._part(part), self.header.task)

    def test(self) -> HeldOut:
        test = heldout.unpack(*self._part("test"), self.header.task.n_experts)
        return format1.with_propensities(test) if self._format == 1 else test

    def training_ids(self) -> list[str]:
        return self._held_out[1]["training_ids"]

    def _part(self, name: str) -> tuple[heldout.Arrays, heldout.Names]:
        arrays, names = self._held_out
        return heldout.under(name, arrays), names[name]

    @cached_property
    def _held_out(self) -> tuple[heldout.Arrays, heldout.Names]:
        with _parsing(self.path, layout.HELDOUT):
            arrays = safetensors.numpy.load(self._read(layout.HELDOUT))
        names = self._json(layout.CASES, "training_ids")
        if self._format == 1:
            arrays, names = format1.held_out(arrays, names, self.config["label"])
        return format2.held_out(arrays, names) if self._format < 3 else (arrays, names)

    def _json(self, name: str, key: str | None = None) -> Any:
        """`key` is one that the file always has."""
        with _parsing(self.path, name):
            content = json.loads(self._read(name))
            if key is not None and key not in content:
                raise KeyError(key)
        return content

    def _read(self, name: str) -> bytes:
        if name not in self._digests:
            raise damaged(self.path, layout.MANIFEST)
        content = _inside(self.path, name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self._digests[name]:
            raise damaged(self.path, name)
        return content


def is_finished(path: Path) -> bool:
    return (path / layout.MANIFEST).exists()


def read_header(path: Path) -> Header:
    """The header of a run, finished or not."""
    if not (path / layout.HEADER).is_file():
        raise InputError(
            f"{path} is not a run folder: it has no {layout.HEADER}. "
            "Give the folder that `l2d train` printed."
        )
    stored = _versioned(path, layout.HEADER)
    with _parsing(path, layout.HEADER):
        stored = format1.header(stored) if stored["format"] == 1 else stored
        stored = format2.header(stored, is_finished(path)) if stored["format"] < 3 else stored
        # A setting that is newer than the run has its default, which changes nothing.
        config = Config().model_dump(mode="json") | stored["config"]
        # Terms are stored as their values. In any other form they could name a file.
        if files_of(config["roster"]) or files_of(config["costs"]):
            raise damaged(path, layout.HEADER)
        _SPECS.validate_python([config[name] for name in PARTS])
        return _HEADER.validate_python(stored | {"config": config})


def source_files(path: Path, header: Header) -> dict[str, Any]:
    """The files that a run was trained on, by setting, as paths that hold in any folder."""
    config, origin = header.config, (path.resolve() / header.started_in).resolve()

    def located(file: str | list[str]) -> Any:
        if isinstance(file, list):
            return list(map(located, file))
        there = origin != Path.cwd() and Path(files_of(origin / file)[0]).exists()
        return str(origin / file) if there else file

    names = [*BESIDE, "frozen", *["dataset"] * reads_a_table(config)]
    return {name: located(config[name]) for name in names if config[name]}


def working_folder(run: Path) -> str:
    """The working folder as a path from a run's, so that the two can move together."""
    here, run = Path.cwd(), run.resolve()
    return os.path.relpath(here, run) if here.drive == run.drive else str(here)


def only_run(path: Path) -> Path:
    """`path`, or the one run that lies directly in it."""
    inside = [header.parent for header in path.glob(f"[!.]*/{layout.HEADER}")]
    if not inside or find_runs(path) == [path]:
        return path
    if len(inside) > 1:
        inside.sort(key=lambda run: -(run / layout.HEADER).stat().st_mtime)
        raise InputError(f"{path} holds several runs. Name one; newest first: {listing(inside, 5)}")
    return inside[0]


def find_runs(path: Path) -> list[Path]:
    """The run folders at or below `path`, whole or not."""
    if any((path / name).exists() for name in (layout.HEADER, layout.MANIFEST)):
        return [path]
    folders = sorted(p for p in path.iterdir() if not p.name.startswith(".") and p.is_dir())
    return [run for folder in folders for run in find_runs(folder)]


def damaged(path: Path, name: str) -> InputError:
    return InputError(
        f"The run {path} is damaged: {name} is missing, cut short or changed. "
        "Restore it from a copy, or train again."
    )


@contextmanager
def _parsing(path: Path, name: str) -> Iterator[None]:
    """Whatever the block finds wrong with a file's content is damage."""
    try:
        yield
    except InputError:
        raise
    except _MALFORMED as error:
        raise damaged(path, name) from error


def _inside(path: Path, name: str) -> Path:
    """A run's file or first stage, which must not be a link to anything outside its folder."""
    # `Path.resolve` raises on a loop of links.
    if path.resolve() not in Path(os.path.realpath(path / name)).parents:
        raise InputError(
            f"In the run {path}, {name} is a link to something outside it, which is not followed. "
            f"If you trust the run, open a copy that has no links: cp -RL {path} COPY"
        )
    return path / name


def _versioned(path: Path, name: str) -> Json:
    if not (file := _inside(path, name)).is_file():
        raise damaged(path, name)
    with _parsing(path, name):
        content = json.loads(file.read_bytes())
        newer = content["format"] > layout.FORMAT
    if newer:
        raise InputError(
            f"The run {path} has format {content['format']}, and this l2d reads formats up to "
            f"{layout.FORMAT}. Upgrade l2d to open it."
        )
    return content
