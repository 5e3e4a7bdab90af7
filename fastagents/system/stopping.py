"""Turns Ctrl+C and other stop signals into a request, so that however often they come, the save is finished."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_CTRL_CLOSE_EVENT = 2  # logging off and shutting down come after it


@dataclass(frozen=True, slots=True)
class StopRequest:
    """Asks the run to save, export and end."""


def ignore_stop_signals() -> None:
    """Leaves the decision to stop to the main process. Unlike SIG_IGN, an empty handler is not inherited by players."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    if sys.platform == "win32":  # where any handler of Ctrl+C makes the main thread's calls on a pipe fail
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def deaf_to_ctrl_c() -> Iterator[None]:
    """Ignores Ctrl+C during the block, in the way that children inherit. It does nothing outside the main thread."""
    if threading.current_thread() is not threading.main_thread():
        yield
    elif sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
        try:
            yield
        finally:
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    else:
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            yield
        finally:
            if handler is not None:
                signal.signal(signal.SIGINT, handler)


@contextmanager
def stop_requests(deliver: Callable[[StopRequest], None]) -> Iterator[None]:
    """Delivers stop signals as requests during the block. One that is ignored, as under nohup, stays ignored."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [n for n in STOP_SIGNALS if n == signal.SIGINT or signal.getsignal(n) is not signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: deliver(StopRequest())) for number in numbers}
    try:
        with _closing_console(deliver):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _closing_console(deliver: Callable[[StopRequest], None]) -> Iterator[None]:
    """Windows ends a process as soon as its handler for a closed console returns, so ours waits for the save."""
    if sys.platform == "win32":
        import ctypes

        saved = threading.Event()

        def handle(kind: int) -> bool:
            if kind >= _CTRL_CLOSE_EVENT:
                deliver(StopRequest())
                saved.wait()
            return False

        handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(handle)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
        try:
            yield
        finally:
            saved.set()
            ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, False)
    else:
        yield
