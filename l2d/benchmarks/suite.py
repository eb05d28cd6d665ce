"""A suite: tasks, seeds and a tuning budget, with the results that are stored beside it."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import BaseModel, Field

from l2d.core.digests import digest
from l2d.core.errors import InputError, unknown
from l2d.core.files import Json, StrPath, read_yaml

# The baseline that learns no deferral: a plain classifier, which passes on its least sure cases.
THRESHOLD = "tuned threshold"
_OF_THE_THRESHOLD = {"surrogate": "separate", "rule": "confidence", "skill": "estimated"}
# A loss is judged by its own decision, and not by a rule that would make up for it.
_OF_A_LOSS = {"rule": "argmax"}
_SHIPPED = Path(__file__).with_name("suites")


class Entry(BaseModel):
    """One method on one task: what was tuned, and a test metric for each seed, or why it has none.

    `cases` has a digest of each seed's test answers.
    """

    tuned: Json = {}
    accuracy: list[float] = []
    coverage: list[float] = []
    cases: list[str] = []
    error: str | None = None


class Stored(BaseModel):
    """The baselines' entries by task and method, with the digest of each task at that `commit`."""

    commit: str
    digests: dict[str, str]
    entries: dict[str, dict[str, Entry]]


class Suite(BaseModel, extra="forbid"):
    """`tasks` and `shared` hold settings. Each method tries `tuning` on the first seed."""

    path: Path
    seeds: Annotated[list[int], Field(min_length=2)]
    tuning: Annotated[list[Json], Field(min_length=1)]
    losses: Annotated[list[str], Field(min_length=1)]
    shared: Json = {}
    tasks: Annotated[dict[str, Json], Field(min_length=1)]

    @classmethod
    def load(cls, name: StrPath) -> Self:
        """One that ships with the package, or a YAML file."""
        shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.yaml"))}
        if not (path := shipped.get(str(name), Path(name))).is_file():
            raise unknown("suite", str(name), shipped)
        try:
            return cls.model_validate(read_yaml(path) | {"path": path})
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"In the suite {path}, {first['loc'][0]}: {first['msg']}.") from error

    @property
    def baselines(self) -> list[str]:
        return [*self.losses, THRESHOLD]

    @property
    def results_path(self) -> Path:
        return self.path.with_suffix(".json")

    def settings(self, task: str, method: str) -> dict[str, Any]:
        own = _OF_THE_THRESHOLD if method == THRESHOLD else _OF_A_LOSS | {"surrogate": method}
        return self.shared | self.tasks[task] | own

    def digest(self, task: str) -> str:
        made_of = [self.settings(task, THRESHOLD), _OF_A_LOSS, self.seeds, self.tuning]
        return digest(json.dumps(made_of, sort_keys=True))[:16]

    def stored(self) -> Stored | None:
        """The results that come with the suite, if any do. Those of another task are refused."""
        if not self.results_path.is_file():
            return None
        try:
            stored = Stored.model_validate_json(self.results_path.read_bytes())
        except pydantic.ValidationError as error:
            raise InputError(f"{self.results_path} is damaged. {self._fix}") from error
        for task in self.tasks:
            if stored.digests.get(task) != self.digest(task):
                raise self.changed(task, stored, "settings")
        return stored

    def changed(self, task: str, stored: Stored, what: str) -> InputError:
        return InputError(
            f"The task {task} has other {what} than at {stored.commit}, when its results were "
            f"stored, so a new loss cannot be held against them. {self._fix}"
        )

    @property
    def _fix(self) -> str:
        return "Add --retrain to train the baselines too."
