"""Held-out cases as arrays for safetensors, and their names as JSON."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, TypeVar

import numpy as np

from l2d.core.parts.annotators import AnnotatorModel
from l2d.core.parts.task import Task
from l2d.data.cases import Cases, Column
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers, Feedback, Propensities
from l2d.data.heldout import Evidence, HeldOut
from l2d.data.rare import blurred

T = TypeVar("T")
Arrays = dict[str, np.ndarray]
Names = dict[str, Any]


def pack_evidence(evidence: Evidence) -> tuple[Arrays, Names]:
    arrays, names = {"counts": evidence.counts}, {"account": dict(evidence.account)}
    if evidence.annotators is not None:
        fitted = asdict(evidence.annotators)
        stored = {name: each for name, each in fitted.items() if each is not None}
        arrays |= prefixed("behaviour", stored)
    for split, held in (("validation", evidence.validation), ("calibration", evidence.calibration)):
        if held is not None:
            packed, names[split] = pack(held)
            arrays |= prefixed(split, packed)
    return arrays, names


def unpack_evidence(arrays: Arrays, names: Names, task: Task) -> Evidence:
    def held_out(split: str) -> HeldOut:
        return unpack(under(split, arrays), names[split], task.n_experts)

    stored = under("behaviour", arrays)
    validation = held_out("validation")
    calibration = held_out("calibration") if "calibration" in names else None
    annotators = AnnotatorModel(**stored) if stored else None
    return Evidence(task, arrays["counts"], validation, calibration, annotators, names["account"])


def pack(held: HeldOut) -> tuple[Arrays, Names]:
    cases, feedback, propensities = held.cases, held.feedback, held.feedback.propensities
    columns = {"ids": cases.ids, "periods": cases.periods}
    columns |= prefixed("groups", cases.groups) | prefixed("texts", cases.texts)
    arrays = {
        "rows": cases.rows,
        "weights": cases.weights,
        **_packed_times(cases),
        "labels": feedback.labels,
        "beliefs": feedback.beliefs,
        "asked": propensities and propensities.asked,
        "audited": propensities and propensities.audited,
        **prefixed("numbers", {name: blurred(each) for name, each in cases.numbers.items()}),
        **prefixed("answers", feedback.answers.arrays()),
        **vars(held.estimates),
        **{name: column.codes for name, column in columns.items() if column},
    }
    origin = propensities and {"notes": list(propensities.notes), "recorded": propensities.recorded}
    values = {name: column.names for name, column in columns.items() if column}
    names = {"columns": values, "chances": origin, "truth": feedback.source}
    return {name: each for name, each in arrays.items() if isinstance(each, np.ndarray)}, names


def unpack(arrays: dict[str, Any], names: Names, n_experts: int) -> HeldOut:
    columns = {name: Column(arrays[name], values) for name, values in names["columns"].items()}
    cases = Cases(
        rows=arrays["rows"],
        numbers=dict(sorted(under("numbers", arrays).items())),
        texts=under("texts", columns),
        groups=under("groups", columns),
        ids=columns.get("ids"),
        weights=arrays.get("weights"),
        periods=columns.get("periods"),
        times=_times(arrays.get("times")),
        log_times=_times(arrays.get("log_times")),
    )
    estimates = {each.name: arrays[each.name] for each in fields(Estimates) if each.name in arrays}
    answers = Answers(**under("answers", arrays), n_cases=len(cases), n_experts=n_experts)
    propensities = None
    if names["chances"] is not None:
        propensities = Propensities(arrays.get("asked"), arrays.get("audited"), **names["chances"])
    source, beliefs = names.get("truth", "given"), arrays.get("beliefs")
    feedback = Feedback(arrays["labels"], answers, None, propensities, source, beliefs)
    return HeldOut(cases, Estimates(**estimates), feedback)


def _packed_times(cases: Cases) -> Arrays:
    """Dates are stored as whole microseconds, and other times as floats."""
    if cases.times is None or cases.log_times is None:
        return {}
    times = {"times": cases.times, "log_times": cases.log_times}
    return {
        n: t.astype("M8[us]").view(np.int64) if t.dtype.kind == "M" else t.astype(float)
        for n, t in times.items()
    }


def _times(stored: np.ndarray | None) -> np.ndarray | None:
    return stored.view("M8[us]") if stored is not None and stored.dtype == np.int64 else stored


def prefixed(prefix: str, values: Mapping[str, T]) -> dict[str, T]:
    return {f"{prefix}/{name}": value for name, value in values.items()}


def under(prefix: str, values: Mapping[str, T]) -> dict[str, T]:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name[len(start) :]: v for name, v in values.items() if name.startswith(start)}
