"""`l2d.export`: a run as one ONNX file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from l2d.api.trained import Trained, changed_config
from l2d.core.errors import InputError
from l2d.core.files import StrPath, write_whole
from l2d.inference.exporting import as_onnx, feeds_of
from l2d.inference.exporting_check import checked, own_estimates, probes
from l2d.models.encoder import TableEncoder
from l2d.models.features import Category
from l2d.runs.folder import RunFolder


def export(run: StrPath, *, out: StrPath, rule: Any = None) -> Path:
    """Write one ONNX file from encoded inputs to the estimates that the run's rule sees.

    The file is put in place only once onnxruntime gets the run's own estimates from it. `rule`
    stands in for the run's, whose price can decide which estimates of the experts are used.
    """
    folder, path = RunFolder.open(run), Path(out)
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise InputError(f"Cannot write {path}. Give a file name that ends in .onnx.")
    if folder.path.resolve() in path.resolve().parents:
        raise InputError(
            f"{path} lies in the run {folder.path}, which stays as it is. Write elsewhere."
        )
    trained = Trained.load(folder, changed_config(folder, {"device": "cpu"}))
    scorer, policy = trained.scorer, trained.policy(rule)
    task, reader = policy.task, scorer.reader
    classes = list(task.classes) if task.has_model else []
    facts: dict[str, Any] = {"classes": classes, "experts": list(task.experts)}
    if isinstance(reader, TableEncoder):
        facts |= {"inputs": _input_names(reader), "encoding": _encoding(reader)}
    else:
        facts |= {"inputs": [], "encoding": {"shape": reader.shape}}
    metadata = {name: json.dumps(value) for name, value in facts.items()}
    inputs = probes(scorer, task.n_classes)
    own = own_estimates(scorer, policy, inputs)  # First, since this refuses a bad stored graph.
    model = as_onnx(scorer, policy, trained.config, inputs, metadata)
    write_whole(path, checked(model, feeds_of(inputs, scorer), own))
    return path


def _input_names(reader: TableEncoder) -> list[str]:
    """A name for each column of `features`."""
    names = []
    for feature in reader.features:
        if isinstance(feature, Category):
            names += [f"{feature.name}={value}" for value in feature.values]
        else:
            names += [feature.name, f"{feature.name} is missing"][: feature.width]
    return names + [f"embedding {i}" for i in range(len(reader.embedding.mean))]


def _encoding(reader: TableEncoder) -> dict[str, Any]:
    """What it takes to make the inputs from a row, without the run."""
    encoding: dict[str, Any] = {"features": list(map(asdict, reader.features))}
    if reader.embedding.mean:
        encoding["embedding"] = asdict(reader.embedding)
        del encoding["embedding"]["device"]
    if reader.probs:
        encoding["model_probs"] = reader.probs
    if reader.model_label is not None:
        encoding["model_label"] = asdict(reader.model_label) | {"mistakes": reader.mistakes}
    return encoding
