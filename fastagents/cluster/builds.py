"""Lists the files of a build, checks which system it is for, and hashes it to tell it from other builds."""

import fnmatch
import functools
import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fastagents_comms.builds import find_executable
from fastagents_comms.errors import UserError

PIECE_BYTES = 16 * 2**20
SYSTEMS = {"win32": "Windows", "darwin": "macOS", "linux": "Linux"}
_MAGIC = {b"MZ": "win32", b"\x7fELF": "linux", b"\xcf\xfa\xed\xfe": "darwin", b"\xca\xfe\xba\xbe": "darwin"}
# What Unity puts beside the executable and its _Data folder.
_RUNTIME = ("*.dll", "*.so", "*.so.*", "MonoBleedingEdge", "D3D12", "UnityCrashHandler*.exe")
_NEVER_SHIPPED = ("*_DoNotShip", "*_ButDontShipItWithYourGame", ".git")


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # below the build's folder, with forward slashes
    size: int = 0
    runnable: bool = False
    link: str | None = None  # the target of a symbolic link that stays within the build
    is_folder: bool = False
    changed_ns: int = field(default=0, compare=False)

    @property
    def is_file(self) -> bool:
        return self.link is None and not self.is_folder


Piece = list[tuple[str, bytes]]  # what to append to which file


@dataclass(frozen=True)
class Build:
    folder: str  # on the learner's machine
    executable: str  # an entry's name
    entries: tuple[Entry, ...]

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)

    def pieces(self, folder: str | Path) -> Iterator[Piece]:
        """Yields the content of the copy in `folder` in pieces, with large files cut up and small ones gathered."""
        piece: Piece = []
        free = PIECE_BYTES
        for entry in self.entries:
            if entry.is_file:
                with Path(folder, entry.name).open("rb") as file:
                    while data := file.read(free):
                        piece.append((entry.name, data))
                        if not (free := free - len(data)):
                            yield piece
                            piece, free = [], PIECE_BYTES
        if piece:
            yield piece

    def digest_in(self, folder: str | Path) -> str:
        digest = hashlib.sha256(
            ascii([(e.name, e.size, e.runnable, e.link, e.is_folder) for e in self.entries]).encode()
        )
        for piece in self.pieces(folder):
            for _, data in piece:
                digest.update(data)
        return digest.hexdigest()[:24]

    @functools.cached_property
    def digest(self) -> str:
        return self.digest_in(self.folder)

    def matches_here(self, *, times: bool) -> bool:
        """Returns whether the same path here holds a runnable build with these sizes and, if asked, these times."""
        try:
            files = [(entry, os.stat(Path(self.folder, entry.name))) for entry in self.entries if entry.is_file]
        except (OSError, ValueError):
            return False
        same = all(e.size == found.st_size and (not times or e.changed_ns == found.st_mtime_ns) for e, found in files)
        return same and os.path.isabs(self.folder) and os.access(Path(self.folder, self.executable), os.X_OK)


def find_build(env_path: str, platform: str, results: Path) -> Build:
    """Finds the build for `platform`. All of its folder is included only if `env_path` names that folder."""
    executable = find_executable(env_path, platform, to_run=False)
    given = Path(env_path).expanduser().absolute()
    try:
        _check_system(executable, platform)
        if executable.parts[-3:-1] == ("Contents", "MacOS"):
            folder, parts = executable.parents[3], [executable.parents[2]]
        elif given == (folder := executable.parent):
            parts = sorted(folder.iterdir())
        elif (data := folder / f"{executable.stem}_Data").is_dir():
            parts = [executable, data, *(path for path in sorted(folder.iterdir()) if _is_one_of(path, _RUNTIME))]
        else:
            parts = [executable]
        walk = _Walk(folder, parts, executable, results.resolve())
        entries = tuple(entry for part in dict.fromkeys(parts) for entry in walk.entries(part))
    except OSError as error:
        raise unreadable(error) from None
    return Build(str(folder), executable.relative_to(folder).as_posix(), entries)


def unreadable(error: OSError) -> UserError:
    return UserError(f"Cannot read {error.filename} of the build: {error.strerror}. Close what holds it, or rebuild.")


def _check_system(executable: Path, platform: str) -> None:
    with executable.open("rb") as file:
        start = file.read(4)
    made_for = next((system for magic, system in _MAGIC.items() if start.startswith(magic)), None)
    is_script = start.startswith(b"#!")
    if made_for not in (None, platform) or (is_script and platform == "win32"):
        kind = f"a build for {SYSTEMS[made_for]}" if made_for else "a script for Linux or macOS"
        system = SYSTEMS.get(platform, platform)
        raise UserError(
            f"It runs {system}, but '{executable}' is {kind}. Give --env a build for {system}, or start that "
            "node with --players 0."
        )


def _is_one_of(path: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(path.name, pattern) for pattern in patterns)


@dataclass(frozen=True)
class _Walk:
    folder: Path
    parts: Sequence[Path]
    executable: Path
    results: Path

    def entries(self, path: Path, above: tuple[Path, ...] = ()) -> Iterator[Entry]:
        """Yields the entries at and below `path`. A link that leaves the build is replaced by what it points to."""
        name, real = path.relative_to(self.folder).as_posix(), Path(os.path.realpath(path))
        if _is_one_of(path, _NEVER_SHIPPED) or real == self.results or not path.exists():
            return
        if path.is_symlink() and self._stays_within(path):
            yield Entry(name, link=Path(os.readlink(path)).as_posix())
        elif path.is_dir():
            if not any(folder.is_relative_to(real) for folder in (*above, self.folder.resolve())):  # a link back up
                yield Entry(name, is_folder=True)
                for child in sorted(path.iterdir()):
                    yield from self.entries(child, (*above, real))
        elif path.is_file():
            found = path.stat()
            runnable = path == self.executable or bool(found.st_mode & stat.S_IXUSR)  # Windows keeps no run bit
            yield Entry(name, found.st_size, runnable, changed_ns=found.st_mtime_ns)

    def _stays_within(self, link: Path) -> bool:
        target = Path(os.readlink(link))
        aim = Path(os.path.normpath(link.parent / target))
        return not target.is_absolute() and any(aim.is_relative_to(os.path.normpath(part)) for part in self.parts)
