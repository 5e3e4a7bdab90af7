"""Which device updates run on, and why."""

import shutil
from typing import NamedTuple

import torch

from fastagents_comms.errors import UserError


class Choice(NamedTuple):
    device: torch.device
    reason: str


def choose_device(requested: str | None) -> Choice:
    if requested is not None:
        return Choice(_usable(requested), "as --torch-device asks")
    if torch.cuda.is_available():
        return Choice(torch.device("cuda"), f"{torch.cuda.get_device_name()} was found")
    return Choice(torch.device("cpu"), _why_no_cuda())


def set_threads(intra_op: int, inter_op: int) -> None:
    torch.set_num_threads(intra_op)
    if torch.get_num_interop_threads() != inter_op:  # torch allows this once per process
        torch.set_num_interop_threads(inter_op)


def _usable(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"'{name}' is not a device. Give --torch-device cpu, cuda or cuda:1.") from None
    if device.type == "cuda" and not torch.cuda.is_available():
        raise UserError(f"The device '{name}' cannot be used: {_why_no_cuda()}. Use --torch-device cpu.")
    try:
        torch.ones(1, device=device).sum().item()
    except Exception as error:  # each back end has its own kind
        cause = str(error).splitlines()[0].split(". ")[0]
        raise UserError(f"The device '{name}' cannot be used: {cause}. Use --torch-device cpu.") from None
    return device


def _why_no_cuda() -> str:
    if torch.version.cuda is not None:
        return "torch finds no CUDA device"
    if shutil.which("nvidia-smi"):
        return "there is an NVIDIA driver, but this torch is built without CUDA (pytorch.org has the install command)"
    return "this torch is built without CUDA"
