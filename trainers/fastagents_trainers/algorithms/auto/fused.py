"""Runs and trains the Q networks without autograd, on flat arrays."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastagents_trainers.algorithms.auto.networks import NORM_EPSILON
from fastagents_trainers.devices.private_torch import layer_norm, layer_norm_backward, relu_backward

_ONLY_INPUT = [True, False, False]


class FlatNetworks:
    """Moves the parameters of equal networks into one array, so that a step of Adam or of a target is one operation.

    The matrix products read a copy in `precision`, which `refresh` brings up to date.
    """

    def __init__(self, networks: nn.ModuleList, precision: torch.dtype) -> None:
        self._shapes = [parameter.shape for parameter in networks[0].parameters()]
        self.values = torch.cat([parameter.detach().flatten() for parameter in networks.parameters()])
        self._rounded = self.values.to(precision)
        self.gradient = torch.zeros_like(self._rounded)
        exact, rounded, gradients = (self._views(flat) for flat in (self.values, self._rounded, self.gradient))
        for network, views in zip(networks, exact, strict=True):
            for parameter, view in zip(network.parameters(), views, strict=True):
                parameter.data = view
        self.networks = [FusedQ(*parts) for parts in zip(exact, rounded, gradients, strict=True)]

    def refresh(self) -> None:
        if self._rounded is not self.values:
            self._rounded.copy_(self.values)

    def _views(self, flat: Tensor) -> list[list[Tensor]]:
        sizes = [shape.numel() for shape in self._shapes]
        return [
            [part.view(shape) for part, shape in zip(network.split(sizes), self._shapes, strict=True)]
            for network in flat.split(sum(sizes))
        ]


class FusedQ:
    """Computes what one `QNetwork` does. The head stays in float32, because advantages are small beside values.

    Each argument holds one tensor for each of the network's parameters.
    """

    def __init__(self, exact: Sequence[Tensor], rounded: Sequence[Tensor], gradients: Sequence[Tensor]) -> None:
        self._layers = [(weight, weight.T, bias) for weight, bias in zip(rounded[:-2:2], rounded[1:-2:2], strict=True)]
        self._head, self._head_t, self._head_bias = exact[-2], exact[-2].T, exact[-1]
        self._gradients = gradients
        self._precision, self._width = rounded[0].dtype, [len(rounded[0])]
        self._unit = torch.ones_like(rounded[1]), torch.zeros_like(rounded[1])  # LayerNorm is faster with than without
        self._saved: list[tuple[Tensor, Tensor, Tensor, Tensor, Tensor]] = []
        self._features = torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        x, self._saved = x.to(self._precision), []
        for _, weight_t, bias in self._layers:
            sums = torch.addmm(bias, x, weight_t)
            output, mean, spread = layer_norm(sums, self._width, *self._unit, NORM_EPSILON)
            self._saved.append((x, sums, mean, spread, output.relu_()))
            x = output
        self._features = x.float()
        return torch.addmm(self._head_bias, self._features, self._head_t)

    def backward(self, gradient: Tensor, *, to_weights: bool, to_input: bool) -> Tensor:
        """Takes the gradient of the last `forward`'s output. With `to_input`, it returns that of the input."""
        if to_weights:
            self._gradients[-2].copy_(gradient.T @ self._features)
            self._gradients[-1].copy_(gradient.sum(0))
        has_one_output = len(self._head) == 1  # a product over one column is slow
        gradient = (gradient * self._head if has_one_output else gradient @ self._head).to(self._precision)
        for index in reversed(range(len(self._layers))):
            x, sums, mean, spread, output = self._saved[index]
            gradient = relu_backward(gradient, output, 0)
            gradient = layer_norm_backward(gradient, sums, self._width, mean, spread, None, None, _ONLY_INPUT)[0]
            if to_weights:
                torch.mm(gradient.T, x, out=self._gradients[2 * index])
                torch.sum(gradient, 0, out=self._gradients[2 * index + 1])
            if index or to_input:
                gradient = gradient @ self._layers[index][0]
        return gradient.float() if to_input else gradient
