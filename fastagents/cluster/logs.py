"""Copies players' logs from a node to run_logs as they grow, so that a lost node takes only the last second along."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from fastagents.cluster.messages import LogPiece

_MOST_BYTES = 2**20  # of one file at a time, so that a talkative game does not hold up the records


class LogReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, tuple[int, int]] = {}  # by name: which file that was, and how much of it

    def read_new(self) -> list[LogPiece]:
        pieces = []
        for path in sorted(self._folder.glob("Player-*.log")):
            with contextlib.suppress(OSError):
                status = path.stat()
                inode, offset = self._read.get(path.name, (None, 0))
                if inode != status.st_ino or status.st_size < offset:  # the player was restarted
                    offset = 0
                elif status.st_size == offset:
                    continue
                with path.open("rb") as file:  # briefly, since Windows cannot rename an open file
                    file.seek(offset)
                    pieces.append(LogPiece(path.name, offset, file.read(_MOST_BYTES)))
                self._read[path.name] = status.st_ino, offset + len(pieces[-1].data)
        return pieces


def write_pieces(folder: Path, pieces: Iterable[LogPiece]) -> None:
    for piece in pieces:
        path = folder / os.path.basename(piece.name)
        with contextlib.suppress(OSError), path.open("ab" if piece.offset else "wb") as file:
            file.write(piece.data)


def set_aside(folder: Path, workers: Iterable[int]) -> None:
    """Keeps the logs of players that start on a new node, as a restart on one machine does."""
    for worker in workers:
        with contextlib.suppress(OSError):
            (folder / f"Player-{worker}.log").replace(folder / f"Player-{worker}-prev.log")
