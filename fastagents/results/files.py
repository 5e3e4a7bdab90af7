"""Writing files so that a crash leaves either the old content or the new."""

import contextlib
import json
import os
import re
import time
from pathlib import Path
from typing import Any

from fastagents_comms.errors import UserError

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|[. ]$')
_RESERVED = re.compile(
    r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|run_logs|mlagents_backup(_\d+)?|configuration\.yaml", re.IGNORECASE
)
_REPLACE_TRIES = 10


def file_name(name: str) -> str:
    """A name from a player as one path component that is valid on every system. Ordinary names stay as they are."""
    safe = _FORBIDDEN.sub(lambda found: f"%{ord(found[0]):02X}", name)
    return f"%{safe}" if not safe or _RESERVED.fullmatch(safe) else safe


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Earlier files are intact; make room or close what holds the file, "
            "then use --resume."
        ) from None


def write_json(path: Path, document: Any) -> None:
    write_atomically(path, json.dumps(document, indent=4).encode())


def _replace(draft: Path, path: Path) -> None:
    """On Windows a virus scanner or Unity's importer may hold either file for a moment."""
    for _ in range(_REPLACE_TRIES - 1):
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.2)
    draft.replace(path)
