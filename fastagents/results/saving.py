"""Writes and prunes one behavior's checkpoint and model files."""

import itertools
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastagents.results.checkpoints import Checkpoint
from fastagents.results.disk_space import DiskSpace
from fastagents.results.folder import AUTOSAVE, CHECKPOINT
from fastagents.results.mlagents_backup import is_from_mlagents, keep_numbered
from fastagents.results.names import model_path
from fastagents.results.status import Status
from fastagents.system.files import WriteError, remove, warning_if_unwritten, write_atomically
from fastagents_trainers.data.renaming import rename_patiently

logger = logging.getLogger(__name__)


class CheckpointFiles:
    """Keeps a spare copy of `checkpoint.pt` to fall back on, and deletes nothing until its successor is on the disk.

    Both rules give way when a final save finds the disk full.
    """

    def __init__(self, name: str, folder: Path, status: Status, keep: int, disk_space: DiskSpace | None = None) -> None:
        self._name = name
        self._folder = folder
        self._status = status
        self._keep = keep
        self._play_stopped_at: int | None = None
        self._from_mlagents: dict[int, bool] = {}  # by step, so that each kept file is opened once at most
        self._disk_space = disk_space or DiskSpace()
        self._disk_space.add(self._delete_oldest)

    def autosave(self, checkpoint: Checkpoint) -> None:
        """Saves a checkpoint without a number, so that it takes none of the places that `keep_checkpoints` counts."""
        self._write(checkpoint, self._folder / AUTOSAVE)
        self._status.save()
        logger.debug("Saved step %d to %s.", checkpoint.step, self._folder / CHECKPOINT)

    def save(self, checkpoint: Checkpoint, model: bytes, reward: float | None, *, final: bool) -> None:
        """Saves a numbered checkpoint and model. `final` also puts the model beside the folder, where users look.

        A final save that another follows was made when Play stopped. It is deleted, to push no others out.
        """
        try:
            self._save(checkpoint, model, reward, final=final)
        except WriteError as error:
            if not (final and error.disk_is_full):
                raise
            self._save_without_spare(checkpoint, model, reward)

    def _save(self, checkpoint: Checkpoint, model: bytes, reward: float | None, *, final: bool) -> None:
        def attempt(write: Callable[[], None]) -> None:
            if final:
                self._disk_space.make_space_for(write)
            else:
                write()

        numbered_model, weights = self._file(checkpoint.step, "onnx"), self._file(checkpoint.step, "pt")
        attempt(lambda: self._keep_foreign_checkpoint(weights))
        attempt(lambda: self._write(checkpoint, weights))
        self._from_mlagents[checkpoint.step] = False
        remove(self._folder / AUTOSAVE)
        entry = self._list(checkpoint.step, reward)
        try:
            attempt(lambda: write_atomically(numbered_model, model))
            logger.info("Exported %s", numbered_model)
            if final:
                copy = model_path(self._folder)
                attempt(lambda: write_atomically(copy, model))
                logger.info("Copied %s to %s.", numbered_model, copy)
                self._status.set(self._name, "final_checkpoint", entry | {"file_path": str(copy)})
        finally:
            if self._play_stopped_at not in (None, checkpoint.step):
                self._drop([old for old in self._entries() if old["steps"] == self._play_stopped_at])
            self._play_stopped_at = checkpoint.step if final else None
            self._prune()
            try:
                attempt(self._status.save)
            except WriteError as error:
                if not (final and error.disk_is_full):
                    raise
                logger.warning("%s", error)  # a resume can do without it, so it is not worth the last spare copy

    def _save_without_spare(self, checkpoint: Checkpoint, model: bytes, reward: float | None) -> None:
        """Writes only the model for Unity and `checkpoint.pt`, in the space that the last spare copy held."""
        latest = self._folder / CHECKPOINT
        if latest.is_file() and not self._status.is_of_earlier_run(latest):
            self._drop(self._own_entries())
            remove(self._folder / AUTOSAVE)
        write_atomically(model_path(self._folder), model)
        logger.info("Exported %s", model_path(self._folder))
        write_atomically(latest, checkpoint.to_bytes())
        self._status.note_checkpoint([latest], checkpoint.extras.get("lessons", {}))
        entry = _entry(checkpoint.step, reward, model_path(self._folder), latest)
        self._status.set(self._name, "final_checkpoint", entry)
        logger.warning("The disk is full, so %s is the only checkpoint of %s.", latest, self._name)
        with warning_if_unwritten():
            self._status.save()

    def _delete_oldest(self) -> bool:
        if not (older := self._own_entries()[:-1]):
            return False
        self._drop(older[:1])
        logger.warning("The disk is full, so %s was deleted to free space.", self._file(older[0]["steps"], "pt"))
        return True

    def _keep_foreign_checkpoint(self, weights: Path) -> None:
        """Keeps the checkpoint of the same step that mlagents-learn or a replaced run may have left."""
        if is_from_mlagents(weights):
            keep_numbered(weights)
        elif weights.is_file() and self._status.is_of_earlier_run(weights):
            stems = (f"{weights.stem}-replaced{number if number > 1 else ''}" for number in itertools.count(1))
            stem = next(stem for stem in stems if not weights.with_stem(stem).exists())
            for path in filter(Path.is_file, (weights.with_suffix(".onnx"), weights)):
                try:
                    rename_patiently(path, path.with_stem(stem))
                except OSError as error:
                    raise WriteError(path, error) from None
            logger.info("Kept the replaced run's %s as %s.", weights.name, weights.with_stem(stem))

    def adopt(self, step: int) -> None:
        """Lists a checkpoint in the status if a kill came before its entry, without which it is never pruned."""
        weights = self._file(step, "pt")
        listed = any(entry["steps"] == step for entry in self._entries())
        if not listed and weights.is_file() and not self._status.is_of_earlier_run(weights):
            self._list(step, None)

    def _write(self, checkpoint: Checkpoint, spare: Path) -> None:
        data, existed = checkpoint.to_bytes(), spare.exists()
        write_atomically(spare, data)
        try:
            write_atomically(self._folder / CHECKPOINT, data)
        except WriteError:
            if not existed:
                remove(spare)
            raise
        self._status.note_checkpoint([spare, self._folder / CHECKPOINT], checkpoint.extras.get("lessons", {}))

    def _entries(self) -> list[dict[str, Any]]:
        return list(self._status.get(self._name, "checkpoints", []))

    def _list(self, step: int, reward: float | None) -> dict[str, Any]:
        entry = _entry(step, reward, self._file(step, "onnx"), self._file(step, "pt"))
        self._status.set(self._name, "checkpoints", [*(old for old in self._entries() if old["steps"] != step), entry])
        return entry

    def _prune(self) -> None:
        if self._keep > 0:
            self._drop(self._own_entries()[: -self._keep])

    def _own_entries(self) -> list[dict[str, Any]]:
        """Returns the entries that may be deleted, the oldest first."""
        entries = self._entries()
        for step in {entry["steps"] for entry in entries} - self._from_mlagents.keys():
            self._from_mlagents[step] = is_from_mlagents(self._file(step, "pt"))
        return [entry for entry in entries if not self._from_mlagents[entry["steps"]]]

    def _drop(self, entries: list[dict[str, Any]]) -> None:
        for entry in entries:
            for suffix in ("onnx", "pt"):
                remove(self._file(entry["steps"], suffix))
        self._status.set(self._name, "checkpoints", [entry for entry in self._entries() if entry not in entries])

    def _file(self, step: int, suffix: str) -> Path:
        """Names a file by its step and not by an entry's paths, which in a copied run still name the original's."""
        return self._folder / f"{self._folder.name}-{step}.{suffix}"


def _entry(step: int, reward: float | None, model: Path, weights: Path) -> dict[str, Any]:
    return {
        "steps": step,
        "file_path": str(model),
        "reward": reward,
        "creation_time": time.time(),
        "auxillary_file_paths": [str(weights)],
    }
