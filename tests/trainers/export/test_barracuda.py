"""Version 2 against the way in which Barracuda's importers before 1.3 guess the width of each value."""

import subprocess
import sys

import onnx
import pytest

from fastagents_trainers.export import unity_model
from fastagents_trainers.networks import Actor
from network_cases import behavior, network

IMAGE = (2, 5, 6)
SENSORS = {
    "camera and vector": [IMAGE, (3,)],
    "vector and camera": [(3,), IMAGE],
    "two cameras": [IMAGE, IMAGE],
    "rays and vector": [(7,), (3,)],
    "camera, rays and vector": [IMAGE, (7,), (3,)],
}


def guessed_and_real_widths(model, barracuda):
    """Yields both for each Gemm that does not read a flattened image. Where they differ, its weights are shuffled."""
    graph = onnx.load_from_string(model).graph
    weights = {tensor.name: tensor.dims for tensor in graph.initializer}
    shapes = {value.name: [size.dim_value for size in value.type.tensor_type.shape.dim] for value in graph.input}
    guesses = {name: (shape[1], len(shape), len(shape) == 4) for name, shape in shapes.items()}
    for node in graph.node:
        width, rank, is_image = guesses.get(node.input[0] if node.input else "", (-1, -1, False))
        if node.op_type == "Reshape":
            rank = 4 if barracuda == "1.0" else 8
        elif node.op_type == "Concat":
            assert rank <= 4
            if barracuda != "1.0" or rank == 4:
                width = sum(guesses[name][0] for name in node.input)
        elif node.op_type == "Gemm":
            outputs, inputs = weights[node.input[1]]
            if not is_image:
                yield width, inputs
            width, rank, is_image = outputs, 2, False
        guesses[node.output[0]] = width, rank, is_image


@pytest.mark.parametrize("sensors", SENSORS)
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("package", "barracuda"), [((1, 0, 8), "1.0"), ((1, 3, 0), "1.0"), ((1, 4, 0), "1.1")])
def test_every_layer_is_as_wide_as_barracuda_guesses(sensors, normalize, package, barracuda):
    actor = Actor(behavior(SENSORS[sensors], 0, [3, 2]), network(normalize=normalize, vis_encode_type="match3"))
    guessed, real = zip(*guessed_and_real_widths(unity_model(actor, package), barracuda), strict=True)
    assert guessed == real


def test_onnx_is_whole_when_it_is_imported_after_the_exporter():
    code = "import fastagents_trainers.export, onnx; onnx.onnx_ml_pb2.ModelProto"
    subprocess.run([sys.executable, "-c", code], check=True)
