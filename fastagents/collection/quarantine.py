"""Leaves out the episodes in which a player sent NaN or infinity."""

from collections.abc import Callable

import numpy as np

from fastagents_comms.agents import AgentRows
from fastagents_comms.errors import UserError
from fastagents_trainers.experience import Flags

_LONGEST = 1000  # sound records after which an agent is let back in, for some episodes never end
_WINDOW = 2000  # records
_BAD_WINDOWS = 5
_WARNINGS = 10
_FIX = "Look for a division by zero where the game computes it."


class Quarantine:
    """One behavior's. The fault persists if it keeps coming back while most records are being left out."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._warned: set[str] = set()
        self._seen = self._left_out = self._bad_windows = 0
        self._cause: str | None = None  # the latest of this window

    def screen(self, rows: AgentRows, sick: dict[int, int], worker: int) -> Flags | None:
        """The rows to leave out, if any. `sick` says how many more records of an agent's episode to leave out."""
        spoilt = None
        if rows.fault is not None or sick:
            spoilt = np.zeros(len(rows.done), np.bool_) if rows.fault is None else rows.fault.rows.copy()
            for index, (agent, done) in enumerate(zip(rows.agent_id, rows.done, strict=True)):
                left = sick.pop(agent, 0)
                if spoilt[index] or left:
                    left, spoilt[index] = _LONGEST if spoilt[index] else left - 1, True
                    if left and not done:
                        sick[agent] = left
            self._left_out += int(spoilt.sum())
        if rows.fault is not None:
            self._cause = f"In behavior '{rows.brain.key}' of player {worker}, {rows.fault.what} is NaN or infinite"
            if self._cause not in self._warned and len(self._warned) < _WARNINGS:
                self._warned.add(self._cause)
                self._warn(f"{self._cause}. Such episodes are left out. {_FIX}")
        self._seen += len(rows.done)
        if self._seen >= _WINDOW:
            self._end_window()
        return spoilt

    def _end_window(self) -> None:
        if 2 * self._left_out <= self._seen:
            self._bad_windows = 0
        elif self._cause is not None:
            self._bad_windows += 1
        if self._bad_windows >= _BAD_WINDOWS:
            raise UserError(f"{self._cause}, again and again, so training stops with the last good model. {_FIX}")
        self._seen, self._left_out, self._cause = 0, 0, None
