"""Builds linear layers with ML-Agents' initialisations, and the stack of them that most networks are made of."""

from collections.abc import Sequence
from math import sqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_trainers.devices.products import linear
from fastagents_trainers.networks.graph import Graph


def normal(inputs: int, outputs: int, std: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=std)
    nn.init.zeros_(layer.bias)
    return layer


def dense(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    """Returns a layer whose weights are normal, with a deviation of gain / sqrt(inputs)."""
    return normal(inputs, outputs, gain / sqrt(max(inputs, 1)))


def xavier(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def even_slots(layers: list[nn.Linear] | list[nn.Conv2d]) -> nn.ModuleDict:
    """Registers layers as 0, 2, 4...: in a checkpoint the odd numbers belong to activations, which hold nothing."""
    return nn.ModuleDict({str(2 * index): layer for index, layer in enumerate(layers)})


def joined(parts: Sequence[Tensor], dim: int = 1) -> Tensor:
    """Concatenates the parts, without copying a lone one."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), dim)


def swish_stack(x: Tensor, layers: list[nn.Linear]) -> Tensor:
    for layer in layers:
        x = F.silu(linear(x, layer.weight, layer.bias))
    return x


def write_swish_stack(graph: Graph, x: str, layers: list[nn.Linear]) -> str:
    for layer in layers:
        x = graph.swish(graph.linear(x, layer))
    return x


class MLP(nn.Module):
    """Applies linear layers, each followed by Swish."""

    def __init__(self, layers: list[nn.Linear]) -> None:
        super().__init__()
        self.layers = layers
        self.seq_layers = even_slots(layers)

    @classmethod
    def of(cls, inputs: int, width: int, depth: int, gain: float = 1.0) -> "MLP":
        """Builds `depth` layers, and at least one."""
        return cls([dense(size, width, gain) for size in [inputs] + [width] * (depth - 1)])

    def forward(self, x: Tensor) -> Tensor:
        return swish_stack(x, self.layers)

    def write(self, graph: Graph, x: str) -> str:
        return write_swish_stack(graph, x, self.layers)
