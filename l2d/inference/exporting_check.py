"""Holding an exported graph against the run that it came from."""

from typing import Any

import numpy as np
import onnx
import onnxruntime

from l2d.core.errors import InputError
from l2d.data.estimates import Inputs
from l2d.inference.predictor import Predictor
from l2d.models.encoder import TableEncoder
from l2d.models.features import Category
from l2d.models.scorer import FrozenEncoder, Scorer
from l2d.models.shifts import ShiftedModel

TOLERANCE = 1e-3


def probes(scorer: Scorer, n_classes: int) -> Inputs:
    """Random encoded cases on the scale of the real ones, which a run does not keep."""
    rng, reader = np.random.default_rng(0), scorer.reader
    if not isinstance(reader, TableEncoder):
        noise = rng.normal(size=(16 if len(reader.shape) == 3 else 512, *reader.shape))
        return Inputs(_unstandardised(noise, scorer).astype(np.float32))
    width = sum(feature.width for feature in reader.features) + len(reader.embedding.mean)
    features = rng.normal(size=(512, width)).astype(np.float32)
    for feature, block in zip(reader.features, reader.blocks().values(), strict=False):
        if isinstance(feature, Category):
            features[:, block] = np.eye(feature.width)[rng.integers(feature.width, size=512)]
    if not reader.schema.probs and reader.schema.model_label is None:
        return Inputs(features)
    probs = rng.dirichlet(np.full(n_classes, 0.5), 512).astype(np.float32)
    has_label = reader.schema.model_label is not None
    labels = rng.integers(n_classes, size=512) if has_label else probs.argmax(1)
    return Inputs(features, probs, labels)


def checked(
    model: onnx.ModelProto, feeds: dict[str, np.ndarray], own: dict[str, np.ndarray]
) -> bytes:
    """The file, once it gives the run's `own` estimates for `feeds`, and for one case alone."""
    names = [each.name for each in model.graph.output]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        content = model.SerializeToString()
        onnx.checker.check_model(content)
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        together = session.run(names, feeds)
        alone = session.run(names, {name: values[:1] for name, values in feeds.items()})
    except Exception as error:  # Neither library's errors have a common base.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"As ONNX, this run does not load and run ({cause}), so nothing was written. "
            "One file holds at most 2 GB. Upgrade onnxruntime, or use l2d predict."
        ) from error
    for name, found in zip(names * 2, [*together, *alone], strict=True):
        expected = own[name][: len(found)]
        alike = found.shape == expected.shape
        if not (alike and np.allclose(found, expected, rtol=TOLERANCE, atol=TOLERANCE)):
            raise InputError(
                f"As ONNX, this run gives other {name} than it does itself, so nothing was "
                "written. Its backbone or surrogate may draw random numbers or keep state. "
                "Use l2d predict."
            )
    return content


def own_estimates(predictor: Predictor, inputs: Inputs) -> dict[str, np.ndarray]:
    """What the rule sees, by the way that `predict` takes. Stored cases lend their terms."""
    policy = predictor.policy
    stored = policy.evidence.validation.cases
    cases = stored.take(np.arange(len(inputs.features)) % len(stored))
    estimates = predictor.scorer.model.estimates(predictor.scorer.lifted(inputs, policy.evidence))
    queue = policy.route(cases, estimates).queue
    own = {name: getattr(queue, name) for name in ("class_probs", "expert_probs", "values")}
    if estimates.prices is not None:
        newcomers = queue.n_experts - estimates.prices.shape[1]
        own["prices"] = np.pad(estimates.prices, ((0, 0), (0, newcomers)), "maximum")
    return own


def _unstandardised(noise: np.ndarray, scorer: Scorer) -> np.ndarray:
    """By the statistics of the network that meets the inputs first, if one does."""
    if isinstance(scorer.encoder, FrozenEncoder):
        return _unstandardised(noise, scorer.encoder.scorer)
    model: Any = scorer.model.model if isinstance(scorer.model, ShiftedModel) else scorer.model
    if not hasattr(model, "network"):  # Naming its class would import torch.
        return noise
    shape = (-1, 1, 1) if model.network.images else noise.shape[1:]
    mean = model.network.mean.numpy().reshape(shape)
    scale = model.network.scale.numpy().reshape(shape)
    return mean + noise / scale
