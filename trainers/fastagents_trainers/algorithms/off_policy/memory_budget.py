"""Works out how much memory a buffer takes, and which device has that much."""

import contextlib
import logging
from pathlib import Path

import psutil
import torch

from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

_BOOKKEEPING_BYTES = 48  # per slot, in the ring
_SPARE_BYTES = 2**28
_WAITING_AGENTS = 1024
_SHARE_OF_GPU = 0.6  # the rest is left to the networks
_SHARE_OF_TOTAL, _SHARE_OF_FREE = 0.15, 0.4  # of main memory, for a buffer that sizes itself
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def slots_for(steps: int, row_bytes: int) -> int:
    """Counts the slots that `steps` need: for episodes of one step, which have two records, if cheap, else of eight."""
    return steps + min(steps, max(steps // 8, _SPARE_BYTES // row_bytes)) + _WAITING_AGENTS


def bytes_for(slots: int, row_bytes: int) -> int:
    return slots * (row_bytes + _BOOKKEEPING_BYTES)


def steps_that_fit(row_bytes: int) -> int:
    """Returns the size of a buffer that leaves most of the memory to the game and the desktop."""
    total, free = _main_memory()
    return int(min(total * _SHARE_OF_TOTAL, free * _SHARE_OF_FREE)) // bytes_for(1, row_bytes)


def size_text(size: int) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:.1f} MB"


def storage_device(steps: int, size: int, learner: torch.device) -> torch.device:
    """Returns the learner's device if `size` bytes fit there, or else the CPU."""
    if learner.type == "cuda" and size <= torch.cuda.mem_get_info(learner.index)[0] * _SHARE_OF_GPU:
        return learner
    total, free = _main_memory()
    if size > total:
        raise UserError(
            f"A replay buffer of {steps:,} steps needs {size_text(size)}, and this machine has {size_text(total)} of "
            f"memory. Lower buffer_size to {steps * free // (2 * size):,}, or make the observations smaller."
        )
    if size > free:
        logger.warning(
            "The replay buffer will grow to %s, and only %s of memory is free. Close other programs, or lower "
            "buffer_size.",
            size_text(size),
            size_text(free),
        )
    return torch.device("cpu")


def _main_memory() -> tuple[int, int]:
    memory = psutil.virtual_memory()
    total = memory.total
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # no such file, or the limit is "max"
            total = min(total, int(Path(path).read_text()))
    return total, min(total, memory.available)
