"""`run_logs/training_status.json`: each behavior's checkpoints and ELO, and each parameter's lesson."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from fastagents.system.files import write_json
from fastagents_comms.errors import UserError

MLAGENTS_VERSION = "1.1.0"  # the release of mlagents whose files these are
_OURS = "fastagents"  # a section that mlagents-learn carries along unread


class Status:
    def __init__(self, logs: Path, *, resume: bool) -> None:
        self._path = logs / "training_status.json"
        self._sections: dict[str, dict[str, Any]] = self._read() if resume and self._path.exists() else {}

    def names(self) -> list[str]:
        return list(self._sections)

    def get(self, name: str, key: str, default: Any = None) -> Any:
        return self._sections.get(name, {}).get(key, default)

    def set(self, name: str, key: str, value: Any) -> None:
        self._sections.setdefault(name, {})[key] = value

    def take_lessons(self, lessons: Mapping[str, int]) -> None:
        """Adopts the resumed checkpoint's lessons, except where someone changed `lesson_num` since our last save."""
        saved = self.get(_OURS, "saved_lessons", {})
        for name, number in lessons.items():
            if self.get(name, "lesson_num") in (None, saved.get(name)):
                self.set(name, "lesson_num", number)

    def note_checkpoint(self, files: Iterable[Path], lessons: Mapping[str, int]) -> None:
        self.set(_OURS, "saved_lessons", dict(lessons))
        for file in files:
            self.get(_OURS, "earlier_run", {}).pop(_label(file), None)

    def disown(self, checkpoints: Iterable[Path]) -> None:
        """Marks files as those of a run that --force replaces, so that no resume takes them for this run's."""
        self.set(_OURS, "earlier_run", {_label(file): _fingerprint(file) for file in checkpoints})

    def is_of_earlier_run(self, checkpoint: Path) -> bool:
        earlier = self.get(_OURS, "earlier_run", {})
        return _label(checkpoint) in earlier and earlier[_label(checkpoint)] == _fingerprint(checkpoint)

    def save(self) -> None:
        self.set("metadata", "stats_format_version", "0.3.0")
        self.set("metadata", "mlagents_version", MLAGENTS_VERSION)
        self.set("metadata", "torch_version", metadata.version("torch"))
        write_json(self._path, self._sections)

    def _read(self) -> dict[str, dict[str, Any]]:
        try:
            return {name: _checked(section) for name, section in json.loads(self._path.read_bytes()).items()}
        except (OSError, ValueError, TypeError, AttributeError, KeyError):
            raise UserError(
                f"{self._path} is damaged. Delete it to resume without its list of checkpoints. Lessons then "
                "come from the checkpoint or, after mlagents-learn, start again."
            ) from None


def _checked(section: dict[str, Any]) -> dict[str, Any]:
    """Validates a section. Users edit the file, to pick a lesson, and a slip must show at the start, not at a save."""
    counts = [section.get("lesson_num", 0), *(entry["steps"] for entry in section.get("checkpoints", []))]
    if not all(isinstance(n, int) and n >= 0 for n in counts) or not isinstance(section.get("elo", 0), int | float):
        raise ValueError
    if not all(isinstance(section.get(key, {}), dict) for key in ("saved_lessons", "earlier_run")):
        raise ValueError
    return section


def _label(checkpoint: Path) -> str:
    return f"{checkpoint.parent.name}/{checkpoint.name}"


def _fingerprint(checkpoint: Path) -> int | None:
    """Returns a checksum of a checkpoint's content, from the checksums that its archive lists."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return zlib.crc32(b"".join(member.CRC.to_bytes(4, "little") for member in archive.infolist()))
    except Exception:  # zipfile raises many kinds, depending on where the damage is
        return None
