"""Computes the large matrix products of a linear layer in the CPU's fastest way.

A forward pass is always in float32, so that values and probabilities are those that the collectors and the model give.
Only a gradient may be rounded to bfloat16, which is little beside the noise of its minibatch.
"""

import contextlib
import functools
import platform
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fastagents_trainers.devices.precision import uses_bfloat16
from fastagents_trainers.devices.private_torch import onednn_linear

_LEAST_PRODUCT = 2**26  # multiplications; below it, oneDNN's cost per call eats the gain


def is_wide(rows: int, weight: Tensor) -> bool:
    """Says whether this layer gains from the products here. It goes by rule, so that a seeded run repeats."""
    if rows * weight.numel() < _LEAST_PRODUCT or not weight.is_cpu or weight.dtype != torch.float32:
        return False
    return _onednn_is_faster() or uses_bfloat16(weight.device)


def gradient_type(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if uses_bfloat16(device) else torch.float32


def wide_forward(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return onednn_linear(x, weight, bias) if _onednn_is_faster() else F.linear(x, weight, bias)


def product(left: Tensor, right: Tensor) -> Tensor:
    """Multiplies in the precision of `left`."""
    return wide_forward(left, right.T, None) if left.dtype == torch.float32 else left @ right.to(left.dtype)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Computes `torch.nn.functional.linear`, with its gradient."""
    if x.dim() != 2 or not is_wide(len(x), weight):
        return F.linear(x, weight, bias)
    result: Tensor = _WideLinear.apply(x, weight, bias)  # type: ignore[no-untyped-call]
    return result


class _WideLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return wide_forward(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        (x, weight), (to_input, to_weight, to_bias) = ctx.saved_tensors, ctx.needs_input_grad
        is_differentiated = torch.is_grad_enabled()  # once more, as for GAIL's gradient penalty
        multiply = torch.mm if is_differentiated else product
        rounded = gradient if is_differentiated else gradient.to(gradient_type(gradient.device))
        return (
            multiply(rounded, weight).float() if to_input else None,
            multiply(rounded.T, x).float() if to_weight else None,
            gradient.sum(0) if to_bias else None,
        )


@functools.cache
def _onednn_is_faster() -> bool:
    """On AMD processors torch's default, MKL, leaves AVX-512 unused."""
    if not torch.backends.mkl.is_available() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    with contextlib.suppress(OSError, AttributeError, RuntimeError):  # a torch without that operation
        cpuinfo = Path("/proc/cpuinfo")
        is_amd = "AuthenticAMD" in (cpuinfo.read_text() if cpuinfo.exists() else platform.processor())
        return is_amd and onednn_linear(torch.ones(1, 2), torch.ones(1, 2), None).item() == 2
    return False
