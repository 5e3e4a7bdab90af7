"""Renames a file that another program may hold for a moment."""

import contextlib
import time
from pathlib import Path

_TRIES = 10


def rename_patiently(draft: Path, path: Path) -> None:
    """Renames a file, with retries: on Windows a virus scanner or Unity's importer may hold either for a moment."""
    for _ in range(_TRIES - 1):
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.2)
    draft.replace(path)
