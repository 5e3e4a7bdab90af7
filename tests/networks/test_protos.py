"""Our short way to ONNX's messages, against the onnx package."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import GraphProto, NodeProto, helper, numpy_helper

from fastagents_trainers.networks import protos


@pytest.mark.parametrize(
    "array", [np.float32(2), np.ones((2, 3), np.float32).T, np.arange(3, dtype=np.int64), np.uint8([1])]
)
def test_attributes_are_those_of_the_helper(array):
    array, plain = np.asarray(array), {"alpha": 1.0, "axis": -1, "perm": (1, 0), "axes": [0], "keepdims": 0}
    node = NodeProto(op_type="Op")
    protos.add_attributes(node, plain | {"value": array})
    assert node == helper.make_node("Op", [], [], value=numpy_helper.from_array(array), **plain)


@pytest.mark.parametrize("shape", [["batch"], ["batch", 0, np.int64(3)], [1]])
def test_values_are_those_of_the_helper(shape):
    graph = GraphProto()
    protos.add_value(graph.input, "x", protos.BYTE, shape)
    sizes = [size if isinstance(size, str) else int(size) for size in shape]
    assert graph.input[0] == helper.make_tensor_value_info("x", protos.BYTE, sizes)


def test_the_package_is_not_imported_and_still_works_afterwards():
    code = """
import runpy, sys
messages = runpy.run_path(sys.argv[1])["messages"]
assert "onnx" not in sys.modules
import onnx
assert onnx.ModelProto is messages.ModelProto
"""
    subprocess.run([sys.executable, "-c", code, protos.__file__], check=True)
