"""Turns behavior names and run ids into paths that are valid on every system and stay inside the run's folder."""

import re
import sys
import unicodedata
import zlib
from pathlib import Path, PurePath

STUDY_FILE = PurePath("study_logs", "study.json")  # in the folder of a study of `fastagents tune`

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|[. ]$')
_LIKE_AN_ESCAPE = re.compile(r"^%|%(?=[0-9A-F]{2})")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_TAKEN = re.compile(r"run_logs|mlagents_backup(_\d+)?|configuration\.yaml|.*\.tmp", re.IGNORECASE)
_LONGEST, _CUT_TO = 100, 60  # bytes; the path of a numbered checkpoint holds the name twice


def file_name(name: str) -> str:
    """Turns a name from a player into one path component. Ordinary names stay as they are."""
    safe = _for_windows(_LIKE_AN_ESCAPE.sub("%25", name))
    if len(safe.encode()) > _LONGEST:
        return _marked(safe.encode()[:_CUT_TO].decode(errors="ignore"), name)
    return f"%{safe}" if not safe or _TAKEN.fullmatch(safe) else safe


def run_path(results_dir: str, run_id: str) -> Path:
    """Joins the results folder and run id as mlagents-learn does, but escapes what Windows would refuse."""
    return Path(results_dir, windows_run_id(PurePath(run_id)) if sys.platform == "win32" else run_id)


def windows_run_id(path: PurePath) -> PurePath:
    return type(path)(*(part if part in (path.anchor, "..") else _for_windows(part) for part in path.parts))


def model_path(behavior_folder: Path, *, best: bool = False) -> Path:
    return behavior_folder.with_name(f"{behavior_folder.name}{'-best' if best else ''}.onnx")


class BehaviorFolders:
    """Gives each behavior of one run its own folder and model files, even where the file system ignores case."""

    def __init__(self, run: Path) -> None:
        self._run = run
        self._given: dict[str, str] = {}

    def __getitem__(self, name: str) -> Path:
        if name not in self._given:
            self._given[name] = self._choose(name)
        return self._run / self._given[name]

    def _choose(self, name: str) -> str:
        plain = file_name(name)
        marked = _marked(plain, name)
        present = {path.name for path in self._run.iterdir() if path.is_dir()} if self._run.is_dir() else set()
        for folder in (marked, plain):
            if folder in present and folder not in self._given.values():
                return folder
        clash = any(_entries(plain) & _entries(other) for other in {*present, *self._given.values()})
        return marked if clash else plain


def _entries(folder: str) -> set[str]:
    """Returns the names that a behavior takes in the run's folder, as Windows and macOS compare them."""
    folded = unicodedata.normalize("NFD", folder).casefold()
    return {folded, f"{folded}.onnx", f"{folded}-best.onnx"}


def _marked(text: str, name: str) -> str:
    return f"{text}~{zlib.crc32(name.encode()):08x}"


def _for_windows(part: str) -> str:
    safe = _FORBIDDEN.sub(lambda found: f"%{ord(found[0]):02X}", part)
    return f"%{safe}" if _DEVICE.fullmatch(safe) else safe
