"""Builds the Adam that every network here is trained with."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.devices.capture import captures, device_scalar
from fastagents_trainers.devices.private_torch import PlainAdam


def adam(parameters: Iterable[Tensor], lr: float, device: torch.device) -> Adam:
    """Returns an Adam that takes one fused kernel a step on the CPU and CUDA. The parameters must be on `device`."""
    parameters = list(parameters)
    fusable = device.type in ("cpu", "cuda") and all(parameter.is_floating_point() for parameter in parameters)
    if not (fusable and captures(device)):
        return PlainAdam(parameters, lr, fused=fusable or None)
    # Warm-up steps, POCA and cloning run it uncaptured, which costs the fused kernel nothing.
    warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
    return Adam(parameters, device_scalar(lr, device), fused=True, capturable=True)


def set_rate(optimizer: Adam, rate: float) -> None:
    """Sets the learning rate, in place if it is a tensor, which a captured step goes on reading."""
    (group,) = optimizer.param_groups
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(rate)
    else:
        group["lr"] = rate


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
