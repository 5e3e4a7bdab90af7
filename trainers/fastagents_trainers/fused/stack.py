"""Swish layers and a linear head, forward and backward, for a fixed number of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fastagents_trainers.networks import MLP, Body

_NARROW = 16  # MKL is several times slower at a product with fewer columns than at its transpose
_swish = torch.ops.aten.silu.out
_swish_backward = torch.ops.aten.silu_backward.grad_input


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor
    weight_gradient: Tensor
    bias_gradient: Tensor


def plain_layers(body: Body, *, or_lstm: bool = False) -> list[nn.Linear] | None:
    """The body's layers, if nothing else in it has parameters: no images, attention, hypernetwork or LSTM."""
    stack = body._body_endoder
    plain = (
        isinstance(stack, MLP) and (or_lstm or body.lstm is None) and not list(body.observation_encoder.parameters())
    )
    return stack.layers if plain and isinstance(stack, MLP) else None


class Stack:
    """The last layer is the head. What `forward` and `backward` return is overwritten by their next call."""

    def __init__(self, layers: Sequence[Layer], rows: int) -> None:
        self._layers = list(layers)
        self._transposed = [layer.weight.T for layer in layers]
        self._sums = [layer.weight.new_empty(rows, len(layer.weight)) for layer in layers]
        self._inputs = [layer.weight.new_empty(rows, layer.weight.shape[1]) for layer in layers]
        self._input_gradients = [torch.empty_like(inputs) for inputs in self._inputs]
        self._ones = layers[0].weight.new_ones(rows)

    def forward(self, x: Tensor) -> Tensor:
        self._inputs[0] = x
        for index, layer in enumerate(self._layers):
            if index:
                x = _swish(x, out=self._inputs[index])
            x = torch.addmm(layer.bias, x, self._transposed[index], out=self._sums[index])
        return x

    def backward(self, gradient: Tensor, *, to_weights: bool = True, to_input: bool = False) -> Tensor:
        """From the gradient of the last `forward`'s output. Returns that of its input, with `to_input`."""
        for index in reversed(range(len(self._layers))):
            layer = self._layers[index]
            if to_weights:
                by_output = gradient.t()
                if layer.weight.shape[1] < _NARROW:
                    layer.weight_gradient.copy_(torch.mm(self._inputs[index].t(), gradient).t())
                else:
                    torch.mm(by_output, self._inputs[index], out=layer.weight_gradient)
                torch.mv(by_output, self._ones, out=layer.bias_gradient)
            if index or to_input:
                gradient = torch.mm(gradient, layer.weight, out=self._input_gradients[index])
            if index:
                _swish_backward(gradient, self._sums[index - 1], grad_input=gradient)
        return gradient
