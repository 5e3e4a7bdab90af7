"""Conditions a network on a goal, with a stack of layers whose last one gets its weights from that goal."""

from math import sqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_trainers.networks.graph import Graph
from fastagents_trainers.networks.layers import dense, even_slots, swish_stack, write_swish_stack


class HyperLayer(nn.Module):
    """Applies a linear layer with one weight matrix per row, computed from that row's goal."""

    def __init__(self, inputs: int, width: int, goal_size: int) -> None:
        super().__init__()
        self.inputs, self.width = inputs, width
        self.bias = nn.Parameter(torch.zeros(width))
        self.layers = [dense(goal_size, width), dense(width, width), nn.Linear(width, inputs * width)]
        bound = 1 / sqrt(width * inputs)
        nn.init.uniform_(self.layers[2].weight, -bound, bound)
        nn.init.zeros_(self.layers[2].bias)
        self.hypernet = nn.ModuleDict(dict(zip(("0", "2", "5"), self.layers, strict=True)))

    def forward(self, x: Tensor, goal: Tensor) -> Tensor:
        code = F.layer_norm(swish_stack(goal, self.layers[:2]), (self.width,))
        weights = self.layers[2].forward(code).view(-1, self.inputs, self.width)
        return torch.baddbmm(self.bias, x[:, None], weights).squeeze(1)

    def write(self, graph: Graph, x: str, goal: str) -> str:
        code = graph.layer_norm(write_swish_stack(graph, goal, self.layers[:2]), self.width)
        weights = graph.reshape(graph.linear(code, self.layers[2]), -1, self.inputs, self.width)
        product = graph.op("MatMul", graph.along("Unsqueeze", x, 1), weights)
        return graph.op("Add", graph.along("Squeeze", product, 1), self.bias)


class GoalMLP(nn.Module):
    """Applies `depth` layers with Swish, at least one, of which the last is a `HyperLayer`."""

    def __init__(self, inputs: int, width: int, depth: int, goal_size: int) -> None:
        super().__init__()
        *plain_inputs, last_inputs = [inputs] + [width] * (depth - 1)
        self.plain = [dense(size, width) for size in plain_inputs]
        self.layers = even_slots(self.plain)
        self._last_slot = str(2 * len(self.plain))
        self.layers[self._last_slot] = HyperLayer(last_inputs, width, goal_size)

    @property
    def hyper(self) -> HyperLayer:
        layer = self.layers[self._last_slot]
        assert isinstance(layer, HyperLayer)
        return layer

    def forward(self, x: Tensor, goal: Tensor) -> Tensor:
        return F.silu(self.hyper.forward(swish_stack(x, self.plain), goal))

    def write(self, graph: Graph, x: str, goal: str) -> str:
        return graph.swish(self.hyper.write(graph, write_swish_stack(graph, x, self.plain), goal))
