"""`--cpu-limit`: keeps the trainer and its players within a share of the machine, at low priority."""

import contextlib
import math
import sys
import time
from collections.abc import Callable

import psutil

_NICENESS = 10
_CREDIT_S = 0.5  # how long an idle spell may be made up for afterwards


def limit_in_cores(limit: str, cores: int) -> float:
    """Converts a limit, which is "50%" or a number of cores, to cores."""
    wanted = float(limit[:-1]) / 100 * cores if limit.endswith("%") else float(limit)
    return min(wanted, cores)


def lower_priority() -> None:
    """Lowers the priority of this process, and of the threads and children that it starts from now on."""
    process = psutil.Process()
    with contextlib.suppress(psutil.Error):
        if sys.platform != "win32":
            process.nice(max(_NICENESS, process.nice()))
        elif process.nice() != psutil.IDLE_PRIORITY_CLASS:
            process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)


def pin_to_cores(cores: float) -> bool:
    """Lowers this process's priority and pins it to enough cores; children inherit both.

    Returns whether that alone keeps the limit. It does not for part of a core, nor on macOS, which cannot pin.
    """
    lower_priority()
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        with contextlib.suppress(psutil.Error, OSError):
            process.cpu_affinity(process.cpu_affinity()[-math.ceil(cores) :])
            return cores == math.ceil(cores)
    return False


class CpuThrottle:
    """Tells when players must pause for the run's average CPU use to stay within its cores."""

    def __init__(self, cores: float, cpu_s: Callable[[], float], clock: Callable[[], float] = time.monotonic) -> None:
        self._cores = cores
        self._cpu_s = cpu_s
        self._clock = clock
        self._used, self._when = cpu_s(), clock()
        self._debt = 0.0

    def must_rest(self) -> bool:
        used, now = self._cpu_s(), self._clock()
        self._debt = max(self._debt + used - self._used - self._cores * (now - self._when), -self._cores * _CREDIT_S)
        self._used, self._when = used, now
        return self._debt > 0
