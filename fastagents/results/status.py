"""`run_logs/training_status.json`: each behavior's checkpoints and ELO, and each parameter's lesson."""

import json
from importlib import metadata
from pathlib import Path
from typing import Any

from fastagents.results.files import write_json
from fastagents_comms.errors import UserError

PEER_VERSION = "1.1.0"  # the release of mlagents whose files these are


class Status:
    def __init__(self, logs: Path, *, resume: bool) -> None:
        self._path = logs / "training_status.json"
        self._sections: dict[str, dict[str, Any]] = self._read() if resume and self._path.exists() else {}

    def get(self, name: str, key: str, default: Any = None) -> Any:
        return self._sections.get(name, {}).get(key, default)

    def set(self, name: str, key: str, value: Any) -> None:
        self._sections.setdefault(name, {})[key] = value

    def save(self) -> None:
        self.set("metadata", "stats_format_version", "0.3.0")
        self.set("metadata", "mlagents_version", PEER_VERSION)
        self.set("metadata", "torch_version", metadata.version("torch"))
        write_json(self._path, self._sections)

    def _read(self) -> dict[str, dict[str, Any]]:
        try:
            return {name: _checked(section) for name, section in json.loads(self._path.read_bytes()).items()}
        except (OSError, ValueError, TypeError, AttributeError, KeyError):
            raise UserError(
                f"{self._path} is damaged. Delete it to resume without its list of checkpoints and with every "
                "curriculum in its first lesson."
            ) from None


def _checked(section: dict[str, Any]) -> dict[str, Any]:
    """Users edit this file, to pick a lesson for one. A slip must show at the start, not at some later save."""
    counts = [section.get("lesson_num", 0), *(entry["steps"] for entry in section.get("checkpoints", []))]
    if not all(isinstance(n, int) and n >= 0 for n in counts) or not isinstance(section.get("elo", 0), int | float):
        raise ValueError
    return section
