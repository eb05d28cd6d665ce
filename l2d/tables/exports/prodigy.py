"""Prodigy's `db-out`: a line for each task and annotator."""

from collections.abc import Iterator, Mapping
from typing import Any

from l2d.core.files import Json
from l2d.tables.exports.export import SKIPPED, Export

_PLACED = ("spans", "audio_spans", "relations", "arcs")


class Prodigy(Export):
    """A task with options is answered in `accept`, and any other by accept or reject."""

    tool = "Prodigy"

    @staticmethod
    def is_task(record: Mapping[str, Any]) -> bool:
        is_plain = "text" in record and ("meta" in record or "options" in record)
        return is_plain or "_input_hash" in record

    def fits(self) -> bool:
        return all("_input_hash" in task and "answer" in task for task in self.records)

    def is_input(self, name: str) -> bool:
        return name == "text" or name.startswith("meta.")

    def roles(self) -> Json:
        return {"id": "_input_hash", "reviewer": "_annotator_id"}

    def replies(self) -> Json:
        if any(task.get("accept") for task in self.records):
            return {"answer": "accept"}
        labels = {task["label"] for task in self.records if task.get("label")}
        if len(labels) > 1:
            return self.only_question([], ["a yes or no to each of several labels"])
        # Beside a label, spans only highlight words.
        if not labels and any(task.get(name) for task in self.records for name in _PLACED):
            return self.only_question([], ["spans or relations"])
        return {"answer": "answer"}

    def read(self) -> Iterator[tuple[int, Json, list[Json]]]:
        for place, task in enumerate(self.records):
            verdict = task["answer"]
            review = {
                "_annotator_id": task.get("_annotator_id") or task.get("_session_id") or "unnamed",
                "answer": SKIPPED if verdict == "ignore" else verdict,
                "accept": (verdict == "accept" and task.get("accept")) or SKIPPED,
            }
            yield place, self.fields(task), [review]
