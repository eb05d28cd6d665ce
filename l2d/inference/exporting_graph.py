"""An ONNX graph that is written as arithmetic, and takes in other graphs."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 20
CASES = "cases"  # The name of the first axis, which has any length.


@dataclass(frozen=True, eq=False)
class Wire:
    """A tensor in a `Builder`'s graph. Numbers are float64, as in a run's own arithmetic."""

    graph: "Builder"
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Wire":
        """An ONNX operator on this and on further wires or constants."""
        return self.graph.node(kind, [self, *others], **attributes)

    def __add__(self, other: Any) -> "Wire":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Wire":
        return self.op("Sub", other)

    def __rsub__(self, other: Any) -> "Wire":
        return self.graph.node("Sub", [other, self])

    def __mul__(self, other: Any) -> "Wire":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Wire":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Wire":
        return self.op("MatMul", other)

    def single(self) -> "Wire":
        return self.op("Cast", to=TensorProto.FLOAT)

    def double(self) -> "Wire":
        return self.op("Cast", to=TensorProto.DOUBLE)

    def columns(self, positions: Sequence[int]) -> "Wire":
        return self.op("Gather", np.array(positions, np.int64), axis=1)

    def with_axis(self, axis: int) -> "Wire":
        return self.op("Unsqueeze", np.array([axis], np.int64))

    def sum(self, axis: int) -> "Wire":
        return self.op("ReduceSum", np.array([axis], np.int64), keepdims=0)


class Builder:
    """Gathers nodes in the order in which they run."""

    def __init__(self) -> None:
        self._graph = helper.make_graph([], "l2d", [], [])
        self._opsets, self._count = {"": OPSET}, itertools.count()

    def input(self, name: str, example: np.ndarray) -> Wire:
        """An input with this type, and this shape but for the number of cases."""
        kind = helper.np_dtype_to_tensor_dtype(example.dtype)
        shape = [CASES, *example.shape[1:]]
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return Wire(self, name)

    def node(self, kind: str, inputs: Sequence[Any], **attributes: Any) -> Wire:
        names, output = list(map(self._name_of, inputs)), f"{kind}_{next(self._count)}"
        self._graph.node.append(helper.make_node(kind, names, [output], output, **attributes))
        return Wire(self, output)

    def include(self, model: onnx.ModelProto, source: Wire) -> list[Wire]:
        """The outputs of a model of one input, when that is `source`."""
        if any(each.domain == "" and each.version != OPSET for each in model.opset_import):
            model = onnx.version_converter.convert_version(model, OPSET)
        for each in model.opset_import:
            self._opsets[each.domain] = max(each.version, self._opsets.get(each.domain, 0))
        graph = onnx.compose.add_prefix_graph(model.graph, f"part{next(self._count)}/")
        self._graph.node.append(helper.make_node("Identity", [source.name], [graph.input[0].name]))
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        return [Wire(self, each.name) for each in graph.output]

    def finish(
        self, outputs: Mapping[str, tuple[Wire, int]], metadata: Mapping[str, str]
    ) -> onnx.ModelProto:
        """With these outputs, of these widths, in float32."""
        for name, (wire, width) in outputs.items():
            kind = TensorProto.FLOAT
            self._graph.node.append(helper.make_node("Cast", [wire.name], [name], to=kind))
            self._graph.output.append(helper.make_tensor_value_info(name, kind, [CASES, width]))
        for node in self._graph.node:
            del node.metadata_props[:]  # Torch notes its stack there, with this machine's paths.
        opsets = [helper.make_opsetid(*each) for each in self._opsets.items()]
        model = helper.make_model(
            self._graph, opset_imports=opsets, producer_name="l2d", ir_version=10
        )
        helper.set_model_props(model, dict(metadata))
        return model

    def _name_of(self, value: Any) -> str:
        if isinstance(value, Wire):
            return value.name
        is_index = isinstance(value, np.ndarray) and value.dtype == np.int64
        array, name = value if is_index else np.asarray(value, float), f"c_{next(self._count)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name
