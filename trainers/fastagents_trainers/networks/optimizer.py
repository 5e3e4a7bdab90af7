"""The Adam that every network here is trained with."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam


def adam(parameters: Iterable[Tensor], lr: float | Tensor, device: torch.device) -> Adam:
    """One fused kernel per step on the CPU and on CUDA. The parameters must be on `device` already."""
    parameters = list(parameters)
    fusable = device.type in ("cpu", "cuda") and all(parameter.is_floating_point() for parameter in parameters)
    return Adam(parameters, lr, fused=fusable or None)


def restore_adam(optimizer: Adam, saved: Mapping[str, Any]) -> None:
    """Loads the moments of a saved Adam, and keeps this one's rate and kernel.

    A parameter whose shape has changed starts afresh: the fused kernel would read past the end of the old moments.
    """
    parameters = dict(enumerate(parameter for group in optimizer.param_groups for parameter in group["params"]))
    state = {
        position: {name: torch.as_tensor(value).clone() for name, value in moments.items()}
        for position, moments in saved["state"].items()
        if position in parameters and moments["exp_avg"].shape == parameters[position].shape
    }
    optimizer.load_state_dict({"state": state, "param_groups": optimizer.state_dict()["param_groups"]})
