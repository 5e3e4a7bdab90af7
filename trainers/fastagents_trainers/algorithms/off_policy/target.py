"""Maintains a target network, which is a slow copy of another."""

from collections.abc import Sequence

import torch
from torch import nn

from fastagents_trainers.devices.private_torch import lerp_each
from fastagents_trainers.fused import Layer, Stack


@torch.no_grad()
def soft_update(target: nn.Module, source: nn.Module, tau: float | torch.Tensor) -> None:
    """Moves each of the target's parameters the share `tau` of the way to the source's."""
    for ours, theirs in zip(target.parameters(), source.parameters(), strict=True):
        ours.lerp_(theirs, tau)


class TargetStack(Stack):
    """Runs forward only. Each of `groups` holds the target's layers that make up one layer of `source`."""

    def __init__(self, groups: Sequence[Sequence[nn.Linear]], source: Sequence[Layer], rows: int) -> None:
        no_gradient = torch.empty(0)
        layers = [Layer(_shared(group, "weight"), _shared(group, "bias"), no_gradient, no_gradient) for group in groups]
        super().__init__(layers, rows)
        self._ours, self._theirs = ([part for layer in stack for part in layer[:2]] for stack in (layers, source))

    def soft_update(self, tau: float) -> None:
        lerp_each(self._ours, self._theirs, tau)


def _shared(group: Sequence[nn.Linear], part: str) -> torch.Tensor:
    """Returns the layers' weights or biases as one tensor, of which the layers' own become views."""
    parameters = [getattr(layer, part) for layer in group]
    whole = torch.cat([parameter.detach() for parameter in parameters])
    for parameter, view in zip(parameters, whole.split([len(parameter) for parameter in parameters]), strict=True):
        parameter.data = view
    return whole
