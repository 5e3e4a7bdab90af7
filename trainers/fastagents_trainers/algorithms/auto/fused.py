"""Runs and trains the Q networks without autograd, on flat arrays."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastagents_trainers.algorithms.auto.networks import NORM_EPSILON
from fastagents_trainers.devices.private_torch import layer_norm, layer_norm_backward, relu_backward
from fastagents_trainers.fused.stack import NARROW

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
        self._has_one_output = len(self._head) == 1  # a product over one column is slow
        self._gradients = gradients
        self._precision, self._width = rounded[0].dtype, [len(rounded[0])]
        self._unit = torch.ones_like(rounded[1]), torch.zeros_like(rounded[1])  # LayerNorm is faster with than without
        self._saved: list[tuple[Tensor, Tensor, Tensor, Tensor, Tensor]] = []
        self._features = torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        x, self._saved = _as(x, self._precision), []
        for _, weight_t, bias in self._layers:
            sums = torch.addmm(bias, x, weight_t)
            output, mean, spread = layer_norm(sums, self._width, *self._unit, NORM_EPSILON)
            self._saved.append((x, sums, mean, spread, output.relu_()))
            x = output
        self._features = _as(x, torch.float32)
        return torch.addmm(self._head_bias, self._features, self._head_t)

    def backward(self, gradient: Tensor, *, to_weights: bool, to_input: bool) -> Tensor:
        """Takes the gradient of the last `forward`'s output. With `to_input`, it returns that of the input."""
        if to_weights:
            self._gradients[-2].copy_(gradient.T @ self._features)
            self._gradients[-1].copy_(gradient.sum(0))
        gradient = _as(gradient * self._head if self._has_one_output else gradient @ self._head, self._precision)
        for index in reversed(range(len(self._layers))):
            x, sums, mean, spread, output = self._saved[index]
            relu_backward(gradient, output, 0, grad_input=gradient)
            gradient = layer_norm_backward(gradient, sums, self._width, mean, spread, None, None, _ONLY_INPUT)[0]
            if to_weights:
                if x.shape[1] < NARROW:
                    self._gradients[2 * index].copy_((x.T @ gradient).T)
                else:
                    torch.mm(gradient.T, x, out=self._gradients[2 * index])
                torch.sum(gradient, 0, out=self._gradients[2 * index + 1])
            if index or to_input:
                gradient = gradient @ self._layers[index][0]
        return _as(gradient, torch.float32) if to_input else gradient


class Readout:
    """Turns a Q network's outputs into each signal's value, [rows, signals].

    Its `weights` say what each output counts for: 1 for a value, and advantages relative to their mean. They are None
    without discrete actions, where the outputs are the values.
    """

    def __init__(self, branches: Sequence[int], signals: int, device: torch.device) -> None:
        self._uniform = torch.tensor([1 / size for size in branches for _ in range(size)], device=device)
        self._signals, self._width = signals, 1 + sum(branches)
        self._of_signal = torch.eye(signals, device=device).repeat_interleave(self._width, 0)  # [outputs, signals]

    def weights(self, probabilities: Tensor) -> Tensor:
        """Takes [rows, sum of branches]."""
        centred = nn.functional.pad(probabilities - self._uniform, (1, 0), value=1.0)
        return centred if self._signals == 1 else centred.repeat(1, self._signals)

    def value(self, outputs: Tensor, weights: Tensor | None) -> Tensor:
        return outputs if weights is None else (outputs * weights) @ self._of_signal

    def spread(self, gradient: Tensor, weights: Tensor | None) -> Tensor:
        """Turns a gradient of the values into that of the outputs."""
        if weights is None:
            return gradient
        return weights * (gradient if self._signals == 1 else gradient @ self._of_signal.T)

    def advantages(self, outputs: Tensor, importance: Tensor) -> Tensor:
        """Returns [rows, sum of branches], as the mean over the signals by their `importance`, [1, signals]."""
        if self._signals > 1:
            outputs = (outputs.view(-1, self._signals, self._width) * importance.T).sum(1)
        return outputs[:, 1:]


def _as(x: Tensor, precision: torch.dtype) -> Tensor:
    """Even a conversion that changes nothing lets the other thread take Python's lock."""
    return x if x.dtype == precision else x.to(precision)
