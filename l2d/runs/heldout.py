"""A run's evidence as two files: the numbers in safetensors, and the names in JSON."""

import json
from dataclasses import fields
from typing import Any

import numpy as np
import safetensors.numpy

from l2d.evaluation.cases import Cases, Column, Estimates, Evidence
from l2d.parts.task import Task
from l2d.runs import layout
from l2d.runs.run import Run

_ARRAYS = ("rows", "labels", "answers", "weights")
_ESTIMATES = tuple(field.name for field in fields(Estimates))


def pack(evidence: Evidence, training_ids: list[str]) -> dict[str, bytes]:
    """The two files' contents, by name."""
    arrays: dict[str, Any] = {"confusion": evidence.confusion}
    names: dict[str, Any] = {"training_ids": training_ids, "splits": {}}
    for split, cases in evidence.splits.items():
        arrays |= {f"{split}/{name}": getattr(cases, name) for name in _ARRAYS}
        arrays |= {f"{split}/{name}": getattr(cases.estimates, name) for name in _ESTIMATES}
        columns = {"ids": cases.ids, "periods": cases.periods}
        columns |= {f"groups/{name}": column for name, column in cases.groups.items()}
        arrays |= {f"{split}/{name}": c.codes for name, c in columns.items() if c}
        names["splits"][split] = {name: c.names for name, c in columns.items() if c}
    tensors = {name: np.ascontiguousarray(a) for name, a in arrays.items() if a is not None}
    return {
        layout.HELDOUT: safetensors.numpy.save(tensors),
        layout.CASES: json.dumps(names).encode(),
    }


def task_of(run: Run) -> Task:
    stored: Any = {
        k: tuple(v) if isinstance(v, list) else v for k, v in run._header["task"].items()
    }
    return Task(**stored)


def evidence_of(run: Run) -> Evidence:
    arrays: Any = safetensors.numpy.load(run._read(layout.HELDOUT))
    splits = {}
    for split, names in json.loads(run._read(layout.CASES))["splits"].items():
        columns = {name: Column(arrays[f"{split}/{name}"], each) for name, each in names.items()}
        splits[split] = Cases(
            estimates=Estimates(**{name: arrays.get(f"{split}/{name}") for name in _ESTIMATES}),
            ids=columns.pop("ids", None),
            periods=columns.pop("periods", None),
            groups={name.removeprefix("groups/"): column for name, column in columns.items()},
            **{name: arrays.get(f"{split}/{name}") for name in _ARRAYS},
        )
    return Evidence(task_of(run), arrays["confusion"], splits)


def training_ids(run: Run) -> list[str]:
    return json.loads(run._read(layout.CASES))["training_ids"]
