"""Finds the last checkpoint of a behavior that can be used."""

import itertools
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from fastagents.results.checkpoints import Checkpoint, DamagedError
from fastagents.results.folder import AUTOSAVE, CHECKPOINT
from fastagents.results.status import Status
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class FoundCheckpoint:
    path: Path
    checkpoint: Checkpoint
    damaged: list[DamagedError]  # those that were tried before it

    @property
    def is_fallback(self) -> bool:
        return self.path.name != CHECKPOINT

    def announce_fallback(self) -> None:
        if self.is_fallback:
            findings = [error.finding for error in self.damaged] or [f"This run has no {self.path.parent / CHECKPOINT}"]
            logger.warning("%s. Falling back to %s, of step %d.", "; ".join(findings), self.path, self.checkpoint.step)

    def set_damaged_aside(self) -> None:
        """Renames the damaged checkpoints to names that no save replaces and no pruning deletes."""
        for path in (error.path for error in self.damaged):
            names = (
                path.with_name(f"{path.name}.damaged{number if number > 1 else ''}") for number in itertools.count(1)
            )
            aside = next(name for name in names if not name.exists())
            try:
                path.rename(aside)
            except OSError as error:
                raise UserError(f"Cannot rename {path}: {error.strerror}. Move it away, then use --resume.") from None
            logger.info("Kept the damaged file as %s.", aside)


def behavior_folders(run: Path) -> list[Path]:
    """Returns the folders of a run that hold a checkpoint."""
    return sorted({path.parent for path in run.glob("*/*.pt")})


def own_behavior_folders(run: Path, status: Status) -> list[Path]:
    """Returns the folders that hold a checkpoint of this run, and not only those of a run that --force replaced."""
    folders = behavior_folders(run)
    return [folder for folder in folders if not all(map(status.is_of_earlier_run, folder.glob("*.pt")))]


def last_checkpoint(folder: Path, status: Status) -> FoundCheckpoint | None:
    """Finds the last usable checkpoint, or None if none was saved. Raises if all are damaged. Changes nothing."""
    damaged: list[DamagedError] = []

    def first_readable(*paths: Path) -> FoundCheckpoint | None:
        for path in paths:
            if path.is_file() and not status.is_of_earlier_run(path):
                try:
                    return FoundCheckpoint(path, Checkpoint.read(path), damaged)
                except DamagedError as error:
                    damaged.append(error)
        return None

    if found := first_readable(folder / CHECKPOINT):
        return found
    if others := [found for found in (first_readable(folder / AUTOSAVE), first_readable(*_numbered(folder))) if found]:
        return max(others, key=lambda found: found.checkpoint.step)
    if damaged:
        raise UserError(
            f"{damaged[0].finding}, and its folder has no sound one to fall back on. "
            "Put a copy from a backup in its place, or start again with --force."
        )
    return None


def _numbered(folder: Path) -> list[Path]:
    """Returns a behavior's numbered checkpoints, the latest first."""
    pattern = re.compile(rf"{re.escape(folder.name)}-([0-9]+)\.pt")
    steps = {path: int(found[1]) for path in folder.glob("*.pt") if (found := pattern.fullmatch(path.name))}
    return sorted(steps, key=steps.__getitem__, reverse=True)
