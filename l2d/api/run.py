"""A finished run, as users see it."""

from pathlib import Path
from typing import Any

from l2d.core.files import StrPath
from l2d.evaluation.case_rows import case_rows
from l2d.evaluation.summary import stored_policy
from l2d.inference.columns import Columns
from l2d.runs.folder import RunFolder, only_run


class Run:
    """A finished run, as `l2d.train` and `l2d.load_run` return it.

    path: its folder.

    >>> run.config["rule"], run.experts
    ('bayes:price=0', ['cards', 'trainees', 'transfers'])
    """

    def __init__(self, path: StrPath) -> None:
        self._folder = RunFolder(path)
        self.path = self._folder.path

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, with the defaults filled in and each part as its full spec."""
        return self._folder.config

    @property
    def classes(self) -> list[str]:
        """Their names, in the order of the probabilities."""
        return list(self._folder.header.task.classes)

    @property
    def experts(self) -> list[str]:
        """Their names, in the order of the scores."""
        return list(self._folder.header.task.experts)

    @property
    def metrics(self) -> dict[str, Any]:
        """`test` and `validation` metrics under the run's own rule; `rules` has a few others'."""
        return self._folder.metrics

    @property
    def history(self) -> list[dict[str, Any]]:
        """The training loss and the validation metrics of each epoch."""
        return self._folder.history

    @property
    def cases(self) -> Columns:
        """A row for each test case with a truth, as NumPy columns: who got it, and how it went."""
        return case_rows(stored_policy(self._folder), self._folder.test(), self.config["id"])


def load_run(path: StrPath) -> Run:
    """Open a finished run. One that is not whole raises `InputError`.

    path: the run's folder, or a folder that holds only that run.

    Returns the `Run`.

    >>> l2d.load_run(run.path).classes
    ['fine', 'fraud']
    """
    return path if isinstance(path, Run) else Run(only_run(Path(path)))
