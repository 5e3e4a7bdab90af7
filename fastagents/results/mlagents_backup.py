"""Keeps a copy of whatever mlagents-learn wrote into a run's folder before we replace it."""

import json
import logging
import zipfile
from itertools import count, takewhile
from pathlib import Path

from fastagents.results.folder import CHECKPOINT
from fastagents.system.files import write_atomically
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

BACKUP = "mlagents_backup"
OUR_KEY = "fastagents"  # the one key of a checkpoint that mlagents-learn does not write, and does not read


def is_from_mlagents(checkpoint: Path) -> bool:
    """Returns whether mlagents-learn wrote a checkpoint, without loading tensors. False if it is missing or damaged."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            indices = [name for name in archive.namelist() if name.endswith("/data.pkl")]
            return any(OUR_KEY.encode() not in archive.read(name) for name in indices)
    except Exception:  # zipfile raises many kinds, depending on where the damage is
        return False


def keep_run(run: Path) -> None:
    """Backs up the files that every run replaces. A second call copies nothing until mlagents-learn has run again."""
    files = []
    for checkpoint in sorted(run.glob(f"*/{CHECKPOINT}")):
        if is_from_mlagents(checkpoint) and not _is_kept(run, checkpoint):
            files += [Path(f"{checkpoint.parent}.onnx"), checkpoint]
    # mlagents-learn writes these three together as it exits, and only the timers say whose they are.
    timers = run / "run_logs" / "timers.json"
    new_timers = timers.is_file() and _has_mlagents_timers(timers) and not _is_kept(run, timers)
    if new_timers or (files and not timers.is_file()):
        files = [run / "configuration.yaml", timers.with_name("training_status.json"), *files, timers]
    _keep(run, files)


def keep_numbered(checkpoint: Path) -> None:
    """Backs up a numbered checkpoint that is about to be overwritten, if mlagents-learn saved it."""
    if is_from_mlagents(checkpoint):
        _keep(checkpoint.parents[1], [checkpoint.with_suffix(".onnx"), checkpoint])


def _has_mlagents_timers(path: Path) -> bool:
    try:
        return "fastagents_version" not in json.loads(path.read_bytes())["metadata"]
    except (OSError, ValueError, KeyError, TypeError):
        return True  # ours are written atomically


def _backup(run: Path, number: int) -> Path:
    return run / (BACKUP if number == 1 else f"{BACKUP}_{number}")


def _backups(run: Path) -> list[Path]:
    return list(takewhile(Path.exists, (_backup(run, number) for number in count(1))))


def _is_kept(run: Path, file: Path) -> bool:
    copies = (backup / file.relative_to(run) for backup in _backups(run))
    return any(copy.is_file() and _read(copy) == _read(file) for copy in copies)


def _keep(run: Path, files: list[Path]) -> None:
    """Copies files into the newest backup, or into a new one if that would replace anything."""
    names = [file.relative_to(run) for file in files if file.is_file()]
    if not names:
        return
    number = max(1, len(_backups(run)))
    while any((_backup(run, number) / name).exists() for name in names):
        number += 1
    backup = _backup(run, number)
    for name in names:
        write_atomically(backup / name, _read(run / name))
    logger.info(
        "Kept a copy of what mlagents-learn wrote in %s: %s. To undo, copy them back into %s.",
        backup,
        ", ".join(name.as_posix() for name in names),
        run,
    )


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path} to keep a copy: {error.strerror}. Close what holds the file.") from None
