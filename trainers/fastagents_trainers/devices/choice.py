"""Decides which device updates may run on, and why."""

import sys
from typing import NamedTuple

import torch

from fastagents_comms.errors import UserError
from fastagents_trainers.devices.install import install_advice

_SHARE_OF_FREE = 0.95  # of a GPU's memory; CUDA's libraries take some that torch does not count


class Choice(NamedTuple):
    device: torch.device
    reason: str
    advice: str | None = None


def choose_device(requested: str | None) -> Choice:
    if requested is not None:
        return Choice(_usable(requested), "as --torch-device asks")
    if torch.cuda.is_available():
        name, found = "cuda", torch.cuda.get_device_name()
    elif torch.backends.mps.is_available():
        name, found = "mps", "Apple's GPU"
    else:
        return Choice(torch.device("cpu"), _why_no_cuda(), _advice())
    try:
        return Choice(_usable(name), f"{found} was found; each behavior is timed on it and on the CPU")
    except UserError as error:
        return Choice(torch.device("cpu"), f"{found} does not work with this torch", str(error))


def set_threads(intra_op: int, inter_op: int) -> None:
    torch.set_num_threads(intra_op)
    if torch.get_num_interop_threads() != inter_op:  # torch allows this once per process
        torch.set_num_interop_threads(inter_op)


def _usable(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"'{name}' is not a device. Give --torch-device cpu, cuda, cuda:1 or mps.") from None
    if device.type == "cuda" and not torch.cuda.is_available():
        raise UserError(
            f"The device '{name}' cannot be used: {_why_no_cuda()}. {_advice() or 'Use --torch-device cpu.'}"
        )
    try:
        torch.ones(1, device=device).sum().item()
    except Exception as error:  # each back end has its own kind
        cause = str(error).splitlines()[0].split(". ")[0]
        raise UserError(f"The device '{name}' cannot be used: {cause}. Use --torch-device cpu.") from None
    if device.type != "cuda":
        return device
    # TF32 would move PPO's ratio too far from the collectors' float32 (benchmarks/tf32.py). cuDNN has it on by default.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    device = torch.device("cuda", device.index or 0)
    if sys.platform == "win32":  # whose driver lets a full GPU spill into main memory and crawl, with no error
        free, total = torch.cuda.mem_get_info(device.index)
        torch.cuda.set_per_process_memory_fraction(_SHARE_OF_FREE * free / total, device.index)
    return device


def _advice() -> str | None:
    return install_advice() if torch.version.cuda is None else None


def _why_no_cuda() -> str:
    if torch.version.cuda is not None:
        return "torch finds no CUDA device"
    return "this torch is built without CUDA"
