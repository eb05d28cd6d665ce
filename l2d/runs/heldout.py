"""Held-out cases as arrays for safetensors, and their names as JSON."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TypeVar

import numpy as np

from l2d.data.cases import Cases, Column
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers, Feedback
from l2d.data.heldout import HeldOut

T = TypeVar("T")
Arrays = dict[str, np.ndarray]
Names = dict[str, list[str]]

_ANSWERS = ("case", "expert", "said")


def pack(held: HeldOut) -> tuple[Arrays, Names]:
    cases, feedback = held.cases, held.feedback
    columns = {"ids": cases.ids, "periods": cases.periods, **prefixed("groups", cases.groups)}
    arrays = {
        "rows": cases.rows,
        "weights": cases.weights,
        "labels": feedback.labels,
        **prefixed("answers", {name: getattr(feedback.answers, name) for name in _ANSWERS}),
        **vars(held.estimates),
        **{name: column.codes for name, column in columns.items() if column},
    }
    names = {name: column.names for name, column in columns.items() if column}
    return {name: array for name, array in arrays.items() if array is not None}, names


def unpack(arrays: Arrays, names: Names, n_experts: int) -> HeldOut:
    columns = {name: Column(arrays[name], values) for name, values in names.items()}
    cases = Cases(
        rows=arrays["rows"],
        groups=under("groups", columns),
        ids=columns.get("ids"),
        weights=arrays.get("weights"),
        periods=columns.get("periods"),
    )
    estimates = {each.name: arrays[each.name] for each in fields(Estimates) if each.name in arrays}
    answers = Answers(**under("answers", arrays), n_cases=len(cases), n_experts=n_experts)
    return HeldOut(cases, Estimates(**estimates), Feedback(arrays["labels"], answers))


def prefixed(prefix: str, values: Mapping[str, T]) -> dict[str, T]:
    return {f"{prefix}/{name}": value for name, value in values.items()}


def under(prefix: str, values: Mapping[str, T]) -> dict[str, T]:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name[len(start) :]: v for name, v in values.items() if name.startswith(start)}
