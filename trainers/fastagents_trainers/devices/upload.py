"""Copies to a device without waiting for the work that is queued on it."""

import torch
from torch import Tensor

_PIECE_BYTES = 2**25  # torch keeps pinned memory once it has it, so a rollout of images passes through in pieces


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Returns the tensor on `device`. The original may be changed as soon as this returns."""
    if device.type != "cuda" or tensor.device.type != "cpu":
        return tensor.to(device)
    target = torch.empty(tensor.shape, dtype=tensor.dtype, device=device)
    if tensor.numel():
        size = _PIECE_BYTES // tensor.element_size()
        for there, here in zip(target.view(-1).split(size), tensor.contiguous().view(-1).split(size), strict=True):
            there.copy_(here.pin_memory(), non_blocking=True)
    return target
