"""The gRPC server for a caller that waits for its players itself, as a user's own training loop does.

It needs no event loop, of which a notebook already runs one, and no thread, which would add two wake-ups to each step.
"""

import asyncio
import contextlib
import selectors
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from fastagents_comms.calls import Handler
from fastagents_comms.connection import Connection
from fastagents_comms.server import listen

_READ_BYTES = 1 << 18


class PolledServer:
    """Serves ports on loopback. Handlers are called only during `poll`."""

    def __init__(self) -> None:
        self.connections: set[Connection] = set()
        self._resources = ExitStack()
        self._selector = self._resources.enter_context(selectors.DefaultSelector())

    def serve(self, port: int, handler: Handler) -> None:
        for listener in listen(port, None, self._resources):
            listener.setblocking(False)
            self._selector.register(listener, selectors.EVENT_READ, partial(self._accept, listener, handler))

    def poll(self, timeout_s: float) -> None:
        """Waits at most this long for data, and handles what has come."""
        for key, _ in self._selector.select(timeout_s):
            key.data()

    def close(self) -> None:
        for connection in list(self.connections):
            connection.close()
        self._resources.close()

    def _accept(self, listener: socket.socket, handler: Handler) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):  # the client has gone again
            client, _ = listener.accept()
            client.setblocking(True)
            connection = Connection(handler, self.connections)
            transport = _Transport(client, connection, self._selector.unregister)
            self._selector.register(client, selectors.EVENT_READ, transport.read)
            connection.connection_made(transport)


class _Transport(asyncio.Transport):
    """Gives a blocking socket the methods that a `Connection` calls."""

    def __init__(self, client: socket.socket, connection: Connection, forget: Callable[[socket.socket], Any]) -> None:
        super().__init__({"socket": client})
        self._client = client
        self._connection = connection
        self._forget = forget
        self._closed = False

    def read(self) -> None:
        try:
            data = self._client.recv(_READ_BYTES)
        except OSError:
            data = b""
        if data:
            self._connection.data_received(data)
        else:
            self.close()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        with contextlib.suppress(OSError):  # the next read finds the connection gone
            self._client.sendall(data)

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._forget(self._client)
            self._client.close()
            self._connection.connection_lost(None)
