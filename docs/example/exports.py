"""Writes generated tickets, with simulated answers, into ./exports in each tool's layout."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Json = dict[str, Any]

WORDS = {
    "billing": ["invoice", "refund", "charge", "receipt"],
    "login": ["password", "locked", "code", "account"],
}
FILLERS = ["please", "help", "today", "again", "my", "the", "wrong", "missing", "new", "still"]
# The accuracy of three simulated reviewers, and of two simulated models on short and long tickets.
REVIEWERS = {1: 0.95, 2: 0.85, 3: 0.75}
MODELS = {"simulated__small": (0.9, 0.3), "simulated__large": (0.85, 0.85)}


class Ticket(NamedTuple):
    """`said` is each reviewer's answer, or None for a skip."""

    id: int
    text: str
    channel: str
    topic: str
    said: dict[int, str | None]


def tickets(n: int, first: int = 1) -> list[Ticket]:
    rng, topics, made = np.random.default_rng(first), list(WORDS), []
    for number in range(first, first + n):
        topic, other = rng.permutation(topics).tolist()
        cue = rng.choice(WORDS[topic if rng.random() < 0.8 else other])
        text = " ".join([cue, *rng.choice(FILLERS, rng.integers(3, 12))])
        said: dict[int, str | None] = {}
        for who, accuracy in REVIEWERS.items():
            answer = topic if rng.random() < accuracy else other
            said[who] = None if rng.random() < 0.03 else answer
        made.append(Ticket(number, text, str(rng.choice(["mail", "chat"])), topic, said))
    return made


def annotation(who: Any, choice: str | None, **more: Any) -> Json:
    result = {"from_name": "topic", "to_name": "text", "type": "choices"}
    return {
        "completed_by": who,
        "result": [result | {"value": {"choices": [choice]}}] if choice else [],
        "was_cancelled": choice is None,
        "ground_truth": False,
        "lead_time": 30.0,
    } | more


def label_studio(ticket: Ticket) -> Json:
    """Every other ticket has a ground truth."""
    annotations = [annotation(who, choice) for who, choice in ticket.said.items()]
    if annotations and ticket.id % 2:
        annotations.append(annotation(9, ticket.topic, ground_truth=True))
    return {
        "id": ticket.id,
        "data": {"text": ticket.text, "channel": ticket.channel},
        "annotations": annotations,
        "drafts": [],
        "predictions": [],
        "meta": {},
        "total_annotations": len(annotations),
    }


def prodigy(ticket: Ticket) -> list[Json]:
    task = {
        "text": ticket.text,
        "meta": {"channel": ticket.channel},
        "options": [{"id": topic, "text": topic} for topic in WORDS],
        "_input_hash": -7919 * ticket.id,
        "_task_hash": 104729 * ticket.id,
        "_view_id": "choice",
    }
    return [
        task
        | {"accept": [choice] if choice else [], "answer": "accept" if choice else "ignore"}
        | {"_annotator_id": f"simulated-{who}", "_timestamp": 1_750_000_000 + 60 * ticket.id + who}
        for who, choice in ticket.said.items()
    ]


def argilla(ticket: Ticket) -> Json:
    responses = [{"value": c, "user_id": f"simulated-{who}"} for who, c in ticket.said.items() if c]
    return {
        "id": f"T{ticket.id}",
        "fields": {"text": ticket.text},
        "metadata": {"channel": ticket.channel},
        "suggestions": {},
        "responses": {"topic": responses} if responses else {},
        "vectors": {},
        "status": "completed" if responses else "pending",
        "_server_id": f"server-{ticket.id}",
    }


def sample(number: int, ticket: Ticket, right: bool) -> Json:
    (said,) = (topic for topic in WORDS if (topic == ticket.topic) == right)
    return {
        "doc_id": number,
        "doc": {"question": ticket.text, "choices": list(WORDS), "answer": ticket.topic},
        "target": ticket.topic,
        "arguments": {"gen_args_0": {"arg_0": f"Ticket: {ticket.text}\nTopic:", "arg_1": {}}},
        "resps": [[said]],
        "filtered_resps": [said],
        "filter": "none",
        "metrics": ["exact_match"],
        "exact_match": float(right),
    }


def write(path: str, records: list[Json]) -> str:
    lines = "".join(json.dumps(record) + "\n" for record in records)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(lines if path.endswith(".jsonl") else json.dumps(records, indent=1))
    return path


def write_samples(folder: str, task: str, asked: list[Ticket]) -> None:
    rng = np.random.default_rng(asked[0].id)
    for model, accuracy in MODELS.items():
        right = [rng.random() < accuracy[len(each.text.split()) > 8] for each in asked]
        samples = list(map(sample, range(len(asked)), asked, right))
        write(f"{folder}/{model}/samples_{task}_2025-06-02T09-30-00.000000.jsonl", samples)


if __name__ == "__main__":
    log, new = tickets(400), [each._replace(said={}) for each in tickets(20, first=1001)]
    write("exports/label-studio.json", list(map(label_studio, log)))
    write("exports/new-tasks.json", list(map(label_studio, new)))
    write("exports/prodigy.jsonl", [line for each in log for line in prodigy(each)])
    write("exports/argilla.json", list(map(argilla, log)))
    write_samples("exports/results", "june", log[:200])
    write_samples("exports/results", "july", log[200:])
