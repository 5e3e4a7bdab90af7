"""A checkpoint, to and from the bytes of its file."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from fastagents.results.mlagents_backup import OUR_KEY
from fastagents_comms.errors import UserError

FORMAT_VERSION = 1
_STEP_MODULE, _STEP = "global_step", "_GlobalSteps__global_step"
_BEFORE_0_26 = "network_body.linear_encoder."  # later releases call these layers _body_endoder
_FOLDER_BIT = 0x10  # torch reads nothing from a member of the archive that has it, and does not fail


class DamagedError(UserError):
    """A checkpoint that no release could use."""

    def __init__(self, path: Path, problem: str = "is damaged or is not an ML-Agents checkpoint") -> None:
        super().__init__(f"{path} {problem}. Use an earlier .pt file of the same run.")
        self.path = path
        self.finding = f"{path} {problem}"


@dataclass(eq=False)
class Checkpoint:
    """Holds state dicts under ML-Agents' keys in `modules`, and whatever else a resume or export needs in `extras`."""

    step: int
    modules: dict[str, Any]
    extras: dict[str, Any]

    def weights(self) -> dict[str, Any]:
        """Returns `modules`, with the counts of the normalisers that ML-Agents' keys have no place for."""
        counts = self.extras.get("missed_steps", {})
        return {key: {**saved, **counts[key]} if key in counts else saved for key, saved in self.modules.items()}

    def to_bytes(self) -> bytes:
        ours = {"format_version": FORMAT_VERSION, **self.extras}
        data = io.BytesIO()
        torch.save({**self.modules, _STEP_MODULE: {_STEP: torch.tensor([self.step])}, OUR_KEY: ours}, data)
        return data.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        """Reads and verifies a checkpoint, without ever running code from the file."""
        try:
            _verify(data := path.read_bytes())
            modules = dict(torch.load(io.BytesIO(data), map_location="cpu", weights_only=True))
            step = int(modules.pop(_STEP_MODULE)[_STEP])
            extras = dict(modules.pop(OUR_KEY, {}))
            newer = extras.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION
            finite = newer or all(tensor.isfinite().all() for tensor in modules["Policy"].values())
        except PermissionError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}. Close what holds the file.") from None
        except MemoryError:
            raise
        except Exception:  # zipfile and torch raise many kinds, depending on where the damage is
            raise DamagedError(path) from None
        if newer:
            raise UserError(f"{path} was written by a newer release of fastagents. Upgrade to load it.")
        if any(str(key).startswith(_BEFORE_0_26) for key in modules["Policy"]):
            raise UserError(
                f"{path} was written by an older release of mlagents-learn, 0.25 or before, whose networks are laid "
                "out differently. fastagents reads checkpoints from 0.26 on. The run's .onnx file still works in "
                "Unity. To train, start a new --run-id without --resume or --initialize-from."
            )
        if not finite:
            raise DamagedError(path, "holds weights that are NaN or infinite")
        return cls(step, modules, extras)


def _verify(data: bytes) -> None:
    """Compares the tensors' checksums, which torch writes and never reads. Its files before 1.6 are not archives."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if archive.testzip() or any(member.external_attr & _FOLDER_BIT for member in archive.infolist()):
                raise zipfile.BadZipFile
