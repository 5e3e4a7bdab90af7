"""Staggers the start of players, as far as the machine needs."""

import asyncio
import time
from collections.abc import Callable

import psutil

_LOOK_S = 0.1
_BUSY_PERCENT = 80


class LaunchGate:
    """A few players may always load at once. Beyond those, one more starts whenever the CPU has been idle."""

    def __init__(self, at_once: int, busy_percent: Callable[[], float] = psutil.cpu_percent) -> None:
        self._at_once = at_once
        self._busy_percent = busy_percent
        self._turn = asyncio.Lock()
        self._loading: set[int] = set()

    async def enter(self, worker: int) -> None:
        async with self._turn:
            self._busy_percent()  # each call reports on the time since the last
            looked = time.monotonic()
            while len(self._loading) >= self._at_once:
                await asyncio.sleep(_LOOK_S / 5)
                if time.monotonic() - looked >= _LOOK_S:
                    looked = time.monotonic()
                    if self._busy_percent() < _BUSY_PERCENT:
                        break
            self._loading.add(worker)

    def leave(self, worker: int) -> None:
        """The player has connected, or has failed to."""
        self._loading.discard(worker)
