"""Label Studio's JSON export: tasks, each with its `data` and a list of `annotations`."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from l2d.core.errors import unknown
from l2d.core.files import Json
from l2d.data.names import key
from l2d.tables.exports.export import SKIPPED, Export, dotted

_REVIEWER = "annotations.completed_by"
_ANY_QUESTION = "annotations.result.value.choices"


class LabelStudio(Export):
    """The answers to the tag `<Choices name="topic">` are the column `annotations.result.topic`."""

    tool = "Label Studio"

    @staticmethod
    def is_task(record: Mapping[str, Any]) -> bool:
        return isinstance(record.get("data"), Mapping)

    def fits(self) -> bool:
        has_lists = any("annotations" in task or "predictions" in task for task in self.records)
        return has_lists and all(isinstance(a, dict) and "result" in a for a in self._annotations)

    def is_input(self, name: str) -> bool:
        return name.startswith("data.")

    def roles(self) -> Json:
        for name in self._named_questions - set(map(key, self._all_questions)):
            raise unknown("question", name, self._all_questions)
        roles: Json = {"id": "id"} if "id" in self.records[0] else {}
        roles["reviewer"] = _REVIEWER
        if any(map(self._truth, self.records)):
            roles["label"] = "label"
        if any(each.get("lead_time") is not None for each in self._annotations):
            roles["minutes"] = "minutes"
        return roles

    def replies(self) -> Json:
        results = (result for each in self._annotations for result in each["result"] or ())
        return self.only_question(self._questions, map(_kind, results))

    @staticmethod
    def fields(record: Mapping[str, Any]) -> Json:
        fields, predictions = dotted(record), record.get("predictions")
        # An export may give only the ids of predictions.
        if isinstance(predictions, list) and predictions and isinstance(predictions[-1], dict):
            fields |= dotted(predictions[-1], "predictions.")
            fields |= _choices(predictions[-1], "predictions")
        return fields

    def read(self) -> Iterator[tuple[int, Json, list[Json]]]:
        for place, task in enumerate(self.records):
            answers = [each for each in task.get("annotations") or () if not _is_truth(each)]
            # A reviewer's first row counts, and one who skipped a task may have come back to it.
            answers.sort(key=lambda each: bool(each.get("was_cancelled")))
            fields = self.fields(task) | {"label": self._truth(task)}
            yield place, fields, list(map(self._review, answers))

    @cached_property
    def _annotations(self) -> list[Json]:
        return [each for task in self.records for each in task.get("annotations") or ()]

    @cached_property
    def _all_questions(self) -> list[str]:
        return list(dict.fromkeys(name for each in self._annotations for name in _choices(each)))

    @cached_property
    def _named_questions(self) -> set[str]:
        return {n for n in self.named if n.startswith("annotations.result.")} - {_ANY_QUESTION}

    @cached_property
    def _questions(self) -> list[str]:
        """The columns of choices that are read: those that are named, or else all."""
        named = self._named_questions
        return [name for name in self._all_questions if key(name) in named or not named]

    def _chosen(self, annotation: Json) -> list[str]:
        choices = {} if annotation.get("was_cancelled") else _choices(annotation)
        return [choice for name in self._questions for choice in choices.get(name, ())]

    def _truth(self, task: Json) -> list[str]:
        truths = filter(_is_truth, task.get("annotations") or ())
        return list(dict.fromkeys(choice for each in truths for choice in self._chosen(each)))

    def _review(self, annotation: Json) -> Json:
        who, seconds = annotation.get("completed_by"), annotation.get("lead_time")
        answers = [*self._questions, _ANY_QUESTION]
        return {
            **dotted(annotation, "annotations."),
            **dict.fromkeys(answers, self._chosen(annotation) or SKIPPED),
            _REVIEWER: (who.get("email") or who.get("id")) if isinstance(who, dict) else who,
            "minutes": None if seconds is None else seconds / 60,
        }


def _is_truth(annotation: Json) -> bool:
    return bool(annotation.get("ground_truth") and not annotation.get("was_cancelled"))


def _is_span(result: Json) -> bool:
    """Whether a result has a place in the text, the picture or the recording."""
    return any(name in result.get("value", ()) for name in ("start", "x", "points", "rle"))


def _kind(result: Json) -> str:
    return "spans or regions" if _is_span(result) else f"of the type {result.get('type')}"


def _choices(annotation: Json, among: str = "annotations") -> dict[str, list[str]]:
    """What was chosen for the task as a whole, by the column of each question."""
    return {
        f"{among}.result.{result['from_name']}": result["value"]["choices"]
        for result in annotation.get("result") or ()
        if result.get("type") == "choices" and not _is_span(result)
    }
