"""Writes the forms that Barracuda, which runs the models of packages before 3.0, needs to act as in training."""

import torch

from fastagents_comms.specs import ObservationSpec, Version
from fastagents_trainers.export.packages import FIRST_WITHOUT_BARRACUDA
from fastagents_trainers.networks.body import Body
from fastagents_trainers.networks.graph import Graph
from fastagents_trainers.networks.layers import MLP, write_swish_stack
from fastagents_trainers.networks.vectors import LIMIT, VectorEncoder

_FIRST_WITH_BARRACUDA_1_1: Version = (1, 4, 0)


def sensor_input(graph: Graph, index: int, sensor: ObservationSpec, package: Version) -> str:
    """Declares `obs_<index>`, and returns the value that the network saw in training.

    Barracuda stores [batch, entities, features] with the entities last, and the package fills that storage one whole
    entity after another. A transpose recovers the order of the storage, and a reshape the entities.
    """
    x = graph.input(f"obs_{index}", sensor.shape)
    if len(sensor.shape) == 2 and package < FIRST_WITHOUT_BARRACUDA:
        return graph.reshape(graph.transpose(x, 0, 2, 1), -1, *sensor.shape)
    return x


def write_version_2_body(graph: Graph, body: Body, package: Version) -> str:
    """Declares the sensors' inputs and returns the encoding. All vectors arrive joined, and images are numbered."""
    encoder = body.observation_encoder
    total = sum(sensor.shape[0] for sensor in encoder.sensors if len(sensor.shape) == 1)
    vectors = graph.input("vector_observation", [total]) if total else ""
    obs = {}
    for number, index in enumerate(index for index, sensor in enumerate(encoder.sensors) if len(sensor.shape) == 3):
        obs[index] = graph.input(f"visual_observation_{number}", encoder.sensors[index].shape)
    if isinstance(body.stack, MLP) and not encoder.entities:
        return _write_without_slices(graph, body, body.stack, obs, vectors, package)

    start = 0
    for index, sensor in enumerate(encoder.sensors):
        if len(sensor.shape) == 1:
            size = int(sensor.shape[0])
            obs[index] = graph.slice(vectors, 1, start, start + size) if 0 < size < total else vectors
            start += size
        elif len(sensor.shape) == 2:
            obs[index] = sensor_input(graph, index, sensor, package)
    return body.write(graph, [obs[index] for index in sorted(obs)], [False] * len(obs), None)[0]


def _write_without_slices(
    graph: Graph, body: Body, stack: MLP, images: dict[int, str], vectors: str, package: Version
) -> str:
    """Writes the images' features and then the joined vectors, with the first layer's columns in that order.

    Before 1.3, Barracuda guesses the width of each value, and shuffles the weights of a Gemm that is not as wide as
    its guess. It takes a Slice to be as wide as its source, so the vectors stay whole. Barracuda 1.0 also takes a
    Concat to be as wide as its first input, unless that comes from a Reshape, which 1.1 cannot import there.
    """
    encoders, (first, *rest) = body.observation_encoder.fixed, stack.layers
    columns = dict(zip(encoders, first.weight.split([each.size for each in encoders.values()], 1), strict=True))
    vector_encoders = {index: each for index, each in encoders.items() if isinstance(each, VectorEncoder)}
    parts = [
        each.write(graph, images[index], False)
        for index, each in encoders.items()
        if not isinstance(each, VectorEncoder)
    ]
    if normalizers := [each.normalizer for each in vector_encoders.values() if each.normalizer is not None]:
        centred = graph.op("Sub", vectors, torch.cat([normalizer.running_mean for normalizer in normalizers]))
        scaled = graph.op("Div", centred, torch.cat([normalizer.deviation() for normalizer in normalizers]))
        parts.append(graph.clip(scaled, -LIMIT, LIMIT))
    elif vector_encoders:
        parts.append(vectors)
    if len(parts) > 1 and package < _FIRST_WITH_BARRACUDA_1_1:
        parts[0] = graph.reshape(parts[0], -1, encoders[min(images)].size)
    weight = torch.cat([columns[index] for index in (*images, *vector_encoders)], 1)
    x = graph.op("Gemm", graph.concat(parts), weight, first.bias, alpha=1.0, beta=1.0, transB=1)
    return write_swish_stack(graph, graph.swish(x), rest)
