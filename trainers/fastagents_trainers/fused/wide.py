"""Runs a stack's products in oneDNN, because on AMD processors torch's default, MKL, leaves AVX-512 unused."""

import contextlib
import functools
import platform
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from fastagents_trainers.devices.private_torch import onednn_linear, silu_backward
from fastagents_trainers.fused.stack import Layer, Stack

_LEAST_PRODUCT = 2**27  # multiplications; below it, oneDNN's cost per call eats the gain


def make_stack(layers: Sequence[Layer], rows: int) -> "Stack | WideStack":
    """Chooses the kind of stack by rule and not by timing, so that a seeded run repeats."""
    is_large = rows * max(layer.weight.numel() for layer in layers) >= _LEAST_PRODUCT
    return WideStack(layers) if is_large and _onednn_is_faster() else Stack(layers, rows)


class WideStack:
    """Does what `Stack` does, with its products in oneDNN."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        self._inputs: list[Tensor] = []
        self._sums: list[Tensor] = []

    def forward(self, x: Tensor) -> Tensor:
        self._inputs, self._sums = [], []
        for layer in self._layers:
            self._inputs.append(torch.nn.functional.silu(x) if self._sums else x)
            self._sums.append(x := onednn_linear(self._inputs[-1], layer.weight, layer.bias))
        return x

    def backward(self, gradient: Tensor, *, to_weights: bool = True, to_input: bool = False) -> Tensor:
        for index, layer in reversed(list(enumerate(self._layers))):
            if to_weights:
                torch.mm(gradient.t(), self._inputs[index], out=layer.weight_gradient)
                torch.sum(gradient, 0, out=layer.bias_gradient)
            if index or to_input:
                gradient = onednn_linear(gradient, layer.weight.t(), None)
            if index:
                silu_backward(gradient, self._sums[index - 1], grad_input=gradient)
        return gradient


@functools.cache
def _onednn_is_faster() -> bool:
    if not torch.backends.mkl.is_available() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    with contextlib.suppress(OSError, AttributeError, RuntimeError):  # a torch without that operation
        cpuinfo = Path("/proc/cpuinfo")
        is_amd = "AuthenticAMD" in (cpuinfo.read_text() if cpuinfo.exists() else platform.processor())
        return is_amd and onednn_linear(torch.ones(1, 2), torch.ones(1, 2), None).item() == 2
    return False
