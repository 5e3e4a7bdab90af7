"""Joins the side channels of `fastagents.train` to its run.

The channels stay in the caller's process, so that a notebook can define them and a script can read what they gathered.
The run has a proxy for each. It makes every call and waits for the answer, so the two never both wait to write.
"""

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from multiprocessing.connection import Client, Listener
from typing import Any
from uuid import UUID

from fastagents.config import RunOptions
from fastagents.monitoring.progress import Progress
from fastagents_comms.channels import IncomingMessage, Router, SideChannel

_LOOK_S = 0.05  # between looks for messages that the caller has queued by itself


@dataclass(frozen=True, slots=True)
class Ticket:
    """Holds what the run needs to reach the caller's channels."""

    address: str
    key: bytes = field(repr=False)
    channel_ids: tuple[UUID, ...]


class Bridge:
    """Is the caller's end, which calls the channels on one thread. Leaving it raises the error of one that failed."""

    def __init__(self, channels: Iterable[SideChannel]) -> None:
        self._router = Router(channels)
        self._error: BaseException | None = None

    def __enter__(self) -> Ticket:
        key = secrets.token_bytes(32)
        listener = Listener(authkey=key)  # a socket file in a private folder, or a named pipe on Windows
        self._address = str(listener.address)
        self._thread = threading.Thread(target=self._serve, args=(listener,), name="side channels", daemon=True)
        self._thread.start()
        return Ticket(self._address, key, tuple(channel.channel_id for channel in self._router.channels.values()))

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # ends the wait for a run that never came
            Client(self._address).close()
        self._thread.join()
        if self._error:
            raise self._error

    def _serve(self, listener: Listener) -> None:
        with contextlib.suppress(EOFError, OSError):
            with listener:
                connection = listener.accept()
            with connection:
                while True:
                    self._call(*connection.recv())
                    connection.send((self._router.drain(), self._error is not None))

    def _call(self, channel: bytes, method: str, argument: Any) -> None:
        if method and not self._error:
            try:
                getattr(self._router.channels[channel], method)(argument)
            except BaseException as error:
                self._error = error


def train(job: tuple[RunOptions, Ticket], stop_is_wanted: Callable[[], bool]) -> Progress:
    """Trains with the caller's channels, in the run's process. It saves and stops once one of them has failed."""
    from fastagents.training import run

    options, ticket = job
    caller = _Caller(ticket)
    threading.Thread(target=caller.keep_looking, name="side channels", daemon=True).start()
    return run.train(options, lambda: caller.has_failed.is_set() or stop_is_wanted(), list(caller.proxies.values()))


class _Caller:
    def __init__(self, ticket: Ticket) -> None:
        self.has_failed = threading.Event()
        self.proxies = {each.bytes_le: _Proxy(each, self) for each in ticket.channel_ids}
        self._connection = Client(ticket.address, authkey=ticket.key)
        self._lock = threading.Lock()
        self.call()

    def call(self, channel: bytes = b"", method: str = "", argument: Any = None) -> None:
        """Calls a channel's method, if one is named, and fetches what all the channels have queued."""
        with self._lock:
            try:
                self._connection.send((channel, method, argument))
                queued, has_failed = self._connection.recv()
            except (EOFError, OSError):  # the caller was killed
                queued, has_failed = [], True
            for message in queued:
                self.proxies[message.channel].message_queue.append(message)
        if has_failed:
            self.has_failed.set()

    def keep_looking(self) -> None:
        while not self.has_failed.wait(_LOOK_S):
            self.call()


class _Proxy(SideChannel):
    def __init__(self, channel_id: UUID, caller: _Caller) -> None:
        super().__init__(channel_id)
        self._caller = caller

    def on_message_received(self, msg: IncomingMessage) -> None:
        self._caller.call(self.channel_id.bytes_le, "on_message_received", msg)

    def on_player_connected(self, player: int) -> None:
        self._caller.call(self.channel_id.bytes_le, "on_player_connected", player)
