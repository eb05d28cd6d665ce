"""Argilla 2's records, nested as `to_json` writes them, or from `to_list(flatten=True)`."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from l2d.core.files import Json
from l2d.data.names import key
from l2d.tables.exports.export import SKIPPED, Export, is_free_text

_NO_INPUT = re.compile(r"id|status|_server_id|.*\.(responses|suggestion)(\..*)?")


class Argilla(Export):
    """A question is known by its column of answers: `responses.Q.value`, or flat, `Q.responses`."""

    tool = "Argilla"

    @staticmethod
    def is_task(record: Mapping[str, Any]) -> bool:
        return isinstance(record.get("fields"), Mapping) or "_server_id" in record

    def fits(self) -> bool:
        return all("_server_id" in record for record in self.records)

    def is_input(self, name: str) -> bool:
        if isinstance(self.records[0].get("fields"), dict):
            return name.startswith(("fields.", "metadata."))
        return not _NO_INPUT.fullmatch(name)

    def roles(self) -> Json:
        return {"id": "id", "reviewer": next(map(_users, self._questions), None)}

    def replies(self) -> Json:
        return self.only_question(self._questions, map(_kind, self._values.values()))

    def read(self) -> Iterator[tuple[int, Json, list[Json]]]:
        for place, record in enumerate(self.records):
            reviews = [
                {_users(name): user, name: SKIPPED if status == "discarded" else value}
                for name, value, user, status in _responses(record)
                if name in self._questions and status != "draft"
            ]
            yield place, self.fields(record), reviews

    @cached_property
    def _values(self) -> dict[str, list[Any]]:
        values: dict[str, list[Any]] = {}
        for record in self.records:
            for name, value, _, _ in _responses(record):
                values.setdefault(name, []).append(value)
        return values

    @cached_property
    def _questions(self) -> list[str]:
        """Those that are named, or else all that take a single choice."""
        named = [n for n in self._values if self.named & {key(n), key(_users(n))}]
        return named or [name for name, values in self._values.items() if not _kind(values)]


def _responses(record: Json) -> Iterator[tuple[str, Any, Any, str | None]]:
    """Each response's column, value, user and status."""
    for question, responses in (record.get("responses") or {}).items():
        for each in responses or ():
            yield f"responses.{question}.value", each["value"], each["user_id"], each.get("status")
    for name, values in record.items():
        if name.endswith(".responses") and values:
            statuses = record.get(f"{name}.status") or [None] * len(values)
            for value, user, status in zip(values, record[_users(name)], statuses, strict=True):
                yield name, value, user, status


def _users(column: str) -> str:
    if column.endswith(".responses"):
        return f"{column}.users"
    return f"{column.removesuffix('.value')}.user_id"


def _kind(values: list[Any]) -> str:
    """What a question's answers are, or "" for single choices."""
    lists = [value for value in values if isinstance(value, list)]
    if any(isinstance(item, dict) for each in lists for item in each):
        return "spans"
    if any(len(each) > 1 for each in lists):
        return "several labels or rankings"
    return "free text" if is_free_text(values) else ""
