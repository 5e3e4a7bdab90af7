"""Builds ONNX graphs node by node, in one of two dialects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper
from torch import Tensor, nn

FLOAT, BYTE, INT64 = TensorProto.FLOAT, TensorProto.UINT8, TensorProto.INT64
BATCH = "batch"

# The name of a value in the graph, or a constant. A Python number becomes a float32 scalar.
Operand = str | Tensor | NDArray[Any] | float


class Graph:
    """Holds a graph under construction. Methods that add nodes return the name of their result.

    `for_unity` selects opset 9 in the forms that ML-Agents exports, the only ones known to pass Unity's importers.
    Otherwise it is opset 17, in whichever form ONNX Runtime runs fastest.
    """

    def __init__(self, *, for_unity: bool) -> None:
        self.for_unity = for_unity
        ir_version, opset = (4, 9) if for_unity else (8, 17)
        self._model = ModelProto(
            ir_version=ir_version, opset_import=[helper.make_opsetid("", opset)], producer_name="fastagents"
        )
        self._graph = self._model.graph
        self._graph.name = "policy"
        self._renamed: dict[str, str] = {}

    def input(self, name: str, shape: Sequence[int], kind: int = FLOAT) -> str:
        """Declares an input of shape [batch, *shape]."""
        self._graph.input.append(helper.make_tensor_value_info(name, kind, [BATCH, *map(int, shape)]))
        return name

    def output(self, name: str, value: str, shape: Sequence[int], kind: int = FLOAT) -> None:
        """Makes `value`, of shape [batch, *shape], an output."""
        self._renamed[self.op("Identity", value) if value in self._renamed else value] = name
        self._graph.output.append(helper.make_tensor_value_info(name, kind, [BATCH, *map(int, shape)]))

    def constant_output(self, name: str, values: Sequence[float] | Sequence[Sequence[float]]) -> None:
        array = np.array(values, np.float32)
        self._renamed[self.op("Identity", array)] = name
        self._graph.output.append(helper.make_tensor_value_info(name, FLOAT, array.shape))

    def op(self, kind: str, /, *inputs: Operand, **attributes: Any) -> str:
        return self.multi_op(kind, 1, *inputs, **attributes)[0]

    def multi_op(self, kind: str, results: int, /, *inputs: Operand, **attributes: Any) -> list[str]:
        names = [self._name(operand) for operand in inputs]
        node = f"{kind}_{len(self._graph.node)}"
        outputs = [f"{node}_out{index}" for index in range(results)]
        self._graph.node.append(helper.make_node(kind, names, outputs, node, **attributes))
        return outputs

    def linear(self, x: str, layer: nn.Linear) -> str:
        """Applies a linear layer on [batch, in]."""
        return self.op("Gemm", x, layer.weight, layer.bias, alpha=1.0, beta=1.0, transB=1)

    def linear_each(self, x: str, layer: nn.Linear) -> str:
        """Applies a linear layer on [batch, entities, in]."""
        return self.op("Add", layer.bias, self.op("MatMul", x, layer.weight.T))

    def swish(self, x: str) -> str:
        return self.op("Mul", x, self.op("Sigmoid", x))

    def layer_norm(self, x: str, size: int) -> str:
        if not self.for_unity:
            # The bias is optional in ONNX, but ONNX Runtime 1.18 aborts while optimising a graph that omits it.
            return self.op("LayerNormalization", x, np.ones(size, np.float32), np.zeros(size, np.float32), epsilon=1e-5)
        centred = self.op("Sub", x, self.op("ReduceMean", x, axes=[-1], keepdims=1))
        variance = self.op("ReduceMean", self.op("Pow", centred, 2.0), axes=[-1], keepdims=1)
        return self.op("Div", centred, self.op("Sqrt", self.op("Add", variance, 1e-5)))

    def clip(self, x: str, low: float, high: float) -> str:
        if self.for_unity:
            return self.op("Clip", x, min=float(low), max=float(high))
        return self.op("Clip", x, low, high)

    def concat(self, parts: Sequence[str], axis: int = 1) -> str:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self._literal(np.array(shape, np.int64)))

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, perm=order)

    def slice(self, x: str, axis: int, start: int, end: int) -> str:
        if self.for_unity:
            return self.op("Slice", x, axes=[axis], starts=[start], ends=[end])
        return self.op("Slice", x, *np.array([[start], [end], [axis]], np.int64))

    def along(self, kind: str, x: str, axis: int, **attributes: Any) -> str:
        """Adds Squeeze, Unsqueeze or ReduceSum, whose axes are an attribute in one opset and an input in another."""
        if self.for_unity:
            return self.op(kind, x, axes=[axis], **attributes)
        return self.op(kind, x, np.array([axis], np.int64), **attributes)

    def finish(self) -> bytes:
        """Returns the serialised model."""
        for node in self._graph.node:
            node.input[:] = [self._renamed.get(name, name) for name in node.input]
            node.output[:] = [self._renamed.get(name, name) for name in node.output]
        return bytes(self._model.SerializeToString())

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        if isinstance(operand, Tensor):
            return self._initializer(operand.detach().cpu().numpy())
        if isinstance(operand, np.ndarray):
            return self._initializer(operand)
        return self._literal(np.array(operand, np.float32))

    def _initializer(self, array: NDArray[Any]) -> str:
        name = f"weight_{len(self._graph.initializer)}"
        # Filled in place, at every update: appending a finished tensor would copy the weights twice more.
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self._graph.initializer.add(name=name, dims=array.shape, data_type=kind, raw_data=array.tobytes())
        return name

    def _literal(self, array: NDArray[Any]) -> str:
        if self.for_unity:
            return self.op("Constant", value=numpy_helper.from_array(array))
        return self._initializer(array)
