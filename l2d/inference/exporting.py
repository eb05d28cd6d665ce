"""A scorer and its policy as one ONNX graph. Each step mirrors the NumPy code that it names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from l2d.core.errors import InputError
from l2d.core.parts.annotators import AnnotatorModel, logit
from l2d.data.estimates import Inputs
from l2d.data.schema import Schema
from l2d.inference.exporting_graph import Builder, Wire
from l2d.inference.predictor import Predictor
from l2d.models.ensemble import Ensemble, Logistic
from l2d.models.given import GivenModel, NoModel
from l2d.models.model import Model
from l2d.models.prices import Prices
from l2d.models.scaling import FLOOR, ClassScaling, ExpertScaling, Stacking
from l2d.models.scorer import FrozenEncoder, Scorer
from l2d.models.shifts import ShiftedModel, Shifts
from l2d.policy.policy import Policy


@dataclass(frozen=True)
class _Inputs:
    """As `Inputs`. The features are float32."""

    features: Wire
    probs: Wire | None = None
    labels: Wire | None = None


@dataclass(frozen=True)
class _Estimates:
    """As `Estimates`. `experts` counts those who have columns in `values`."""

    values: Wire
    class_probs: Wire | None
    expert_probs: Wire | None = None
    experts: int = 0
    shifts: Wire | None = None
    prices: Wire | None = None


def feeds_of(inputs: Inputs, schema: Schema) -> dict[str, np.ndarray]:
    """Encoded cases as the graph takes them. A model's label is one if it is a column."""
    feeds = {"features": np.asarray(inputs.features, np.float32)}
    if inputs.probs is not None:
        feeds["model_probs"] = inputs.probs.astype(np.float32)
    if schema.model_label is not None:
        feeds["model_label"] = np.asarray(inputs.labels, np.int64)
    return feeds


def as_onnx(predictor: Predictor, example: Inputs, metadata: dict[str, str]) -> onnx.ModelProto:
    """From inputs like `example` to those of the estimates that the rule sees."""
    graph, scorer, policy = Builder(), predictor.scorer, predictor.policy
    task, feeds = policy.task, feeds_of(example, predictor.schema)
    wires = {name: graph.input(name, each) for name, each in feeds.items()}
    inputs = _Inputs(wires["features"])
    if "model_probs" in wires:
        probs = wires["model_probs"].double()
        inputs = _Inputs(inputs.features, probs, wires.get("model_label") or _best(probs))
    records = policy.evidence.counts[:, :, :-1]
    estimates = _estimates(scorer.model, _encoded(scorer, inputs), records)
    routed = _as_routed(estimates, policy)
    k, j = task.n_classes, task.n_experts
    widths = {"class_probs": k, "expert_probs": j, "values": task.n_scores, "prices": j}
    if not task.has_model:
        del widths["class_probs"], widths["values"]
    found = {name: (getattr(routed, name), width) for name, width in widths.items()}
    return graph.finish({name: each for name, each in found.items() if each[0]}, metadata)


def _encoded(scorer: Scorer, inputs: _Inputs) -> _Inputs:
    """`FrozenEncoder.encode`, where there is a first stage."""
    first = scorer.encoder
    if not isinstance(first, FrozenEncoder):
        return inputs
    inputs = _encoded(first.scorer, inputs)
    if (model := first.network) is None:
        eta = _estimates(first.scorer.model, inputs, None).values
        return _Inputs(inputs.features.op("Flatten"), eta, _best(eta))
    from l2d.inference.exporting_network import network_outputs

    layer = model.last_registered_layer() if first.layer is None else first.layer
    outputs = network_outputs(model.network, inputs.features, layer=layer)
    values = outputs["values"].columns(range(model.network.task.n_classes))
    probs = outputs.get("class_probs") or values.op("Softmax")
    labels = _best(values if first.labels_by_score else probs)
    return _Inputs(outputs["hidden"].single(), probs, labels)


def _estimates(model: Model, inputs: _Inputs, records: np.ndarray | None) -> _Estimates:
    """`Model.estimates`."""
    if isinstance(model, ShiftedModel):
        shifts = _shifts(model.shifts, inputs.features)
        prices = None if model.prices is None else _prices(model.prices, inputs.features)
        return replace(_estimates(model.model, inputs, records), shifts=shifts, prices=prices)
    if isinstance(model, NoModel):
        eta = _zeros(inputs.features, 2) + np.array([0.0, 1.0])
        return _Estimates(eta, eta)
    if isinstance(model, Ensemble):
        eta = _ensemble(model, inputs.features)
        return _Estimates(eta, eta)
    if isinstance(model, GivenModel):
        return _given(model, inputs, records)
    from l2d.inference.exporting_network import network_outputs
    from l2d.models.network_model import NetworkModel

    if not isinstance(model, NetworkModel):
        raise InputError(f"A {type(model).__name__} cannot be exported. Use l2d predict.")
    network = model.network
    records = records if network.surrogate.reads_records else None
    outputs = network_outputs(network, inputs.features, records=records)
    experts = network.task.n_experts if records is None else len(records)
    probs = outputs.get("class_probs"), outputs.get("expert_probs")
    return _Estimates(outputs["values"], *probs, experts)


def _ensemble(model: Ensemble, features: Wire) -> Wire:
    flat, members = features.op("Flatten"), []
    for member in model.members:
        if isinstance(member, Logistic):
            probs = (flat.double() @ member.slopes.T + member.intercepts).op("Softmax")
        else:
            probs = flat.graph.include(onnx.load_from_string(member.content), flat)[1].double()
        members.append(probs @ np.eye(len(model.stacking.intercepts))[member.classes])
    return _stacked(model.stacking, members)


def _given(model: GivenModel, inputs: _Inputs, records: np.ndarray | None) -> _Estimates:
    """`GivenModel.estimates` and `head_inputs`."""
    assert inputs.probs is not None and inputs.labels is not None
    eta = _scaled(model.scaling, inputs.probs)
    if model.heads is None:
        return _Estimates(eta, eta)
    eta = eta.op("Clip", FLOOR, 1 - FLOOR)
    own = eta.op("GatherElements", inputs.labels.with_axis(1), axis=1)
    features = inputs.features.op("Concat", (_logit(own) / 4).single(), eta.single(), axis=1)
    return _estimates(model.heads, _Inputs(features, eta, inputs.labels), records)


def _shifts(shifts: Shifts, features: Wire) -> Wire:
    """`Shifts.__call__`."""
    flat, n = features.op("Flatten").double(), shifts.n_experts
    total = _zeros(features, n)
    if len(shifts.slopes):
        total = total + (flat - shifts.centre) @ np.transpose(shifts.slopes)
    for step in shifts.steps:
        shift: Any = step.shift * (np.ones(n) if step.expert is None else np.eye(n)[step.expert])
        for bound in step.segment:
            kind = "Greater" if bound.above else "LessOrEqual"
            shift = flat.columns([bound.column]).op(kind, bound.value).double() * shift
        total = total + shift
    return total


def _prices(prices: Prices, features: Wire) -> Wire:
    """`Prices.__call__`."""
    linear = features.op("Flatten").double() @ np.transpose(prices.slopes) + prices.intercepts
    return linear.op("Max", prices.least)


def _as_routed(estimates: _Estimates, policy: Policy) -> _Estimates:
    """What `Policy` makes of a model's estimates for its `Queue`."""
    eta, q, team = estimates.class_probs, estimates.expert_probs, policy.task.n_experts
    held, beliefs = policy.evidence.validation, policy.beliefs
    if eta and beliefs.class_scaling:
        eta = _scaled(beliefs.class_scaling, eta)
    if q and beliefs.expert_scaling:
        q = _scaled_experts(beliefs.expert_scaling, q)
    if eta:
        shifts = None
        if (
            estimates.shifts
            and held.estimates.shifts is not None
            and policy.beliefs.skill != "estimated"
        ):
            shifts = estimates.shifts @ np.eye(held.estimates.shifts.shape[1], team)
        modelled = _expert_probs(policy.beliefs.annotators, eta, shifts)
        if q is None or policy.beliefs.skill != "learned":
            q = modelled
        elif estimates.experts < team:
            q = q.op("Concat", modelled.columns(range(estimates.experts, team)), axis=1)
    values = estimates.values
    if eta and (policy.config.skill in ("estimated", "behaviour") or estimates.experts < team):
        values = eta.op("Concat", q, axis=1)
    prices = estimates.prices
    if prices and held.estimates.prices is not None:  # `Policy.bills`: a newcomer is the dearest.
        dearest = prices.op("ReduceMax", np.array([1], np.int64))
        prices = prices.op("Concat", *[dearest] * (team - held.estimates.prices.shape[1]), axis=1)
    return _Estimates(values, eta, q, prices=prices)


def _expert_probs(annotators: AnnotatorModel, eta: Wire, shifts: Wire | None) -> Wire:
    """`AnnotatorModel.expert_probs`, with the log-odds of being right as N×J×K."""
    eta = eta.op("Clip", 1e-30)
    posterior = eta / eta.sum(1).with_axis(1)
    if shifts is None and not annotators.hardness.any():
        return posterior @ annotators.accuracy.T
    ease = (posterior * 2 - 1, _logit(posterior.op("Clip", 0.01, 0.99)) / 4)
    by_class = ease[0] * annotators.hardness[0] + ease[1] * annotators.hardness[1]
    logits = by_class.with_axis(1) + logit(annotators.accuracy)
    if shifts is not None:
        logits = logits + shifts.with_axis(2)
    return (logits.op("Sigmoid") * posterior.with_axis(1)).sum(2)


def _stacked(stacking: Stacking, members: list[Wire]) -> Wire:
    logits: Any = stacking.intercepts
    for slope, probs in zip(stacking.slopes, members, strict=True):
        logits = probs.op("Clip", FLOOR).op("Log") * slope + logits
    return logits.op("Softmax")


def _scaled(scaling: ClassScaling, probs: Wire) -> Wire:
    return _stacked(Stacking([scaling.slope], scaling.intercepts), [probs])


def _scaled_experts(scaling: ExpertScaling, q: Wire) -> Wire:
    q = q.op("Clip", 0, 1).with_axis(2)
    both = _scaled(scaling.scaling, (1 - q).op("Concat", q, axis=2))
    return both.op("Gather", np.array(1, np.int64), axis=2)


def _zeros(features: Wire, width: int) -> Wire:
    """A row for each case."""
    shape = features.op("Shape", end=1).op("Concat", np.array([width], np.int64), axis=0)
    return shape.op("ConstantOfShape").double()


def _logit(probs: Wire) -> Wire:
    return (probs / (1 - probs)).op("Log")


def _best(values: Wire) -> Wire:
    return values.op("ArgMax", axis=1, keepdims=0)
