"""Saves and loads a replay buffer, without a second copy of it in memory."""

import contextlib
import os
from pathlib import Path

import numpy as np
import torch

from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.off_policy.buffer import ReplayBuffer
from fastagents_trainers.data.renaming import rename_patiently

FILE_NAME = "last_replay_buffer.pt"
MLAGENTS_FILE_NAME = "last_replay_buffer.hdf5"
_BYTES_PER_COPY = 2**26


def save(buffer: ReplayBuffer, path: Path) -> None:
    """Writes the buffer so that a crash leaves either the earlier file or the new one."""
    ring = buffer.ring
    decisions = ring.steps[np.arange(len(ring))]
    content = {
        "steps": torch.from_numpy(np.stack((decisions, ring.next[decisions], ring.place[decisions]))),
        # torch saves all of a view's storage, so the used part passes through numpy to get a storage of its own.
        "columns": {
            name: torch.from_numpy(column[: ring.used].cpu().numpy()) if column[: ring.used].numel() else None
            for name, column in buffer.store.columns.items()
        },
    }
    draft = path.with_name(f"{path.name}.tmp")
    try:
        with draft.open("wb") as file:
            torch.save(content, file)
            file.flush()
            os.fsync(file.fileno())
        rename_patiently(draft, path)
    except (OSError, RuntimeError) as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise UserError(
            f"Cannot write {path}: {error}. The checkpoint is saved. Free space, close what holds the file, or set "
            "save_replay_buffer: false."
        ) from None


def load(buffer: ReplayBuffer, path: Path) -> None:
    """Fills an empty buffer with the newest steps that fit. Never runs code from the file."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        decisions, outcomes, places = content["steps"].numpy()[:, -buffer.ring.capacity :]
        saved = {name: column for name, column in content["columns"].items() if column is not None}
    except Exception:  # torch raises many kinds, depending on where the damage is
        raise UserError(f"{path} is damaged. Delete it, and the buffer is filled again by playing.") from None
    if not len(decisions):
        return
    wanted = {name: form for name, form in buffer.layout.columns().items() if all(form[0])}
    if wanted != {name: (tuple(column.shape[1:]), column.dtype) for name, column in saved.items()}:
        raise UserError(
            f"{path} holds other observations or actions than the game sends now. Delete it, and the buffer is "
            "filled again by playing."
        )
    old_slots, new_slots = np.unique(np.concatenate((decisions, outcomes)), return_inverse=True)
    buffer.ring.restore(new_slots[: len(decisions)], new_slots[len(decisions) :], places)
    buffer.fit_store()
    count = max(1, _BYTES_PER_COPY // buffer.layout.row_bytes)
    for start in range(0, len(old_slots), count):
        some = torch.from_numpy(old_slots[start : start + count])
        slots = np.arange(start, start + len(some), dtype=np.int64)  # numpy 1 on Windows would choose 32 bits
        buffer.store.write(slots, {name: column[some] for name, column in saved.items()})
