"""Holds every call into torch that is not public, so that a new release of torch has one place to be checked."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import Adam, adam

lerp_each = torch._foreach_lerp_  # takes half the time of a loop over a small network's tensors
sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
tanh_backward = torch.ops.aten.tanh_backward.grad_input
relu_backward = torch.ops.aten.threshold_backward.grad_input
layer_norm = torch.native_layer_norm  # also returns the statistics that the backward pass needs
layer_norm_backward = torch.ops.aten.native_layer_norm_backward.default
silu_backward = torch.ops.aten.silu_backward.grad_input


class PlainAdam(Adam):
    """Is Adam without the decorators that guard it against torch.compile, whose import costs a second and 70 MB."""

    add_param_group = inspect.unwrap(Adam.add_param_group)
    zero_grad = inspect.unwrap(Adam.zero_grad)
    state_dict = inspect.unwrap(Adam.state_dict)
    load_state_dict = inspect.unwrap(Adam.load_state_dict)
    step = torch.no_grad()(inspect.unwrap(Adam.step))


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return result


@functools.cache
def adam_kernel() -> Callable[..., None]:
    """Returns the kernel of Adam(fused=True) if it works as expected, or else the public function around it.

    The public one costs about 11 microseconds more a call, which is a tenth of a small network's gradient step.
    """
    value, gradient, mean, square = torch.tensor([[0.0], [1.0], [0.0], [0.0]])
    numbers = {"lr": 1.0, "beta1": 0.5, "beta2": 0.75, "weight_decay": 0.0, "eps": 1.0}
    options: Any = numbers | {"amsgrad": False, "maximize": False}
    with contextlib.suppress(AttributeError, TypeError, RuntimeError):
        torch._fused_adam_([value], [gradient], [mean], [square], [], [torch.ones(())], **options)
    return torch._fused_adam_ if value.item() == -0.5 else _public_adam


def _public_adam(*arrays: Any, **options: Any) -> None:
    values, gradients, means, squares, largest, (count,) = arrays  # the count includes this step, which `adam` adds
    adam(values, gradients, means, squares, largest, [count - 1], fused=True, **options)
