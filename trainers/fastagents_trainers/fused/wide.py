"""Runs a stack of large layers with the products of `devices/products.py`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastagents_trainers.devices.private_torch import silu_backward
from fastagents_trainers.devices.products import gradient_type, is_wide, product, wide_forward
from fastagents_trainers.fused.stack import Layer, Stack


def make_stack(layers: Sequence[Layer], rows: int) -> "Stack | WideStack":
    return WideStack(layers) if any(is_wide(rows, layer.weight) for layer in layers) else Stack(layers, rows)


class WideStack:
    """Does what `Stack` does. It keeps what the backward pass needs in that pass's precision."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        self._precision = gradient_type(layers[0].weight.device)
        self._inputs: list[Tensor] = []
        self._sums: list[Tensor] = []

    def forward(self, x: Tensor) -> Tensor:
        self._inputs, self._sums = [], []
        for index, layer in enumerate(self._layers):
            if index:
                self._sums.append(x.to(self._precision))
                x = torch.nn.functional.silu(x, inplace=self._sums[-1] is not x)
            self._inputs.append(x.to(self._precision))
            x = wide_forward(x, layer.weight, layer.bias)
        return x

    def backward(self, gradient: Tensor, *, to_weights: bool = True, to_input: bool = False) -> Tensor:
        gradient = gradient.to(self._precision)
        for index, layer in reversed(list(enumerate(self._layers))):
            if to_weights:
                layer.weight_gradient.copy_(product(gradient.T, self._inputs[index]))
                layer.bias_gradient.copy_(gradient.sum(0))
            if index or to_input:
                gradient = product(gradient, layer.weight)
            if index:
                silu_backward(gradient, self._sums[index - 1], grad_input=gradient)
        return gradient.float() if to_input else gradient
