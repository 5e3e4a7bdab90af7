"""Reports the values that a player sent and that cannot be used, and ends the run if most records hold one."""

from collections.abc import Callable

from fastagents_comms.agents import AgentRows
from fastagents_comms.errors import UserError
from fastagents_trainers.data.experience import Flags

_WINDOW = 2000  # records
_BAD_WINDOWS = 5
_WARNINGS = 10


class Quarantine:
    """Counts the faulty records of one behavior, to tell a glitch from a lasting fault."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._warned: set[str] = set()
        self._seen = self._faulty = self._bad_windows = 0

    def screen(self, rows: AgentRows, worker: int) -> Flags | None:
        """Returns the rows whose observations cannot be used, if the message has a fault."""
        self._seen += len(rows.done)
        if (fault := rows.fault) is None:
            if self._seen >= _WINDOW:
                self._end_window()
            return None
        self._faulty += fault.records
        cause = f"In behavior '{rows.brain.key}' of player {worker}, {fault.what} is {fault.problem}"
        if cause not in self._warned and len(self._warned) < _WARNINGS:
            self._warned.add(cause)
            self._warn(f"{cause}. {fault.consequence} {fault.fix}")
        if self._seen >= _WINDOW:
            self._end_window()
        if self._bad_windows >= _BAD_WINDOWS:
            raise UserError(f"{cause}, again and again, so training stops with the last good model. {fault.fix}")
        return fault.non_finite

    def _end_window(self) -> None:
        self._bad_windows = self._bad_windows + 1 if 2 * self._faulty > self._seen else 0
        self._seen = self._faulty = 0
