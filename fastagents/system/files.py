"""Writing files so that a crash leaves either the old content or the new."""

import contextlib
import errno
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastagents_comms.errors import UserError
from fastagents_trainers.data.renaming import rename_patiently

logger = logging.getLogger(__name__)

_DRAFTS = ("*.pt.tmp", "*.onnx.tmp", "*.json.tmp", "*.yaml.tmp")
_FULL = (errno.ENOSPC, errno.EDQUOT)


class WriteError(UserError):
    """A file could not be written, and is as it was."""

    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(
            f"Cannot write {path}: {error.strerror}. Earlier files are intact. Free space, or close what holds it."
        )
        self.disk_is_full = error.errno in _FULL


@contextlib.contextmanager
def warning_if_unwritten() -> Iterator[None]:
    """Turns a WriteError into a warning, for files that are not worth ending a run for."""
    try:
        yield
    except WriteError as error:
        logger.warning("%s", error)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replaces a file in one step, through a temporary one. Unless it is `durable`, a power cut may lose it."""
    draft = path.with_name(f"{path.name}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        rename_patiently(draft, path)
    except OSError as error:
        remove(draft)
        raise WriteError(path, error) from None
    if durable:
        _sync_folder(path.parent)


def write_json(path: Path, document: Any) -> None:
    write_atomically(path, json.dumps(document, indent=4).encode())


def remove(path: Path) -> None:
    """Deletes a file, and ignores any failure."""
    with contextlib.suppress(OSError):
        path.unlink()


def remove_drafts(folder: Path) -> None:
    """Deletes the temporary files that a killed run left in a folder."""
    for pattern in _DRAFTS:
        for draft in folder.glob(pattern):
            remove(draft)


def _sync_folder(folder: Path) -> None:
    """Makes a rename outlast a power cut. Windows cannot open a folder, and keeps renames in order by its journal."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
