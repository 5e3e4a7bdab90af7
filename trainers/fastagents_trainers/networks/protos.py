"""ONNX's messages, and the few ways in which graphs fill them.

Importing the `onnx` package takes a second, nearly all for number types that no policy has. So only its generated
module is loaded. Tests hold these functions to `onnx.helper`.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

_GENERATED = "onnx.onnx_ml_pb2"


def _load_messages() -> Any:
    package = None if _GENERATED in sys.modules else find_spec("onnx")
    spec = package and PathFinder.find_spec(_GENERATED, package.submodule_search_locations)
    if not (spec and spec.loader):
        return importlib.import_module("onnx")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules[_GENERATED] = module  # a later `import onnx` must share its classes
    return module


messages = _load_messages()
FLOAT: int = messages.TensorProto.FLOAT
BYTE: int = messages.TensorProto.UINT8
INT64: int = messages.TensorProto.INT64
_KINDS = {"float32": FLOAT, "uint8": BYTE, "int64": INT64, "bool": messages.TensorProto.BOOL}
_ATTRIBUTE = messages.AttributeProto


def fill_tensor(tensor: Any, array: NDArray[Any]) -> None:
    """In place: appending a finished tensor would copy the weights twice more."""
    tensor.dims.extend(array.shape)
    tensor.data_type = _KINDS[array.dtype.name]
    tensor.raw_data = array.tobytes()


def add_value(values: Any, name: str, kind: int, shape: Sequence[int | str]) -> None:
    dimensions = [{"dim_param": size} if isinstance(size, str) else {"dim_value": int(size)} for size in shape]
    values.add(name=name, type={"tensor_type": {"elem_type": kind, "shape": {"dim": dimensions}}})


def add_attributes(node: Any, attributes: dict[str, Any]) -> None:
    """Each is a float, an integer, a list of integers or an array."""
    for name, value in sorted(attributes.items()):
        if isinstance(value, np.ndarray):
            fill_tensor(node.attribute.add(name=name, type=_ATTRIBUTE.TENSOR).t, value)
        elif isinstance(value, float):
            node.attribute.add(name=name, type=_ATTRIBUTE.FLOAT, f=value)
        elif isinstance(value, Sequence):
            node.attribute.add(name=name, type=_ATTRIBUTE.INTS, ints=value)
        else:
            node.attribute.add(name=name, type=_ATTRIBUTE.INT, i=value)
