"""Runs a job of the Python API in a process of its own. That keeps torch's thread counts, affinity and signal
handlers out of the caller's, and spares the caller's script a `__main__` guard."""

import contextlib
import itertools
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from fastagents.commands.api.worker import JOB, OUTCOME, STOP
from fastagents_comms.errors import UserError

_LINES_KEPT = 20
_WAKE_S = 0.25  # Windows interrupts a notebook only between waits
_WORKER = "import sys; sys.path[:] = sys.argv[2:]; from fastagents.commands.api.worker import work; work(sys.argv[1])"


def run_apart(
    function: str, argument: Any, *, debug: bool, quiet: bool, stop: Callable[[], bool] = lambda: False
) -> Any:
    """Returns `function(argument, stop_is_wanted)`, or None if a signal came before it began. Raises its UserError.

    `stop` is asked a few times a second, in the caller's thread, until it returns True or raises.
    """
    with tempfile.TemporaryDirectory(prefix="fastagents-") as exchange:
        Path(exchange, JOB).write_bytes(pickle.dumps((function, argument, debug, os.getpid())))
        outcome = _run(Path(exchange), stop, quiet=quiet)
    if isinstance(outcome, UserError):
        raise outcome
    return outcome


def _run(exchange: Path, stop: Callable[[], bool], *, quiet: bool) -> Any:
    last_lines: list[str] = []
    interruption: BaseException | None = None
    with subprocess.Popen(
        [sys.executable, "-u", "-c", _WORKER, str(exchange), *map(str, sys.path)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        errors="replace",
    ) as process:
        lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=_read, args=(process.stdout, lines), daemon=True).start()
        asked_at = time.monotonic()
        while True:
            try:
                while (line := _next(lines)) != "":
                    if line:
                        last_lines = [*last_lines[-_LINES_KEPT:], line]
                        if not quiet:
                            _echo(line)
                    if time.monotonic() - asked_at >= _WAKE_S and not (exchange / STOP).exists():
                        if stop():
                            (exchange / STOP).touch()
                        asked_at = time.monotonic()
                break
            except BaseException as error:  # however the caller is interrupted, the run is saved first
                interruption = interruption or error
                (exchange / STOP).touch()
    if interruption:
        raise interruption
    with contextlib.suppress(FileNotFoundError):
        return pickle.loads((exchange / OUTCOME).read_bytes())
    raise UserError(f"The run's process ended with code {process.returncode}, after:\n{''.join(last_lines)}")


def _read(output: Iterable[str], lines: queue.SimpleQueue[str]) -> None:
    """Queues each line of the output, and then an empty string to mark its end."""
    for line in itertools.chain(output, [""]):
        lines.put(line)


def _next(lines: queue.SimpleQueue[str]) -> str | None:
    with contextlib.suppress(queue.Empty):
        return lines.get(timeout=_WAKE_S)
    return None


def _echo(line: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
