"""Opening a run folder. Nothing in it is ever executed or imported."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

from l2d.base.errors import InputError, listing
from l2d.base.files import StrPath
from l2d.runs import layout


class Run:
    """A finished run. Get one from `l2d.train` or `l2d.load_run`."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not (self.path / layout.MANIFEST).exists():
            read_header(self.path)
            raise InputError(
                f"The run {self.path} is not finished. "
                f"Continue it with: l2d train --resume {self.path}"
            )
        manifest = _versioned(self.path, layout.MANIFEST)
        try:
            self._files = {name: manifest["files"][name] for name in layout.FINISHED_FILES}
            self._digests = {name: file["sha256"] for name, file in self._files.items()}
            sizes = {name: file["bytes"] for name, file in self._files.items()}
        except (KeyError, TypeError) as error:
            raise damaged(self.path, layout.MANIFEST) from error
        for name, size in sizes.items():
            if not (self.path / name).is_file() or (self.path / name).stat().st_size != size:
                raise damaged(self.path, name)
        self._header: dict[str, Any] = json.loads(self._read(layout.HEADER))

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, with the defaults filled in and each part as its full spec."""
        return self._header["config"]

    @property
    def classes(self) -> list[str]:
        return self._header["task"]["classes"]

    @property
    def experts(self) -> list[str]:
        return self._header["task"]["experts"]

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """`test` and `validation` figures under the run's own rule; `rules` has a few others'."""
        return json.loads(self._read(layout.METRICS))

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """The training loss and the validation figures of each epoch."""
        return json.loads(self._read(layout.HISTORY))

    def _read(self, name: str) -> bytes:
        content = (self.path / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self._digests[name]:
            raise damaged(self.path, name)
        return content


def load_run(path: StrPath) -> Run:
    """Open a finished run, or the only run in a folder. One that is not whole raises InputError."""
    return path if isinstance(path, Run) else Run(only_run(Path(path)))


def only_run(path: Path) -> Path:
    """`path`, or the one run that lies directly in it."""
    inside = [header.parent for header in path.glob(f"[!.]*/{layout.HEADER}")]
    if not inside or find_runs(path) == [path]:
        return path
    if len(inside) > 1:
        inside.sort(key=lambda run: -(run / layout.HEADER).stat().st_mtime)
        raise InputError(f"{path} holds several runs. Name one; newest first: {listing(inside, 5)}")
    return inside[0]


def located(path: Path, header: dict[str, Any]) -> dict[str, str]:
    """The files that a run was trained on, by setting, as paths that hold in any folder."""
    config, origin = header["config"], (path.resolve() / header["started_in"]).resolve()
    names = ["reviews", "frozen", *["dataset"] * bool(config["label"])]
    files = {name: config[name] for name in names if config[name]}
    moved = {name: str(origin / file) for name, file in files.items() if (origin / file).exists()}
    return files if origin == Path.cwd() else files | moved


def read_header(path: Path) -> dict[str, Any]:
    """What a run recorded of itself before it began to train."""
    if not (path / layout.HEADER).is_file():
        raise InputError(
            f"{path} is not a run folder: it has no {layout.HEADER}. "
            "Give the folder that `l2d train` printed."
        )
    return _versioned(path, layout.HEADER)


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


def _versioned(path: Path, name: str) -> dict[str, Any]:
    try:
        content = json.loads((path / name).read_bytes())
        newer = content["format"] > layout.FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, name) from error
    if newer:
        raise InputError(
            f"The run {path} has format {content['format']}, and this l2d reads formats up to "
            f"{layout.FORMAT}. Upgrade l2d to open it."
        )
    return content
