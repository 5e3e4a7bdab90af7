"""Writes and prunes one behavior's checkpoint and model files."""

import logging
import time
from pathlib import Path
from typing import Any

from fastagents.results.checkpoints import Checkpoint
from fastagents.results.files import WriteError, remove, write_atomically
from fastagents.results.folder import AUTOSAVE, CHECKPOINT
from fastagents.results.names import model_path
from fastagents.results.status import Status
from fastagents.results.takeover import is_peers, keep_numbered

logger = logging.getLogger(__name__)


class CheckpointFiles:
    """`checkpoint.pt` always has a twin to fall back on. Nothing is deleted until its successor is on the disk."""

    def __init__(self, name: str, folder: Path, status: Status, keep: int) -> None:
        self._name = name
        self._folder = folder
        self._status = status
        self._keep = keep
        self._play_stopped_at: int | None = None

    def autosave(self, checkpoint: Checkpoint) -> None:
        """Has no number, so it takes none of the places that `keep_checkpoints` counts."""
        self._write(checkpoint, self._folder / AUTOSAVE)
        self._status.save()
        logger.debug("Saved step %d to %s.", checkpoint.step, self._folder / CHECKPOINT)

    def save(self, checkpoint: Checkpoint, model: bytes, reward: float | None, *, final: bool) -> None:
        """`final` also puts the model where Unity users look for it, beside the behavior's folder.

        A final save that another follows was made when Play stopped. It gives way, so that it pushes no others out.
        """
        numbered_model, weights = self._file(checkpoint.step, "onnx"), self._file(checkpoint.step, "pt")
        keep_numbered(weights)
        self._write(checkpoint, weights)
        remove(self._folder / AUTOSAVE)
        entry = self._list(checkpoint.step, reward)
        try:
            write_atomically(numbered_model, model)
            logger.info("Exported %s", numbered_model)
            if final:
                copy = model_path(self._folder)
                write_atomically(copy, model)
                logger.info("Copied %s to %s.", numbered_model, copy)
                self._status.set(self._name, "final_checkpoint", entry | {"file_path": str(copy)})
        finally:
            if self._play_stopped_at not in (None, checkpoint.step):
                self._drop([old for old in self._entries() if old["steps"] == self._play_stopped_at])
            self._play_stopped_at = checkpoint.step if final else None
            self._prune()
            self._status.save()

    def adopt(self, step: int) -> None:
        """A kill may have come between a checkpoint and its entry in the status, without which it is never pruned."""
        weights = self._file(step, "pt")
        listed = any(entry["steps"] == step for entry in self._entries())
        if not listed and weights.is_file() and not self._status.is_of_earlier_run(weights):
            self._list(step, None)

    def _write(self, checkpoint: Checkpoint, twin: Path) -> None:
        data, existed = checkpoint.to_bytes(), twin.exists()
        write_atomically(twin, data)
        try:
            write_atomically(self._folder / CHECKPOINT, data)
        except WriteError:
            if not existed:
                remove(twin)
            raise
        self._status.note_checkpoint([twin, self._folder / CHECKPOINT], checkpoint.extras.get("lessons", {}))

    def _entries(self) -> list[dict[str, Any]]:
        return list(self._status.get(self._name, "checkpoints", []))

    def _list(self, step: int, reward: float | None) -> dict[str, Any]:
        entry = {
            "steps": step,
            "file_path": str(self._file(step, "onnx")),
            "reward": reward,
            "creation_time": time.time(),
            "auxillary_file_paths": [str(self._file(step, "pt"))],
        }
        self._status.set(self._name, "checkpoints", [*(old for old in self._entries() if old["steps"] != step), entry])
        return entry

    def _prune(self) -> None:
        if self._keep > 0:
            ours = [entry for entry in self._entries() if not is_peers(self._file(entry["steps"], "pt"))]
            self._drop(ours[: -self._keep])

    def _drop(self, entries: list[dict[str, Any]]) -> None:
        for entry in entries:
            for suffix in ("onnx", "pt"):
                remove(self._file(entry["steps"], suffix))
        self._status.set(self._name, "checkpoints", [entry for entry in self._entries() if entry not in entries])

    def _file(self, step: int, suffix: str) -> Path:
        """By step, not by an entry's paths: in a copied run those still name the original's files."""
        return self._folder / f"{self._folder.name}-{step}.{suffix}"
