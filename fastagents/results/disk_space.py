"""Frees space on a full disk for a run's last save."""

from collections.abc import Callable

from fastagents.system.files import WriteError


class DiskSpace:
    """Lets any behavior of a run use the disk space that the old checkpoints of all of them hold."""

    def __init__(self) -> None:
        self._deleters: list[Callable[[], bool]] = []

    def add(self, deleter: Callable[[], bool]) -> None:
        """Registers a function that deletes one checkpoint, and returns False if it has none to spare."""
        self._deleters.append(deleter)

    def make_space_for(self, write: Callable[[], None]) -> None:
        """Repeats `write` until it fits or nothing is left to spare."""
        while True:
            try:
                write()
            except WriteError as error:
                if not (error.disk_is_full and any(delete() for delete in self._deleters)):
                    raise
            else:
                return
