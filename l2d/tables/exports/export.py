"""What the readers of all tools share: the contract, dotted names, and telling free text."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from l2d.core.errors import InputError, listing
from l2d.core.files import Json
from l2d.data.names import key

SKIPPED = "skipped"  # A default of the setting `no_decision`.
ONE_CHOICE = "l2d takes one class for each case, and no spans or several labels."


class Export(ABC):
    """A tool's records. `named` are the columns that a role or a run asks for."""

    tool: ClassVar[str]

    def __init__(self, path: Path, records: Sequence[Json], named: Iterable[str]) -> None:
        self.path, self.records, self.named = path, records, set(map(key, named))

    @staticmethod
    @abstractmethod
    def is_task(record: Mapping[str, Any]) -> bool:
        """Whether an object has the shape of the tool's tasks, answered or not."""

    @abstractmethod
    def fits(self) -> bool:
        """Whether the records are the tool's export, and not a log that only resembles one."""

    @abstractmethod
    def is_input(self, name: str) -> bool:
        """Whether a field is known when a case arrives. The others are columns only if named."""

    @abstractmethod
    def roles(self) -> Json:
        """The default settings, but for `text` and those of `replies`."""

    @abstractmethod
    def replies(self) -> Json:
        """The default `answer` or `outcome`. It raises where the records hold no single choice."""

    @staticmethod
    def fields(record: Mapping[str, Any]) -> Json:
        """A task's own fields, by dotted name."""
        return dotted(record)

    @abstractmethod
    def read(self) -> Iterable[tuple[int, Json, list[Json]]]:
        """Each case's place among the records, its fields, and the fields of each review."""

    def text(self) -> str | None:
        """The input with the most free text."""
        columns: dict[str, list[str]] = {}
        for record in self.records:
            for name, value in self.fields(record).items():
                if isinstance(value, str) and self.is_input(name):
                    columns.setdefault(name, []).append(value)
        free = [n for n in columns if n.split(".")[-1] == "text" or is_free_text(columns[n])]
        return max(free, key=lambda name: sum(map(len, columns[name])), default=None)

    def only_question(self, columns: Sequence[str], found: Iterable[str]) -> Json:
        """The role of the one column of choices. `found` describes what else the answers hold."""
        if len(columns) == 1:
            return {"answer": columns[0]}
        if columns:
            raise InputError(
                f"{self.path} answers several questions, and a run takes one. Choose with "
                f"--answer among {listing(columns)}."
            )
        if kinds := listing(dict.fromkeys(found)):
            raise InputError(
                f"The answers in {self.path} are {kinds}. {ONE_CHOICE} Export a {self.tool} "
                "project that asks for a single choice."
            )
        raise InputError(f"{self.path} holds no answers. Export it again once it has some.")


def dotted(record: Mapping[str, Any], prefix: str = "") -> Json:
    """An object's fields, with dotted names for those of the objects in it."""
    fields: Json = {}
    for name, value in record.items():
        own = f"{prefix}{name}"
        fields |= dotted(value, f"{own}.") if isinstance(value, Mapping) else {own: value}
    return fields


def is_free_text(values: Sequence[Any]) -> bool:
    """Whether these are varied phrases, as opposed to the names of classes or codes."""
    distinct = set(map(str, values))
    words = sum(len(value.split()) for value in distinct)
    return words >= 3 * len(distinct) and len(distinct) > min(20, len(values) / 4)
