"""One behavior's checkpoint and model files."""

import contextlib
import io
import logging
import time
from pathlib import Path
from typing import Any

import torch

from fastagents.results.files import write_atomically
from fastagents.results.folder import CHECKPOINT
from fastagents.results.status import Status
from fastagents.results.takeover import OUR_KEY, is_peers, keep_numbered
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_STEP_MODULE, _STEP = "global_step", "_GlobalSteps__global_step"


class Checkpoint:
    """`modules` are the state dicts under ML-Agents' keys; `extras` is whatever else a resume needs."""

    def __init__(self, step: int, modules: dict[str, Any], extras: dict[str, Any]) -> None:
        self.step = step
        self.modules = modules
        self.extras = extras

    def to_bytes(self) -> bytes:
        ours = {"format_version": FORMAT_VERSION, **self.extras}
        data = io.BytesIO()
        torch.save({**self.modules, _STEP_MODULE: {_STEP: torch.tensor([self.step])}, OUR_KEY: ours}, data)
        return data.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        """Never runs code from the file."""
        try:
            modules = dict(torch.load(path, map_location="cpu", weights_only=True))
            step = int(modules.pop(_STEP_MODULE)[_STEP])
            extras = dict(modules.pop(OUR_KEY, {}))
            newer = extras.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION
        except Exception:  # torch raises many kinds, depending on where the damage is
            raise UserError(
                f"{path} is damaged or is not an ML-Agents checkpoint. "
                "Copy an earlier .pt file of the same run over it."
            ) from None
        if newer:
            raise UserError(f"{path} was written by a newer release of fastagents. Upgrade to load it.")
        return cls(step, modules, extras)


class CheckpointFiles:
    def __init__(self, name: str, folder: Path, status: Status, keep: int) -> None:
        self._name = name
        self._folder = folder
        self._status = status
        self._keep = keep

    def save(self, checkpoint: Checkpoint, model: bytes, reward: float | None, *, final: bool) -> None:
        """`final` also puts the model where Unity users look for it, beside the behavior's folder."""
        stem = self._folder / f"{self._folder.name}-{checkpoint.step}"
        model_path, weights_path = Path(f"{stem}.onnx"), Path(f"{stem}.pt")
        weights = checkpoint.to_bytes()
        keep_numbered(weights_path)
        write_atomically(weights_path, weights)
        write_atomically(self._folder / CHECKPOINT, weights)
        write_atomically(model_path, model)
        logger.info("Exported %s", model_path)

        entry = {
            "steps": checkpoint.step,
            "file_path": str(model_path),
            "reward": reward,
            "creation_time": time.time(),
            "auxillary_file_paths": [str(weights_path)],
        }
        earlier = self._status.get(self._name, "checkpoints", [])
        entries = [*(other for other in earlier if other.get("steps") != checkpoint.step), entry]
        if self._keep > 0:
            ours = [other for other in entries if not is_peers(self._file(other, "pt"))]
            for old in ours[: -self._keep]:
                entries.remove(old)
                self._delete(old)
        self._status.set(self._name, "checkpoints", entries)
        if final:
            copy = Path(f"{self._folder}.onnx")
            write_atomically(copy, model)
            logger.info("Copied %s to %s.", model_path, copy)
            self._status.set(self._name, "final_checkpoint", entry | {"file_path": str(copy)})
        self._status.save()

    def _delete(self, entry: dict[str, Any]) -> None:
        for suffix in ("onnx", "pt"):
            with contextlib.suppress(OSError):
                self._file(entry, suffix).unlink()

    def _file(self, entry: dict[str, Any], suffix: str) -> Path:
        """By step, not by the entry's paths: in a copied run those still name the original's files."""
        return self._folder / f"{self._folder.name}-{int(entry['steps'])}.{suffix}"
