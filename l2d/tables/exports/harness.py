"""The sample logs of lm-evaluation-harness: `MODEL/samples_TASK_TIME.jsonl`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from l2d.core.errors import InputError
from l2d.core.files import Json
from l2d.tables.exports.export import Export, dotted, is_free_text

_FILE = re.compile(r"samples_(.+?)(_\d{4}-\d\d-\d\dT[-\d.]+)?\.jsonl?(\.gz)?", re.IGNORECASE)
_PROMPT = "arguments.gen_args_0.arg_0"


class Harness(Export):
    """A document holds its own solution under any name, so none of its fields is an input."""

    tool = "lm-evaluation-harness"

    @staticmethod
    def is_task(record: Mapping[str, Any]) -> bool:
        return isinstance(record.get("doc"), Mapping)

    def fits(self) -> bool:
        is_log = all("doc_id" in sample and "filtered_resps" in sample for sample in self.records)
        return is_log and bool(_FILE.fullmatch(self.path.name))

    def is_input(self, name: str) -> bool:
        return False

    def roles(self) -> Json:
        return {"id": "id", "reviewer": "model", "ignore": "task"}

    def replies(self) -> Json:
        if all(_outcome(sample) is None for sample in self.records):
            raise InputError(
                f"{self.path} has no metric with a number for each sample, such as acc or "
                "exact_match. Name a score from 0 to 1 with --outcome."
            )
        return {"outcome": "outcome"}

    def text(self) -> str | None:
        """The longest field that the prompts quote, or where tasks share none, the prompt."""
        quoted: dict[str, list[str]] = {}
        for sample in self.records:
            prompt = dotted(sample).get(_PROMPT, "")
            for name, value in dotted(sample["doc"], "doc.").items():
                if isinstance(value, str) and value.strip() in prompt:
                    quoted.setdefault(name, []).append(value)
        shared = [name for name in quoted if len(quoted[name]) >= 0.95 * len(self.records)]
        free = [name for name in shared if is_free_text(quoted[name])]
        whole = _PROMPT if _PROMPT in dotted(self.records[0]) else None
        return max(free, key=lambda name: sum(map(len, quoted[name])), default=whole)

    def read(self) -> Iterator[tuple[int, Json, list[Json]]]:
        """A document is logged once for each filter, and the first gives its row."""
        task, model = _FILE.sub(r"\1", self.path.name), self.path.absolute().parent.name
        documents: dict[Any, tuple[int, Json, list[Json]]] = {}
        for place, sample in enumerate(self.records):
            if (number := sample["doc_id"]) not in documents:
                fields = self.fields(sample) | {"id": f"{task}/{number}", "task": task}
                documents[number] = place, fields, [{"model": model, "outcome": _outcome(sample)}]
            (review,) = documents[number][2]
            for metric in sample.get("metrics", ()):
                review[f"{metric},{sample.get('filter')}"] = sample.get(metric)
        yield from documents.values()


def _outcome(sample: Json) -> float | None:
    scores = map(sample.get, ["acc", "exact_match", *sample.get("metrics", ())])
    return next((float(score) for score in scores if isinstance(score, int | float)), None)
