"""Runs Swish layers and a linear head forward and backward, for a fixed number of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fastagents_trainers.networks import MLP, Body

NARROW = 16  # MKL is several times slower at a product with fewer columns than at its transpose


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor
    weight_gradient: Tensor
    bias_gradient: Tensor


def plain_layers(body: Body, *, or_lstm: bool = False) -> list[nn.Linear] | None:
    """Returns the body's layers if nothing else in it has parameters: no images, attention, hypernetwork or LSTM."""
    stack = body._body_endoder
    plain = (
        isinstance(stack, MLP) and (or_lstm or body.lstm is None) and not list(body.observation_encoder.parameters())
    )
    return stack.layers if plain and isinstance(stack, MLP) else None


def can_fuse(body: Body, device: torch.device, *, or_lstm: bool = False) -> bool:
    return device.type == "cpu" and plain_layers(body, or_lstm=or_lstm) is not None


class _Stage(NamedTuple):
    """Holds a layer with its arrays and their transposes, because taking a view costs as much as a small product."""

    layer: Layer
    weight_t: Tensor
    gate: Tensor  # the sigmoid of its sums, until `backward` makes it the slope of Swish
    output: Tensor
    output_gradient: Tensor  # until that of its sums replaces it
    output_gradient_t: Tensor


class Stack:
    """Runs layers of which the last is the head. Each `forward` and `backward` overwrites its previous result."""

    def __init__(self, layers: Sequence[Layer], rows: int) -> None:
        stages = []
        for layer in layers:
            gate, output, gradient = layer.weight.new_empty(3, rows, len(layer.weight))
            stages.append(_Stage(layer, layer.weight.T, gate, output, gradient, gradient.T))
        *self._hidden, self._head = stages
        self._downwards = list(zip(stages[:0:-1], stages[-2::-1], strict=True))
        self._first = first = layers[0]
        self._input, self._input_gradient = first.weight.new_empty(2, rows, first.weight.shape[1])
        self._narrow = first.weight.new_empty(first.weight.T.shape) if first.weight.shape[1] < NARROW else None
        self._narrow_t = None if self._narrow is None else self._narrow.T
        self._one, self._ones = first.weight.new_ones(()), first.weight.new_ones(rows)

    def forward(self, x: Tensor) -> Tensor:
        self._input = x
        for layer, weight_t, gate, output, _, _ in self._hidden:
            x = torch.addmm(layer.bias, x, weight_t, out=output).mul_(torch.sigmoid(output, out=gate))
        head = self._head
        return torch.addmm(head.layer.bias, x, head.weight_t, out=head.output)

    def backward(self, gradient: Tensor, *, to_weights: bool = True, to_input: bool = False) -> Tensor:
        """Backpropagates the gradient of the last `forward`'s output. With `to_input`, returns that of its input."""
        by_output = gradient.t()
        for stage, below in self._downwards:
            layer = stage.layer
            if to_weights:
                torch.mm(by_output, below.output, out=layer.weight_gradient)
                torch.mv(by_output, self._ones, out=layer.bias_gradient)
            gradient, by_output = torch.mm(gradient, layer.weight, out=below.output_gradient), below.output_gradient_t
            slope = torch.lerp(below.output, self._one, below.gate, out=below.gate)  # needs no second exponential
            gradient.mul_(slope)
        layer = self._first
        if to_weights:
            if self._narrow_t is None:
                torch.mm(by_output, self._input, out=layer.weight_gradient)
            else:
                torch.mm(self._input.t(), gradient, out=self._narrow)
                layer.weight_gradient.copy_(self._narrow_t)
            torch.mv(by_output, self._ones, out=layer.bias_gradient)
        return torch.mm(gradient, layer.weight, out=self._input_gradient) if to_input else gradient
