"""What a node keeps on disk: the builds that it was sent, by content, and the logs of runs in progress."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from fastagents.cluster.builds import Build, Piece
from fastagents_comms.errors import UserError
from fastagents_trainers.data.renaming import rename_patiently

CACHE = "FASTAGENTS_CACHE"
COPY_BUILDS = "FASTAGENTS_COPY_BUILDS"  # if set on a node, it never runs a build from a shared path
_BUILDS_KEPT = 3
_IN_USE_S = 3600  # a run touches its folders far more often than this


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE):
        return Path(chosen, "fastagents-cache").expanduser().absolute()  # never among the files that are there
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(base or Path.home() / ".cache", "fastagents")


def touch(folder: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(folder)


class Cache:
    """The cache folder of a node, which several nodes and runs may share. Its methods raise OSError."""

    def __init__(self, folder: Path) -> None:
        self._builds, self._scratch = folder / "builds", folder / "scratch"
        for part, kept in ((self._builds, _BUILDS_KEPT), (self._scratch, 0)):
            part.mkdir(parents=True, exist_ok=True)
            _prune(part, kept)

    def scratch(self) -> Path:
        """Creates a scratch folder. One that a killed run leaves is removed by a later run."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def find(self, digest: str) -> Path | None:
        touch(folder := self._builds / digest)
        return folder if folder.is_dir() else None

    def receive(self, build: Build, digest: str) -> "IncomingBuild":
        if (free := shutil.disk_usage(self._scratch).free) < build.size:
            raise UserError(
                f"The build takes {build.size / 1e6:,.0f} MB, and {self._builds} has {free / 1e6:,.0f} MB free. "
                f"Free space, or set {CACHE} on that node to another folder."
            )
        return IncomingBuild(build, self.scratch(), self._builds / digest)


class IncomingBuild:
    """A build that is being received. It gets its place in the cache only once it is whole."""

    def __init__(self, build: Build, draft: Path, place: Path) -> None:
        self._build, self._draft, self._place = build, draft, place
        for entry in build.entries:
            if entry.is_folder:
                (draft / entry.name).mkdir()
            elif entry.is_file:
                (draft / entry.name).touch(0o755 if entry.runnable else 0o644)

    def add(self, piece: Piece) -> None:
        touch(self._draft)
        for name, data in piece:
            with (self._draft / name).open("ab") as file:
                file.write(data)

    def finish(self) -> Path:
        if self._build.digest_in(self._draft) != self._place.name:
            raise UserError("The build changed while it was being sent. Start again once Unity has finished building.")
        for entry in self._build.entries:
            if entry.link is not None:
                _link(self._draft / entry.name, entry.link)
        try:
            rename_patiently(self._draft, self._place)
        except OSError:
            if not self._place.is_dir():  # or else another node of this machine was first
                raise
        return self._place

    def discard(self) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)


def _link(path: Path, target: str) -> None:
    source = path.parent / target
    try:
        path.symlink_to(target, source.is_dir())
    except OSError:  # Windows allows links only to administrators and in developer mode
        if source.is_dir():
            shutil.copytree(source, path)
        else:
            shutil.copy2(source, path)


def _prune(folder: Path, kept: int) -> None:
    with contextlib.suppress(OSError):  # another run is pruning too
        by_use = sorted(((path.stat().st_mtime, path) for path in folder.iterdir()), reverse=True)
        for used, path in by_use[kept:]:
            if time.time() - used > _IN_USE_S:
                doomed = path.rename(path.with_suffix(".old"))  # so that half a build is never taken for a whole one
                shutil.rmtree(doomed, ignore_errors=True)
