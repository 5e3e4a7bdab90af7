"""The player's own log of events, against which a test can check what the trainer claims."""

import json
import os
from pathlib import Path
from typing import Any


class Account:
    """Appends one JSON object a line, each with its `event`, and the `port` and `pid` of the player."""

    def __init__(self, path: Path | None, port: int) -> None:
        self._path = path
        self._port = port

    def note(self, event: str, **facts: Any) -> None:
        if self._path is not None:
            line = json.dumps({"event": event, "port": self._port, "pid": os.getpid(), **facts})
            with self._path.open("ab", buffering=0) as file:  # one write a line, since players may share the file
                file.write(line.encode() + b"\n")


def read_account(path: Path, event: str | None = None) -> list[dict[str, Any]]:
    """Reads the complete lines so far, or only those of one event."""
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return [entry for entry in map(json.loads, lines) if event in (None, entry["event"])]


def episode_returns(path: Path, behavior: str | None = None, field: str = "returns") -> list[float]:
    """Reads the `returns` or `group_returns` of finished episodes in order: all, or one behavior name's or key's."""
    return [
        value
        for entry in read_account(path, "episodes")
        if behavior in (None, entry["behavior"], entry["behavior"].rpartition("?")[0])
        for value in entry[field]
    ]
