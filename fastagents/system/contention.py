"""Measures what other programs take of the cores that this process may run on."""

import math
import os
from typing import NamedTuple

import psutil

_WINDOW_S = 1.0  # the system counts CPU time in steps of 10 to 16 ms, so shorter spans are added up
_TOLERATED = 0.35  # of a core; a thread that loses no more than this still gains more than the others wait for it


class Reading(NamedTuple):
    """Holds totals in seconds. Only the difference between two readings has a meaning."""

    time_s: float
    own_cpu_s: float
    machine_busy_s: float


def allowed_cores() -> list[int]:
    process = psutil.Process()
    return process.cpu_affinity() if hasattr(process, "cpu_affinity") else list(range(os.cpu_count() or 1))


def busy_seconds() -> float:
    """Returns for how long programs have run on the allowed cores. A virtual machine's host is not counted."""
    allowed = set(allowed_cores())
    cores = (times for index, times in enumerate(psutil.cpu_times(percpu=True)) if index in allowed)
    return float(sum(times.user + times.system + getattr(times, "nice", 0.0) for times in cores))


class Contention:
    """Averages what other programs took over the latest second or more of the spans that it is given."""

    def __init__(self, cores: int) -> None:
        self.share: float | None = None  # of the cores, once a second has been measured
        self._cores = cores
        self._seconds = self._taken_s = 0.0

    def add(self, start: Reading, end: Reading) -> None:
        self._seconds += end.time_s - start.time_s
        self._taken_s += (end.machine_busy_s - start.machine_busy_s) - (end.own_cpu_s - start.own_cpu_s)
        if self._seconds >= _WINDOW_S:
            self.share = max(0.0, self._taken_s / self._seconds / self._cores)
            self._seconds = self._taken_s = 0.0

    @property
    def free_cores(self) -> int:
        """Returns how many threads can each have a core, which is at least one."""
        return max(1, self.left_of(self._cores))

    def left_of(self, cores: int) -> int:
        """Returns how many of these cores are left if the other programs all run on them."""
        return max(0, math.floor(cores - self._cores * (self.share or 0.0) + _TOLERATED))
