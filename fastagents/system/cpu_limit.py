"""`--cpu-limit` keeps the trainer and its players within a share of the machine, and priorities let them give way."""

import contextlib
import math
import os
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


def low_priority() -> int:
    """Returns the system's value for a low priority, or this process's own if that is lower still."""
    own: int = psutil.Process().nice()
    if sys.platform != "win32":
        own = max(_NICENESS, own)
    elif own != psutil.IDLE_PRIORITY_CLASS:
        own = psutil.BELOW_NORMAL_PRIORITY_CLASS
    return own


def set_children_priority(priority: int) -> bool:
    """Returns whether the system allowed it. Linux and macOS let only an administrator raise a priority."""
    allowed = True
    for child in psutil.Process().children(recursive=True):
        try:
            child.nice(priority)
            if sys.platform == "linux":  # where each thread has a priority of its own
                for thread in child.threads():
                    with contextlib.suppress(ProcessLookupError):
                        os.setpriority(os.PRIO_PROCESS, thread.id, priority)
        except (psutil.AccessDenied, PermissionError):
            allowed = False
        except (psutil.Error, OSError):  # it has just ended
            continue
    return allowed


def pin_to_cores(cores: float) -> bool:
    """Lowers this process's priority and pins it to enough cores; children inherit both.

    Returns whether that alone keeps the limit. It does not for part of a core, nor on macOS, which cannot pin.
    """
    process = psutil.Process()
    with contextlib.suppress(psutil.Error):
        process.nice(low_priority())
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
