"""Writes a user's own stack of linear layers as a model that Unity loads."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from fastagents_comms.errors import UserError
from fastagents_comms.specs import ActionSpec, BehaviorSpec, Version
from fastagents_trainers.export.packages import FIRST_WITH_VERSION_3
from fastagents_trainers.export.unity import write_version_2_outputs
from fastagents_trainers.networks.actions import ActionModel, flat_size
from fastagents_trainers.networks.continuous import CLIP, LOG_STD_RANGE
from fastagents_trainers.networks.graph import Graph

_SHARPNESS = 1e3  # scores are multiplied by it, so that Unity's sampling takes the best choice


def _linear(graph: Graph, x: str, layer: nn.Linear) -> str:
    bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
    return graph.op("Gemm", x, layer.weight.float(), bias.float(), alpha=1.0, beta=1.0, transB=1)


def _elu(graph: Graph, x: str, layer: nn.ELU) -> str:
    """Uses only operators that ML-Agents exports too."""
    below = graph.op("Add", graph.op("Exp", graph.clip(x, -80, 0)), -1.0)
    return graph.op("Add", graph.op("Relu", x), graph.op("Mul", below, float(layer.alpha)))


_WRITERS: dict[type[nn.Module], Callable[[Graph, str, Any], str]] = {
    nn.Linear: _linear,
    nn.Tanh: lambda graph, x, _: graph.op("Tanh", x),
    nn.ReLU: lambda graph, x, _: graph.op("Relu", x),
    nn.Sigmoid: lambda graph, x, _: graph.op("Sigmoid", x),
    nn.SiLU: lambda graph, x, _: graph.swish(x),
    nn.ELU: _elu,
    nn.LeakyReLU: lambda graph, x, layer: graph.op("LeakyRelu", x, alpha=float(layer.negative_slope)),
    nn.Hardtanh: lambda graph, x, layer: graph.clip(x, layer.min_val, layer.max_val),
    **dict.fromkeys((nn.Identity, nn.Flatten, nn.Dropout), lambda _, x, __: x),
}


@torch.no_grad()
def plain_model(network: nn.Module, spec: BehaviorSpec, package: Version) -> bytes:
    """Takes a network from the joined vectors to the continuous actions, followed by a score for each choice.

    The model clips the former to -1..1, and takes each branch's best allowed choice.
    """
    for index, sensor in enumerate(spec.observation_specs):
        if len(sensor.shape) != 1:
            kind = "an image" if len(sensor.shape) == 3 else "a buffer sensor"
            raise UserError(f"Only vector sensors can be exported, and '{sensor.name or index}' is {kind}.")
    sizes = [sensor.shape[0] for sensor in spec.observation_specs]
    layers = list(_layers(network))
    linears = [layer for layer in layers if isinstance(layer, nn.Linear)]
    widths = (linears[0].in_features, linears[-1].out_features) if linears else (sum(sizes), sum(sizes))
    if widths != (needed := (sum(sizes), flat_size(spec.action_spec))):
        raise UserError(
            f"The network has {widths[0]} inputs and {widths[1]} outputs, but the behavior needs {needed[0]} and "
            f"{needed[1]}: one output for each continuous action, and then one for each choice of each branch."
        )
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise UserError("The network's weights hold NaN or infinity. Export an earlier checkpoint.")

    graph, heads, old = Graph(for_unity=True), _heads(spec.action_spec), package < FIRST_WITH_VERSION_3
    if old:
        x = graph.input("vector_observation", [sum(sizes)])
    else:
        x = graph.concat([graph.input(f"obs_{index}", [size]) for index, size in enumerate(sizes)])
    for layer in layers:
        x = _WRITERS[type(layer)](graph, x, layer)
    if old:
        write_version_2_outputs(graph, heads, x)
    else:
        choices = sum(spec.action_spec.discrete_branches)
        graph.constant_output("version_number", [3])
        graph.constant_output("memory_size", [0])
        heads.write_version_3(graph, x, graph.input("action_masks", [choices]) if choices else "")
    return graph.finish()


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    """A subclass is refused too, since its `forward` may compute anything."""
    if type(module) is nn.Sequential:
        for child in module:
            yield from _layers(child)
    elif type(module) in _WRITERS:
        yield module
    else:
        known = ", ".join(kind.__name__ for kind in _WRITERS)
        raise UserError(f"{type(module).__name__} cannot be exported. Give a torch.nn.Sequential of {known}.")


def _heads(actions: ActionSpec) -> ActionModel:
    """Returns the trainer's heads, set to pass the network's outputs on, so that the file has their known forms."""
    with torch.random.fork_rng(devices=[]):
        heads = ActionModel(flat_size(actions), actions, squashed=False)
    scaled: list[tuple[nn.Linear, float]] = []
    if heads.continuous:
        assert isinstance(heads.continuous.log_sigma, nn.Parameter)
        heads.continuous.log_sigma.fill_(LOG_STD_RANGE[0])
        scaled.append((heads.continuous.mu, CLIP))
    if heads.discrete:
        scaled += [(layer, _SHARPNESS) for layer in heads.discrete.layers]
    rows = torch.eye(flat_size(actions)).split([layer.out_features for layer, _ in scaled])
    for (layer, scale), own in zip(scaled, rows, strict=True):
        layer.weight.copy_(scale * own)
        layer.bias.zero_()
    return heads
