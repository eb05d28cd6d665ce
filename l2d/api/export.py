"""`l2d.export`: a run as one ONNX file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from l2d.core.files import StrPath, check_output, write_whole
from l2d.inference.exporting import as_onnx, feeds_of
from l2d.inference.exporting_check import checked, own_estimates, probes
from l2d.inference.predictor import Predictor
from l2d.models.encoder import TableEncoder
from l2d.models.features import Category
from l2d.runs.folder import RunFolder


def export(run: StrPath, *, out: StrPath, rule: Any = None) -> Path:
    """Write a run as one ONNX file, from encoded inputs to the estimates that its rule sees.

    run: a finished run, or its folder.
    out: the file. It is put in place only once onnxruntime gets the run's own estimates from it.
    rule: stands in for the run's, whose price can decide which estimates of the experts are used.

    Returns the file's path.

    >>> l2d.export(run, out="payments.onnx").is_file()
    True
    """
    folder, path = RunFolder.open(run), Path(out)
    check_output(path, folder.files, [".onnx"])
    predictor = Predictor.load(folder, {"device": "cpu"}, rule=rule)
    task, reader = predictor.policy.task, predictor.scorer.reader
    facts: dict[str, Any] = {"classes": list(task.classes), "experts": list(task.experts)}
    if isinstance(reader, TableEncoder):
        facts |= {"inputs": _input_names(reader), "encoding": _encoding(reader)}
    else:
        facts |= {"inputs": [], "encoding": {"shape": reader.shape}}
    metadata = {name: json.dumps(value) for name, value in facts.items()}
    inputs = probes(predictor.scorer, task.n_classes)
    own = own_estimates(predictor, inputs)  # First, since this refuses a bad stored graph.
    model = as_onnx(predictor, inputs, metadata)
    write_whole(path, checked(model, feeds_of(inputs, predictor.schema), own))
    return path


def _input_names(reader: TableEncoder) -> list[str]:
    """A name for each column of `features`."""
    names = []
    for feature in reader.features:
        if isinstance(feature, Category):
            names += [f"{feature.name}={value}" for value in feature.values]
        else:
            names += [feature.name, *[f"{feature.name} is missing"] * feature.gaps]
            names += [f"{feature.name} is {value:.12g}" for value in feature.sentinels]
    return names + [f"embedding {i}" for i in range(len(reader.embedding.mean))]


def _encoding(reader: TableEncoder) -> dict[str, Any]:
    """What it takes to make the inputs from a row, without the run."""
    encoding: dict[str, Any] = {"features": list(map(asdict, reader.features))}
    if reader.embedding.mean:
        encoding["embedding"] = asdict(reader.embedding)
        del encoding["embedding"]["device"], encoding["embedding"]["signatures"]
    if reader.schema.probs:
        encoding["model_probs"] = reader.schema.probs
    if reader.schema.model_label is not None:
        encoding["model_label"] = asdict(reader.schema.model_label) | {"mistakes": reader.mistakes}
    return encoding
