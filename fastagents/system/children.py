"""A child process with a pipe, which Ctrl+C does not disturb and whose death its parent always notices."""

import contextlib
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import wait
from multiprocessing.reduction import ForkingPickler
from typing import Any

from fastagents.system.stopping import deaf_to_ctrl_c, ignore_stop_signals


class Child:
    """Runs `target(argument, pipe, *other_pipes)` in a new process, which also gets these environment variables.

    One thread may send while another receives.
    """

    def __init__(
        self, target: Callable[..., None], argument: Any, variables: dict[str, str], *other_pipes: Any
    ) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_child_main, args=(target, theirs, *other_pipes))
        self._has_spoken = False
        # On Windows, Ctrl+C cancels a write of the main thread halfway.
        self._writer = ThreadPoolExecutor(1) if sys.platform == "win32" else None
        with inherited(variables), theirs:
            self.process.start()
        self.send(argument)  # `start` would wait for ever to hand a large one to a child that has died

    def send(self, message: Any) -> None:
        """Drops the message if the child is gone, which `receive` reports."""
        data = ForkingPickler.dumps(message)
        with contextlib.suppress(OSError):
            if self._writer:
                self._writer.submit(self._pipe.send_bytes, data)
            else:
                self._pipe.send_bytes(data)

    def receive(self) -> Any:
        """Waits for a message. Raises EOFError or OSError once the child is gone."""
        # On Windows the parent holds both ends of the pipe until the child has started and taken its own.
        if not self._has_spoken and self._pipe not in wait([self._pipe, self.process.sentinel]):
            if self._writer:
                self._pipe.close()  # which frees a write that nobody will read
            raise EOFError
        self._has_spoken = True
        return self._pipe.recv()

    def end(self, patience_s: float) -> None:
        """Waits this long for the child to end, and then kills it."""
        self.process.join(patience_s)
        self.process.kill()
        self.process.join()


@contextlib.contextmanager
def inherited(variables: dict[str, str]) -> Iterator[None]:
    """Children started here get these variables, and are deaf to Ctrl+C from their first instruction."""
    saved = dict(os.environ)
    os.environ.update(variables)
    try:
        with deaf_to_ctrl_c():
            yield
    finally:
        for name in variables.keys() - saved.keys():
            del os.environ[name]
        os.environ.update({name: saved[name] for name in variables.keys() & saved.keys()})


def _child_main(target: Callable[..., None], pipe: Any, *other_pipes: Any) -> None:
    ignore_stop_signals()
    try:
        argument = pipe.recv()
    except (EOFError, OSError):  # the parent is gone
        return
    target(argument, pipe, *other_pipes)
