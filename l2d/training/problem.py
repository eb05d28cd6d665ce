"""The data, its splits and the experts' answers, put together for one seed."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from l2d.base import seeding
from l2d.base.errors import InputError
from l2d.data.answers import Answers
from l2d.data.splits import Splits
from l2d.parts import factory
from l2d.parts.dataset import Data
from l2d.parts.expert import Expert
from l2d.parts.task import Task, class_means
from l2d.settings import specs
from l2d.settings.config import Config

MAX_CLASSES = 1_000
MAX_PAIRS = 200_000_000


@dataclass(frozen=True, eq=False)
class Source:
    """Split cases whose inputs are ready for the network.

    fingerprint: a digest of the cases as they were loaded.
    recipe: what turns new cases into such inputs, as JSON.
    scaled: the inputs are standardised already.
    own_labels: a given classifier's labels. The last K inputs are then its probabilities.
    seen: the rows that a frozen classifier was trained on, whose answers still tell of skill.
    asked_about: the cases as experts see them, where the network sees something else.
    """

    data: Data
    splits: Splits
    fingerprint: str
    recipe: dict[str, Any] = field(default_factory=dict)
    scaled: bool = False
    own_labels: np.ndarray | None = None
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    asked_about: Data | None = None


class Problem:
    """A source and a team."""

    def __init__(self, source: Source, simulated: Sequence[Expert], config: Config) -> None:
        self.source, self.data, self.splits = source, source.data, source.splits
        self._experts, self._config = [*self.data.experts, *simulated], config
        self.task = Task(
            classes=tuple(map(str, self.data.classes)),
            experts=_names(self._experts),
            input_shape=self.data.inputs.shape[1:],
            weighted=self.data.weights is not None and bool(np.ptp(self.data.weights)),
        )
        check_size(len(self.data.labels), self.task.n_classes, self.task.n_experts)
        for expert in self._experts:
            expert.validate(self.task)
        self.answers = self._ask(0)
        train = self.splits["train"]
        self._first = self._thinned(self.answers.of(train), 0)
        given = len(self._first.case) + len(self.answers.of(self.splits["validation"]).case)
        pairs = (len(train) + len(self.splits["validation"])) * self.task.n_experts
        labels = self.data.labels[train]
        self.task = replace(
            self.task,
            missing_answers=given < pairs,
            team_accuracy=class_means(
                self._first.share_right(labels), labels, self.task.n_classes, self.weights(train)
            ),
        )

    def training_answers(self, epoch: int) -> Answers:
        """The answers that an epoch trains on."""
        if not (self._config.redraw_answers and epoch):
            return self._first
        return self._thinned(self._ask(epoch).of(self.splits["train"]), epoch)

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        """The weights of these rows, scaled to average 1."""
        weights = self.data.weights
        return None if weights is None else weights[rows] / weights[rows].mean()

    @cached_property
    def confusion(self) -> np.ndarray:
        """J×K×K counts of the answers that training may know."""
        rows, answers = self.splits["train"], self._first
        if len(self.source.seen):
            rows = np.concatenate([rows, self.source.seen])
            answers = self._thinned(self.answers.of(rows), 0)
        return answers.confusion(self.data.labels[rows], self.task.n_classes, self.weights(rows))

    def _ask(self, epoch: int) -> Answers:
        data = self.source.asked_about or self.data
        return Answers.ask(self._experts, data, self.task, self._config.seed, epoch)

    def _thinned(self, answers: Answers, epoch: int) -> Answers:
        if self._config.answers_per_case is None:
            return answers
        rng = seeding.generator(self._config.seed, "who answers", epoch)
        return answers.at_most(self._config.answers_per_case, rng)


def check_data(data: Data, name: str) -> None:
    """Refuse a data set that breaks the contract."""
    n, k = len(data.labels), len(data.classes)
    columns = [data.inputs, data.ids, data.weights, data.times, *data.groups.values()]
    if any(column is not None and len(column) != n for column in columns):
        fault = "its inputs, labels and other columns differ in length"
    elif not (isinstance(data.inputs, np.ndarray) and isinstance(data.labels, np.ndarray)):
        fault = "its inputs and labels must be NumPy arrays"
    elif k < 2 or not n or data.inputs.ndim < 2:
        fault = "it needs two classes or more, and inputs with a row for each case"
    elif data.labels.dtype.kind not in "iu" or data.labels.min() < 0 or data.labels.max() >= k:
        fault = f"its labels must be integers from 0 to {k - 1}"
    elif data.inputs.dtype.kind == "f" and not np.isfinite(data.inputs).all():
        fault = "its inputs hold NaN or infinity"
    elif not _disjoint(data.splits.values(), n):
        fault = "its splits must be positions of cases, each in one split at most"
    else:
        return
    raise InputError(f"The data set {name} cannot be used: {fault}. Mend its load method.")


def _disjoint(splits: Iterable[np.ndarray], n: int) -> bool:
    rows = np.concatenate([[], *splits])
    return len(np.unique(rows)) == len(rows) and bool(((rows >= 0) & (rows < n)).all())


def check_size(cases: int, classes: int, experts: int) -> None:
    """Refuse a problem whose arrays would not fit in an ordinary machine's memory."""
    if classes > MAX_CLASSES:
        raise InputError(
            f"There are {classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that the label is the right column, or merge rare classes."
        )
    if max(cases, classes**2) * experts > MAX_PAIRS:
        raise InputError(
            f"{experts:,} experts are too many for {cases:,} cases and {classes:,} classes: "
            f"cases × experts and classes² × experts may each reach {MAX_PAIRS:,}. "
            "Check that the reviewer is the right column, or use fewer cases."
        )


def digest(*arrays: np.ndarray | str) -> str:
    """A short digest of arrays and texts."""
    running = hashlib.sha256()
    for each in arrays:
        running.update(each.encode() if isinstance(each, str) else np.ascontiguousarray(each).data)
    return running.hexdigest()[:16]


def _names(experts: Sequence[Expert]) -> tuple[str, ...]:
    """Each expert's name, numbered where several share one."""
    wanted = [e.name or specs.parse(factory.describe(e)).name.split(":")[-1] for e in experts]
    taken = set(wanted)
    if len(taken) == len(wanted):
        return tuple(wanted)
    names = []
    for name in wanted:
        if wanted.count(name) > 1:
            name = next(new for n in range(1, 10**9) if (new := f"{name}-{n}") not in taken)
            taken.add(name)
        names.append(name)
    return tuple(names)
